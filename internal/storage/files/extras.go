package files

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// A dumped server's directory may also hold settings and a user's files. They can be restored only once the server has set that directory up,
// since an image takes a directory that is not empty for one that has a server.

// LacksServer reports whether a part has such files for a directory in which the volume at root has no server yet.
func LacksServer(part backup.Part, root string) bool {
	r := recognizer{layouts: map[string]*layout{}}
	return part.Dump != nil && slices.ContainsFunc(part.Dump.Extras, func(name string) bool { return r.layoutOf(filepath.Join(root, name)) == nil })
}

func postgresVersion(dir string) string {
	version, _ := os.ReadFile(filepath.Join(dir, "PG_VERSION")) // no other engine has it
	return strings.TrimSpace(string(version))
}

// restoreExtras writes those files while the server is stopped. It replaces a file only for the same version of PostgreSQL.
// Another version may refuse the settings, and the other engines keep files there that have to match the server's data.
func (m Mover) restoreExtras(ctx context.Context, part backup.Part, root string) error {
	for _, name := range part.Dump.Extras {
		if err := m.BeforeOverwrite(); err != nil {
			return err
		}
		request := restic.Restore{
			Snapshot: part.Snapshot, Dir: path.Join(part.Path, name), Target: filepath.Join(root, name),
			Sparse: !part.Dense, Report: m.Report, LeaveAttribute: selinuxAttribute,
		}
		request.OnlyMissing = part.Dump.Version == "" || part.Dump.Version != postgresVersion(request.Target)
		if err := m.Client.Restore(ctx, request); err != nil {
			return err
		}
	}
	return nil
}
