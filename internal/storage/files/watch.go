package files

import (
	"context"
	"slices"

	"belay.dev/belay/internal/base/errs"
)

// Watch tells whether some databases are written to while separate snapshots are cut. A hook may hold nothing, and the data and the log
// would then be of different moments. It covers only the databases that span several sources, so that it takes little time.
type Watch struct{ dirs []DatabaseFiles }

// WatchSplit finds the databases that span several of the sources. It returns nil if there are none, or if it cannot read them.
func WatchSplit(ctx context.Context, sources []Source) *Watch {
	var all []DatabaseFiles
	sourcesWith := map[string]map[string]bool{}
	for _, source := range sources {
		found := newClues()
		if seen, err := takeInventory(ctx, source.Path, escapeAll(source.Path, reservedIn(source.Path)), found); err != nil || seen.unreadable != "" {
			return nil
		}
		for _, db := range found.databases() {
			if sourcesWith[db.Engine] == nil {
				sourcesWith[db.Engine] = map[string]bool{}
			}
			sourcesWith[db.Engine][source.Path] = true
			all = append(all, db)
		}
	}
	if all = slices.DeleteFunc(all, func(db DatabaseFiles) bool { return len(sourcesWith[db.Engine]) < 2 }); len(all) == 0 {
		return nil
	}
	return &Watch{dirs: all}
}

// During calls work, and fails as NotReady if one of the databases has changed meanwhile. A nil Watch only calls work.
func (w *Watch) During(ctx context.Context, work func() error) error {
	if w == nil {
		return work()
	}
	before := make([]inventory, len(w.dirs))
	for i, db := range w.dirs {
		before[i], _ = takeInventory(ctx, db.Path, nil, newClues()) // it fails only if ctx ends, which compare reports too
		if err := before[i].exposeMappedWrites(); err != nil {
			return err
		}
	}
	if err := work(); err != nil {
		return err
	}
	for i, db := range w.dirs {
		changes, _, err := before[i].compare(ctx, db.Path, nil)
		if err != nil {
			return err
		}
		if databasesOf(db.Path, changes) != nil {
			return errs.New(errs.NotReady, "the %s database in %s was written to in spite of the hook, so separate snapshots are of different moments; "+
				"have the pre hook stop all writes", db.Engine, db.Path)
		}
	}
	return nil
}
