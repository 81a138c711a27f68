package restore

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/storage/wal"
)

// ParseSource reads [NAMESPACE:]KIND/NAME, or the path of a snapshot that another program wrote.
// The host is empty unless the text names a namespace.
func ParseSource(given string) backup.Query {
	host, source, found := strings.Cut(given, ":")
	if !found || strings.Contains(host, "/") {
		host, source = "", given
	}
	if ref, valid := v1alpha1.ParseReference(source); valid {
		source = ref.String()
		if ref.Kind == v1alpha1.KindNamespace || ref.Kind == v1alpha1.KindObjects {
			host = cmp.Or(host, ref.Name)
		}
	}
	return backup.Query{Host: host, Source: source}
}

// Source returns the query for the source that a restore names. In a cluster, latest looks only at one namespace.
func (r Request) Source() backup.Query {
	if r.Spec.Source == "" && cmp.Or(r.Spec.Backup, backup.Latest) != backup.Latest {
		return backup.Query{}
	}
	query := ParseSource(r.Spec.Source)
	if !r.Standalone {
		query.Host = cmp.Or(query.Host, r.Namespace)
	} else if filepath.IsAbs(query.Source) {
		query.Source = filepath.Clean(query.Source)
	}
	return query
}

// GivenServers returns, for each database Blueprint, what the user has said about its server, if anything.
func GivenServers(settings dbserver.Settings) map[string]dbserver.Address {
	servers := map[string]dbserver.Address{}
	for name, engine := range dbserver.Engines {
		// Settings that are not valid are reported once it is known which Blueprint runs.
		if given, _ := engine.Given(settings); given != (dbserver.Address{}) {
			servers[name] = given
		}
	}
	return servers
}

// ServerSettings returns what the request says about a database server.
func (r Request) ServerSettings() dbserver.Settings {
	if !r.Standalone {
		return dbserver.Settings{Options: r.Spec.Options, Env: r.Env, HasPods: true}
	}
	caller := ptr.Deref(r.Spec.Local, v1alpha1.Caller{})
	return dbserver.Settings{Options: r.Spec.Options, Env: merged(caller.Env, r.Env), Local: true, Dir: caller.WorkingDir}
}

// Choose returns the backup that a spec means among those of a source, and sentences that the user should read about it.
// For a restore point it returns the base backup, and sets the spec's moment.
func Choose(catalogue backup.Catalogue, query backup.Query, spec *v1alpha1.RestoreSpec, settings dbserver.Settings) (backup.Backup, []string, error) {
	if spec.Blueprint != blueprint.Files { // That Blueprint reads any backup.
		query.Blueprint = spec.Blueprint
	}
	if spec.Before != nil {
		query.Before = spec.Before.Time
	}
	query.ID = cmp.Or(spec.Backup, backup.Latest)
	query.AllowIncomplete = spec.AllowIncomplete
	query.Options = spec.Options
	query.Servers = GivenServers(settings)
	if spec.At != "" {
		chosen, err := chooseBase(catalogue, query, spec.At)
		return chosen, nil, err
	}
	chosen, err := catalogue.Select(query)
	if err != nil {
		return chosen, nil, err
	}
	if point := chosen.Point(); point != nil && spec.Blueprint != blueprint.Files {
		base, found := catalogue.BaseOf(point)
		if !found {
			return chosen, nil, errs.New(errs.NoMatch, "the base backup %s of the restore point %s is gone; choose another backup", point.Base, chosen.ID)
		}
		spec.At = wal.FormatMoment(point.Moment)
		if query.ID == backup.Latest && spec.Before == nil {
			spec.At = wal.Latest
		}
		return base, []string{"The backup " + chosen.ID + " is a restore point of the base backup " + base.ID + "."}, nil
	}
	var notes []string
	if query.ID == backup.Latest {
		notes = slices.Concat(notesOnLatest(catalogue, chosen, query), notesOnOptions(catalogue, chosen, spec.Options))
	}
	if note := noteOnState(chosen); note != "" {
		notes = append(notes, note)
	}
	return chosen, notes, nil
}

// Describe names a backup in a sentence.
func Describe(b backup.Backup) string {
	return fmt.Sprintf("the backup %s of %s from %s", b.ID, b.Origin(), b.StartTime.Local().Format(time.DateTime))
}

// Warning begins a note that is more than information.
const Warning = "Warning: "

func noteOnState(chosen backup.Backup) string {
	switch {
	case chosen.Empty:
		return fmt.Sprintf(Warning+"the backup %s holds no file. If its disk was not mounted then, choose an earlier one.", chosen.ID)
	case chosen.State == backup.External:
		return fmt.Sprintf(Warning+"another program wrote the snapshot %s, so nothing vouches that it is whole.", chosen.ID)
	case chosen.State == backup.Incomplete:
		return fmt.Sprintf(Warning+"the backup %s is incomplete: %s.", chosen.ID, chosen.Problem)
	case chosen.Live && (chosen.Consistency == backup.ConsistencyPerFile || chosen.Consistency == backup.ConsistencyUnknown):
		return fmt.Sprintf("The backup %s was copied while a pod was using the files, so they may not be from one moment.", chosen.ID)
	}
	return ""
}

// notesOnLatest says where a newer or a safer backup than latest exists.
func notesOnLatest(catalogue backup.Catalogue, chosen backup.Backup, query backup.Query) (notes []string) {
	if query.Before.IsZero() && slices.ContainsFunc(catalogue.Backups, func(b backup.Backup) bool {
		return b.State == backup.Incomplete && b.SameSource(chosen) && backup.Compare(b, chosen) > 0
	}) {
		notes = append(notes, "A newer backup is incomplete, so latest is "+Describe(chosen)+".")
	}
	if slices.ContainsFunc(catalogue.Backups, func(b backup.Backup) bool {
		return b.Host == chosen.Host && b.Source == chosen.Source && !b.SameSource(chosen) && b.StartTime.After(chosen.StartTime)
	}) {
		notes = append(notes, "latest is the newest backup of the server "+chosen.Server+". Another server has a newer one, which `belay backups` lists.")
	}
	if !backup.CopiedLive(chosen.Live, chosen.Consistency) {
		return notes
	}
	// A database is more likely to start from a dump than from its live files.
	for _, b := range slices.Backward(catalogue.Backups) {
		if b.State == backup.Good && b.Source == chosen.Source && b.Host == chosen.Host && b.Blueprint != chosen.Blueprint {
			return append(notes, fmt.Sprintf(Warning+"latest is a live copy of files. There is also %s, made with the Blueprint %s; "+
				"--blueprint %[2]s takes that.", Describe(b), b.Blueprint))
		}
	}
	return notes
}

// notesOnOptions says which options latest stands for, where the user may have meant others.
func notesOnOptions(catalogue backup.Catalogue, chosen backup.Backup, given map[string]string) (notes []string) {
	for _, key := range slices.Sorted(maps.Keys(chosen.Options)) {
		value, named := given[key]
		varies := slices.ContainsFunc(catalogue.Backups, func(b backup.Backup) bool {
			return b.Record != "" && b.SameSource(chosen) && b.Options[key] != chosen.Options[key]
		})
		if key != "exclude" && chosen.Identifies(key) && (named && value != chosen.Options[key] || !named && varies) {
			notes = append(notes, fmt.Sprintf(Warning+"latest is the backup made with %s=%s; `belay backups` lists the others.", key, chosen.Options[key]))
		}
	}
	return notes
}
