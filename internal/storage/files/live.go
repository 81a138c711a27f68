package files

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/realpath"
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

// liveBackup is the copying of a Request's sources.
type liveBackup struct {
	Mover
	Request
	run    backup.Run
	copies []*liveCopy
	// tries counts the copies of each source so far.
	tries int
	// scratch has the online backups, once there is one.
	scratch string
	// earlier lists the repository as it was before the first copy.
	earlier *restic.Listing
}

// liveCopy is the last copy of a source, with what happened to the source meanwhile.
type liveCopy struct {
	source Source
	part   backup.Part
	// excludes are the user's and Belay's own patterns, and dumped those for the files of a server that was dumped.
	excludes, dumped []string
	before           inventory
	changes          []change
	// databases are those whose files have changed.
	databases []database
	// split names the engines of the databases in use whose write-ahead log or tablespace is in none of the sources.
	split []string
	// lost has the files that were moved in such a way that restic found them under neither name.
	lost []string
	// online has, by the path of an SQLite database, how its online backup ended. copies lists those that succeeded, which are in copiesDir.
	online    map[string]error
	copies    []backup.Copy
	copiesDir string
}

// leftOut returns all patterns for the next copy.
func (c *liveCopy) leftOut() []string {
	patterns := slices.Concat(c.excludes, c.dumped)
	for _, made := range c.copies {
		for _, suffix := range sqliteSuffixes {
			patterns = append(patterns, globEscaper.Replace(filepath.Join(c.part.Path, made.Path)+suffix))
		}
	}
	return patterns
}

// copyAll makes the copies, unless it finds a server that is to be dumped first.
func (b *liveBackup) copyAll(ctx context.Context) (toDump string, err error) {
	found, err := b.takeInventories(ctx)
	if err != nil {
		return "", err
	}
	for _, engine := range b.Dumpable {
		if serverFiles(found.databases(), engine) != nil {
			return engine, nil
		}
	}
	if b.Dumped != nil {
		b.leaveOutDumped(found)
		if found, err = b.takeInventories(ctx); err != nil {
			return "", err
		}
	}
	if b.Hold == nil {
		return "", b.copyUntilQuiet(ctx, found)
	}
	// The application is held only for what changes after a first copy.
	if err := b.copyOnce(ctx); err != nil {
		return "", err
	}
	b.Report = nil
	return "", b.Hold(func() error { return b.copyUntilQuiet(ctx, nil) })
}

func (b *liveBackup) takeInventories(ctx context.Context) (*clues, error) {
	found := newClues()
	for _, made := range b.copies {
		var err error
		if made.before, err = takeInventory(ctx, made.part.Path, made.leftOut(), found); err != nil {
			return nil, err
		}
		if b.RootRefused && made.before.unreadable != "" {
			return nil, explainRootRefused(made.before.unreadable)
		}
	}
	return found, nil
}

// leaveOutDumped notes, for each source, which of its files the dump stands in for.
func (b *liveBackup) leaveOutDumped(found *clues) {
	for _, db := range serverFiles(found.databases(), b.Dumped.Engine) {
		made := b.copies[slices.IndexFunc(b.copies, func(c *liveCopy) bool { return realpath.Within(c.part.Path, db.Path) })]
		made.part.Dump = cmp.Or(made.part.Dump, new(*b.Dumped))
		name := path.Join("/", strings.TrimPrefix(db.Path, made.part.Path))
		made.part.Dump.Paths = append(made.part.Dump.Paths, name)
		made.part.Dump.Version = cmp.Or(made.part.Dump.Version, postgresVersion(db.Path))
		patterns, extras := db.dataPatterns()
		made.dumped = append(made.dumped, patterns...)
		if extras {
			made.part.Dump.Extras = append(made.part.Dump.Extras, name)
		}
		fmt.Fprintf(b.Log, "leaving out the data files in %s, since the dump stands in for them\n", db.Path)
	}
}

// copyUntilQuiet copies all sources again as long as one is worth it. found is nil unless the inventories have just been taken.
func (b *liveBackup) copyUntilQuiet(ctx context.Context, found *clues) (err error) {
	for b.tries = 1; ; b.tries++ {
		if found == nil {
			if found, err = b.takeInventories(ctx); err != nil {
				return err
			}
		}
		// Each path is a backup of its own. Unlike for a PVC, only the database's files can tell whether it is in use.
		if b.SelfContained || b.copies[0].source.PVC == nil {
			b.copies[0].split = found.incomplete(b.SelfContained)
		}
		found = nil
		if err := b.copyOnce(ctx); err != nil {
			return err
		}
		if !b.prepareRepeat(ctx) {
			return context.Cause(ctx)
		}
		b.Report = nil // the progress would start over
	}
}

// copyOnce copies each source, and then finds what has changed since its inventory.
func (b *liveBackup) copyOnce(ctx context.Context) error {
	for _, step := range []func(context.Context, *liveCopy) error{b.flush, b.store, b.findChanges} {
		for _, made := range b.copies {
			if err := step(ctx, made); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *liveBackup) flush(_ context.Context, made *liveCopy) error {
	if made.source.Cloned {
		return nil // nothing else has the clone
	}
	return made.before.exposeMappedWrites()
}

// prepareRepeat reports whether another copy should follow. It first makes the online backups that take busy SQLite databases out of it.
func (b *liveBackup) prepareRepeat(ctx context.Context) (repeat bool) {
	if len(b.copies[0].split) > 0 {
		return false
	}
	for _, made := range b.copies {
		took := b.tries < mostTries && b.copyOnline(ctx, made)
		if took && made.part.Kind == backup.File {
			return false
		}
		if took || made.worthRepeating(b.tries, b.AcceptLive) {
			fmt.Fprintf(b.Log, "copying again what has changed meanwhile: %s\n", made.nameChanges())
			repeat = true
		}
	}
	return repeat
}

// store has restic copy one source, and sees to it that restic reads the files whose times may mislead it.
func (b *liveBackup) store(ctx context.Context, made *liveCopy) error {
	made.part.Dense = !made.before.holes
	if made.part.PVC != nil && made.part.Dump == nil {
		made.part.FileOwners = made.before.plainOwners()
	}
	request := restic.Backup{
		Host: b.run.Host, Tags: b.run.PartTags(made.part), Path: made.part.Path, Excludes: made.leftOut(), Report: b.Report,
		// A repeat is on the same mount, and has to take every change that the scans have seen.
		IgnoreInode: b.IgnoreInode && made.part.Snapshot == "",
	}
	// Left to itself, restic would read every snapshot to choose a parent.
	request.Parent = made.part.Snapshot
	var written []entry
	if request.Parent == "" {
		var err error
		if request.Parent, written, err = b.findParent(ctx, made); err != nil {
			return err
		}
	}
	switch paths, bytes := made.misleading(written); {
	case len(paths) == 0 && request.Parent != "":
	case request.Parent == "" || made.before.bytes-bytes <= cheapBytes || slices.Contains(paths, made.part.Path):
		request.Parent, request.Reread = "", true
	default:
		// restic cannot be told to read only some files again, but it reads those that its last snapshot lacks.
		without := request
		without.Excludes = made.leftOut()
		for _, each := range paths {
			without.Excludes = append(without.Excludes, globEscaper.Replace(each))
		}
		if err := b.runRestic(ctx, &made.part, without); err != nil {
			return err
		}
		request.Parent = made.part.Snapshot
		request.Report = nil // the progress would start over
	}
	return b.runRestic(ctx, &made.part, request)
}

func (b *liveBackup) runRestic(ctx context.Context, part *backup.Part, request restic.Backup) error {
	summary, err := b.Client.Backup(ctx, request)
	if err != nil && part.PVC != nil {
		return explainUnreadable(part.Path, err)
	}
	part.Snapshot, part.Bytes, part.Files = summary.SnapshotID, summary.Bytes, summary.Files
	return err
}

func (b *liveBackup) findChanges(ctx context.Context, made *liveCopy) (err error) {
	var movable []entry
	if made.changes, movable, err = made.before.compare(ctx, made.part.Path, made.leftOut()); err != nil {
		return err
	}
	if made.part.Kind == backup.File && hasSQLiteLog(made.part.Path) {
		made.changes = []change{{entry: entry{path: made.part.Path}}} // the file alone lacks what is in its log
	}
	made.databases = slices.DeleteFunc(databasesOf(made.part.Path, made.changes), func(db database) bool {
		return made.part.Dump != nil && slices.Contains(made.part.Dump.Paths, path.Join("/", strings.TrimPrefix(db.path, made.part.Path)))
	})
	made.lost, err = b.lostAmong(ctx, movable, made.before, made.part.Snapshot)
	return err
}

// worthRepeating reports whether another copy should follow. A file that only grows, as a log does, is reason for none.
func (c *liveCopy) worthRepeating(tries int, acceptLive bool) bool {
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
	case needed && cheap:
		return tries < mostTries
	case needed, cheap && !onlyGrown:
		return tries < usualTries
	}
	return false
}
