package files

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// A source may change while restic reads it. So it is scanned before and after each copy, and copied again until nothing has changed
// in between. restic reads again only the files that differ from its previous snapshot.

const (
	// usualTries is how many copies are made of a source that keeps changing, and mostTries how many if each is cheap and the backup depends on it.
	usualTries = 3
	mostTries  = 6
	// cheapBytes is how much may be read again for a copy to count as cheap.
	cheapBytes = 256 << 20
)

// liveCopy is one copy of a source, with what happened to the source meanwhile.
type liveCopy struct {
	part    backup.Part
	changes []change
	// databases are those whose files have changed.
	databases []database
	// withoutLog names the engines of the databases in use whose write-ahead log is not in the source.
	withoutLog []string
	// lost has the files that were moved in such a way that restic found them under neither name.
	lost []string
}

// copyUntilQuiet returns the last of the copies.
func (m Mover) copyUntilQuiet(ctx context.Context, run backup.Run, part backup.Part, excludes []string, acceptLive bool) (liveCopy, error) {
	request := restic.Backup{Host: run.Host, Path: part.Path, Excludes: excludes, Report: m.Report}
	for tries := 1; ; tries++ {
		made, err := m.copyOnce(ctx, run, part, request)
		if err != nil || !made.worthRepeating(tries, acceptLive) {
			return made, err
		}
		fmt.Fprintf(m.Log, "copying again what has changed meanwhile: %s\n", made.nameChanges())
		request.Report = nil // the progress would start over
		// Two writes within one tick of the file system's clock leave the same times, and restic may have read the file between them.
		request.Reread = len(made.databases) > 0 && made.part.Bytes <= cheapBytes
	}
}

func (m Mover) copyOnce(ctx context.Context, run backup.Run, part backup.Part, request restic.Backup) (made liveCopy, err error) {
	before, err := takeInventory(ctx, part.Path, request.Excludes)
	if err != nil {
		return made, err
	}
	part.Dense = !before.holes
	request.Tags = run.PartTags(part)
	summary, err := m.Client.Backup(ctx, request)
	if err != nil {
		return made, err
	}
	part.Snapshot, part.Bytes, part.Files = summary.SnapshotID, summary.Bytes, summary.Files
	made.part = part
	if part.Live {
		made.withoutLog = before.markers.withoutLog()
	}
	var movable []entry
	if made.changes, movable, err = before.compare(ctx, part.Path, request.Excludes); err != nil {
		return made, err
	}
	made.databases = databasesOf(part.Path, made.changes)
	made.lost, err = m.lostAmong(ctx, movable, before, part.Snapshot)
	return made, err
}

// worthRepeating reports whether another copy should follow. A file that only grows, as a log does, is reason for none.
func (c liveCopy) worthRepeating(tries int, acceptLive bool) bool {
	var bytes int64
	onlyGrown := true
	for _, each := range c.changes {
		onlyGrown = onlyGrown && each.grown
		if !each.dir {
			bytes += each.size
		}
	}
	cheap := bytes <= cheapBytes
	switch needed := len(c.lost) > 0 || len(c.databases) > 0 && !acceptLive; {
	case len(c.withoutLog) > 0:
		return false
	case needed && cheap:
		return tries < mostTries
	case needed, cheap && !onlyGrown:
		return tries < usualTries
	}
	return false
}

// judge returns the error for a copy that is not whole or not consistent, or else the warnings that go with it.
func (c liveCopy) judge(acceptLive bool) (warnings []string, err error) {
	var faults []string
	for _, db := range c.databases {
		faults = append(faults, fmt.Sprintf("the %s database in %s was written to during each copy", db.engine, db.path))
	}
	for _, engine := range c.withoutLog {
		faults = append(faults, "its "+engine+" database is in use and has its write-ahead log elsewhere, so the two are not of one moment")
	}
	stop := "stop what writes there for the backup"
	if c.part.PVC != nil {
		stop = "have the workload stopped for the copy with --option stop=true"
	}
	if len(c.lost) > 0 {
		faults = append(faults, "files were moved during each copy, and are stored under neither name ("+errs.Some(c.lost, ", ")+")")
	}
	switch {
	case len(faults) > 0 && !acceptLive:
		return nil, errs.New(errs.Incomplete, "the copy of %s may not be usable, since %s; %s", c.part.Name, errs.Some(faults, ", and "),
			strings.Join(append(c.databaseCures(), stop, "or accept such a copy with --option acceptLive=true"), ", "))
	case len(faults) > 0:
		warnings = append(warnings, fmt.Sprintf("the copy of %s may not be usable, as acceptLive allows: %s", c.part.Name, errs.Some(faults, ", and ")))
	}
	if len(c.changes) > 0 {
		warnings = append(warnings, fmt.Sprintf("these changed while %s was copied, so they may each be from another moment: %s", c.part.Name, c.nameChanges()))
	}
	return warnings, nil
}

// databaseCures returns the ways to back up a part without copying the files of its busy databases.
func (c liveCopy) databaseCures() (cures []string) {
	const mostCured = 4
	var flags []string
	for _, db := range c.databases[:min(len(c.databases), mostCured)] {
		if cure := "back the database up with --blueprint " + db.blueprint; db.blueprint != "" && !slices.Contains(cures, cure) {
			cures = append(cures, cure)
		}
		if db.path == c.part.Path || c.part.Kind != backup.Directory {
			continue
		}
		pattern := globEscaper.Replace(strings.TrimPrefix(db.path, strings.TrimSuffix(c.part.Path, "/")))
		suffixes := []string{""}
		if db.companions {
			suffixes = []string{"", "-wal", "-shm", "-journal"}
		}
		for _, suffix := range suffixes {
			flags = append(flags, "--exclude '"+strings.ReplaceAll(pattern+suffix, "'", `'\''`)+"'")
		}
	}
	if len(flags) > 0 {
		cures = append(cures, "leave its files out here with "+strings.Join(flags, " "))
	}
	return cures
}

// nameChanges names the first few changes, counted from the top of the source.
func (c liveCopy) nameChanges() string {
	var names []string
	for _, each := range c.changes {
		name := "." + strings.TrimPrefix(each.path, strings.TrimSuffix(c.part.Path, "/"))
		switch {
		case c.part.Kind != backup.Directory:
			name = each.path
		case each.dir:
			name += "/"
		}
		names = append(names, name)
	}
	return errs.Some(names, ", ")
}
