package backup

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/dbserver"
	"belay.dev/belay/internal/storage/restic"
)

// Latest stands for the newest good backup of a source.
const Latest = "latest"

const shortestPrefix = 4

// Query picks one backup.
type Query struct {
	// ID is Latest, or a backup's id, a prefix of it, its ActionSet's name or a snapshot's id.
	ID string `json:"id"`
	// Source, and with it Host, narrow the choice.
	Source string    `json:"source,omitempty"`
	Host   string    `json:"host,omitempty"`
	Before time.Time `json:"before,omitzero"`
	// Options narrow Latest, where backups of the source differ in them.
	Options map[string]string `json:"options,omitempty"`
	// Servers has, by Blueprint, as much as is known of the database server whose own backups Latest prefers. The default is what Options say.
	Servers map[string]dbserver.Address `json:"servers,omitempty"`
	// Blueprint narrows Latest, where it has made any backup of the source.
	Blueprint string `json:"blueprint,omitempty"`
	// AllowIncomplete lets an id name an incomplete backup. It has no effect on Latest.
	AllowIncomplete bool `json:"allowIncomplete,omitempty"`
}

// Covers reports whether a backup is of the query's source.
func (q Query) Covers(backup Backup) bool {
	return (q.Source == "" || backup.Source == q.Source || backup.hasPVC(q.Source)) && (q.Host == "" || backup.Host == q.Host)
}

// Find selects from the catalogue, and makes sure that a copy is whole.
func (c Catalogue) Find(ctx context.Context, client *restic.Client, query Query) (Backup, error) {
	chosen, err := c.Select(query)
	for _, part := range Snapshots(chosen.Parts) {
		if err == nil && part.Copied && !query.AllowIncomplete {
			err = checkCopy(ctx, client, part)
		}
	}
	return chosen, err
}

// Select returns the one backup that the query means. It never guesses.
func (c Catalogue) Select(query Query) (Backup, error) {
	if len(c.Backups) == 0 && len(c.Unreadable) == 0 {
		return Backup{}, errs.New(errs.NoMatch, "the repository holds no backup; make one with `belay backup` or, if it should have some, check its URL")
	}
	candidates := Filter(c.Backups, query.Covers)
	if len(candidates) == 0 && query.Source != "" {
		return Backup{}, errs.New(errs.NoMatch, "the repository holds no backup of %s; %s",
			strings.TrimPrefix(query.Host+":"+query.Source, ":"), suggestSource(query, c.Backups))
	}
	if query.ID != Latest {
		return byID(candidates, query)
	}
	if len(candidates) == 0 {
		return Backup{}, c.hiddenError()
	}
	if made := Filter(candidates, func(b Backup) bool { return b.Blueprint == query.Blueprint }); len(made) > 0 && query.Blueprint != "" {
		candidates = made
	}
	chosen, err := latestOfServer(candidates, query)
	return c.unlessHidden(chosen, err, query)
}

// suggestSource prefers a source of the same host and name, then one of the same host, to one that is only spelt alike.
func suggestSource(query Query, backups []Backup) string {
	ofHost := Filter(backups, func(b Backup) bool { return b.Host == query.Host })
	if len(ofHost) == 0 {
		return errs.Suggest(query.Source, sources(backups))
	}
	names := sources(ofHost)
	for _, b := range ofHost {
		for _, part := range b.Parts {
			if part.PVC != nil {
				names = append(names, pvcSourcePrefix+PVCName(part.Name))
			}
		}
	}
	for _, name := range names {
		if path.Base(name) == path.Base(query.Source) {
			return fmt.Sprintf("did you mean %q?", name)
		}
	}
	return errs.Suggest(query.Source, names)
}

func latestWithOptions(candidates []Backup, query Query) (Backup, error) {
	for _, key := range slices.Sorted(maps.Keys(query.Options)) {
		if candidates = withOption(candidates, key, query.Options[key]); len(candidates) == 0 {
			return Backup{}, errs.New(errs.Ambiguous, "the backups differ in the option %s, and none has %q; name one by its id from `belay backups`",
				key, query.Options[key])
		}
	}
	chosen, err := latest(candidates, query)
	if err == nil {
		err = requireOneServer(chosen, candidates)
	}
	if err != nil {
		return Backup{}, err
	}
	return chosen, nil
}

// withOption keeps one database's dump from being taken for another's.
// If all backups agree on the option, a new value only says where to restore to.
func withOption(candidates []Backup, key, value string) []Backup {
	values := map[string]bool{}
	for _, backup := range candidates {
		if backup.Record != "" {
			values[backup.Options[key]] = true
		}
	}
	if len(values) < 2 {
		return candidates
	}
	return Filter(candidates, func(b Backup) bool { return b.matchesOption(key, value) })
}

// identifying lists, for built-in Blueprints, the options that say what was backed up. Their other options say how.
var identifying = map[string][]string{
	"files": nil, "volumes": nil, "belay-objects": nil,
	"postgres": databaseOptions, "mysql": databaseOptions, "redis": databaseOptions, "mongodb": databaseOptions,
}

var databaseOptions = []string{"database", "host", "port", "pod"}

// Identifies reports whether an option may say what the backup is of. If the backup names its server, the options host, port and pod do
// not.
func (b Backup) Identifies(key string) bool {
	if b.Server != "" && dbserver.IsOption(key) {
		return false
	}
	keys, builtin := identifying[b.Blueprint]
	return !builtin || slices.Contains(keys, key)
}

func (b Backup) matchesOption(key, value string) bool {
	_, builtin := identifying[b.Blueprint]
	everyDatabase := builtin && key == "database" && b.Options[key] == ""
	return b.Options[key] == value || !b.Identifies(key) || everyDatabase
}

func byID(candidates []Backup, query Query) (Backup, error) {
	prefixed := func(id string) bool { return len(query.ID) >= shortestPrefix && strings.HasPrefix(id, query.ID) }
	matches := Filter(candidates, func(b Backup) bool {
		return prefixed(b.ID) || prefixed(b.Group) || prefixed(b.Record) || b.ActionSet != "" && b.ActionSet == query.ID ||
			slices.ContainsFunc(b.Parts, func(p Part) bool { return prefixed(p.Snapshot) })
	})
	// The name of an ActionSet that backed up a namespace means the namespace's backup, and not each member.
	if wholes := Filter(matches, func(b Backup) bool { return b.Members != nil }); len(wholes) == 1 {
		matches = Filter(matches, func(b Backup) bool { return b.Group != wholes[0].ID })
	}
	switch {
	case len(matches) == 0:
		return Backup{}, errs.New(errs.NoMatch, "no backup matches %q; `belay backups` lists their ids", query.ID)
	case len(matches) > 1:
		return Backup{}, errs.New(errs.Ambiguous, "%q matches %d backups, such as %s and %s; give the whole id",
			query.ID, len(matches), matches[0].ID, matches[1].ID)
	case !query.Before.IsZero() && !matches[0].StartTime.Before(query.Before):
		return Backup{}, errs.New(errs.NoMatch, "the backup %s is not from before %s; drop --before, or ask for latest",
			matches[0].ID, query.Before.Format(time.RFC3339))
	case matches[0].State == Incomplete && !query.AllowIncomplete:
		return Backup{}, errs.New(errs.NoMatch, "the backup %s is incomplete (%s); choose a good one, or take what it has with --allow-incomplete",
			matches[0].ID, matches[0].Problem)
	}
	return matches[0], nil
}

func latest(candidates []Backup, query Query) (Backup, error) {
	before := query.Before
	// A source whose runs all failed still counts: its owner must not get another's data.
	onePVC := query.Host != "" && strings.HasPrefix(query.Source, pvcSourcePrefix)
	if names := sources(candidates); len(names) > 1 && !onePVC {
		return Backup{}, errs.New(errs.Ambiguous, "latest could mean %d sources (%s); choose one with --source",
			len(names), strings.Join(names[:min(len(names), 10)], ", "))
	}
	// Nothing vouches for an external snapshot, so one counts only where we have made no run.
	wanted := []State{External}
	if slices.ContainsFunc(candidates, func(b Backup) bool { return b.State != External }) {
		wanted = []State{Good, Copied}
	}
	for _, backup := range slices.Backward(candidates) {
		if slices.Contains(wanted, backup.State) && backup.Purpose != PurposeFailedState && (before.IsZero() || backup.StartTime.Before(before)) {
			return backup, nil
		}
	}
	when := ""
	if !before.IsZero() {
		when = " from before " + before.Format(time.RFC3339)
	}
	return Backup{}, errs.New(errs.NoMatch, "there is no good backup of %s%s; `belay backups` lists what there is", candidates[0].Source, when)
}

// sources names the sources of backups as --source takes them, with the host if there are several.
func sources(backups []Backup) []string {
	oneHost := !slices.ContainsFunc(backups, func(b Backup) bool { return b.Host != backups[0].Host })
	names := make([]string, 0, len(backups))
	for _, backup := range backups {
		if oneHost {
			names = append(names, backup.Source)
		} else {
			names = append(names, fmt.Sprintf("%s:%s", backup.Host, backup.Source))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Filter returns the backups that are wanted, in a slice of their own.
func Filter(backups []Backup, wanted func(Backup) bool) []Backup {
	return slices.DeleteFunc(slices.Clone(backups), func(b Backup) bool { return !wanted(b) })
}
