package files

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// clearIfEmpty does the deleting for a restore that has nothing to write, since restic then deletes nothing and succeeds.
// It runs before restic does, so it can never remove what was restored.
func (m Mover) clearIfEmpty(ctx context.Context, request restic.Restore) error {
	kept := func(name string) bool {
		return slices.ContainsFunc(request.Keep, func(pattern string) bool { return matches(pattern, name) })
	}
	found := request.Dir == "/"
	writes := false
	err := m.Client.Walk(ctx, request.Snapshot, func(node restic.Node) {
		if node.Path == request.Dir {
			found = true
		} else if path.Dir(node.Path) == request.Dir && node.Type != "socket" && !kept(path.Base(node.Path)) {
			writes = true
		}
	}, request.Dir)
	if writes {
		return nil // even if the listing broke off, which is for the restore to report
	}
	if err != nil || !found {
		return err
	}
	entries, err := os.ReadDir(request.Target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if err == nil && !kept(entry.Name()) {
			err = atomicfile.RemoveTree(filepath.Join(request.Target, entry.Name()))
		}
	}
	return explainWrite(err)
}

// checkDelete refuses a Delete that would be ignored. A backup of single files and streams does not say what else belongs beside them.
func checkDelete(placements []Placement, to Destination) error {
	if !to.Delete || to.To == "" || slices.ContainsFunc(placements, func(p Placement) bool { return p.Part.Kind == backup.Directory }) {
		return nil
	}
	var stray string
	snapshots := snapshotDirsIn(to.To)
	// The slash makes the walk follow a destination that is a link.
	err := filepath.WalkDir(to.To+"/", func(name string, entry fs.DirEntry, err error) error {
		name = filepath.Clean(name)
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(placements, func(p Placement) bool { return realpath.Within(name, p.Path) }):
			return nil
		case entry.IsDir() && (entry.Name() == lostAndFound || strings.HasPrefix(entry.Name(), StagingPrefix)),
			slices.Contains(snapshots, strings.TrimPrefix(name, filepath.Clean(to.To))):
			return fs.SkipDir
		}
		stray = name
		return fs.SkipAll
	})
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return errs.New(errs.Invalid, "cannot use the destination (%v); choose another with --to", err)
	case stray != "":
		return errs.New(errs.Invalid, "--delete works on the directories of a backup, and this one holds only single files, "+
			"so it would not remove %s; restore without --delete, or into an empty directory",
			stray)
	}
	return nil
}
