package repo

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
)

// LocalSourceQuery parses --source standalone: as the listing shows a source, as HOST:SOURCE, or as a path on this machine.
func LocalSourceQuery(given string, catalogue backup.Catalogue) backup.Query {
	if given == "" {
		return backup.Query{}
	}
	path, _ := cmdline.AbsolutePath(given)
	resolved, _ := filepath.EvalSymlinks(path)
	readings := []backup.Query{{Source: given}, {Source: cmp.Or(path, given)}, {Source: cmp.Or(resolved, given)}}
	fallback := readings[1]
	if host, source, found := strings.Cut(given, ":"); found && source != "" && !strings.Contains(host, "/") {
		fallback = backup.Query{Host: host, Source: filepath.Clean(source)}
	}
	for _, reading := range readings {
		if slices.ContainsFunc(catalogue.Backups, reading.Covers) {
			return reading
		}
	}
	return fallback
}

// ClusterSourceQuery parses --source in a cluster: [NAMESPACE:]KIND/NAME, or the path of a snapshot that another program wrote.
func ClusterSourceQuery(e *env.Env, given string) backup.Query {
	query := restore.ParseSource(given)
	if query.Host != "" && !strings.Contains(given, ":") {
		e.SetDefaultNamespace(query.Host) // the source is that namespace, or its objects
	}
	query.Host = cmp.Or(query.Host, e.Namespace)
	return query
}
