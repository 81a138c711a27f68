package files

import (
	"context"
	"hash/maphash"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// What a backup has excluded is in no backup, so a restore leaves it on the volume. restic cannot do the deleting then,
// since it removes a directory that the snapshot lacks with all that is in it, excluded or not.

// excluded is what a restore leaves on a volume because the backup's patterns match it. All names count from the volume's root.
type excluded struct {
	// kept has the matches, and holders the directories above them.
	kept, holders map[string]bool
	// extra counts the holders that the backup lacks.
	extra int64
	// stored says for each entry of the backup whether it is a directory.
	stored map[uint64]bool
}

// keyOf hashes a name as restic's listing spells it, which replaces each byte that is not UTF-8.
func keyOf(name string) uint64 { return maphash.String(hashSeed, string([]rune(name))) }

// findExcluded looks for what the backup has excluded on a volume. It writes nothing.
func (m Mover) findExcluded(ctx context.Context, placement Placement, target volume) (excluded, error) {
	part := placement.Part
	if len(part.Excludes) == 0 || !placement.Occupied {
		return excluded{}, nil
	}
	found := excluded{kept: map[string]bool{}, holders: map[string]bool{}, stored: map[uint64]bool{}}
	err := m.walkPart(ctx, part, target, func(name string, node restic.Node) { found.stored[keyOf(name)] = node.Type == "dir" })
	if err != nil {
		return found, err
	}
	for _, database := range placement.Copies.Copies {
		found.stored[keyOf(database.Path)] = false
	}
	var patterns []string
	for _, pattern := range part.Excludes {
		patterns = append(patterns, anchor(pattern, part, "/")...)
	}
	list := compileExcludes(patterns)
	err = target.walk(func(file string, info fs.FileInfo) error {
		name := strings.TrimPrefix(file, target.root)
		if _, stored := found.stored[keyOf(name)]; stored || !list.covers(name) || found.isStaleLog(target.root, name) {
			return nil
		}
		if err := found.keep(target.root, name); err != nil || !info.IsDir() {
			return err
		}
		return fs.SkipDir
	})
	return found, err
}

// isStaleLog reports whether a file belongs to an SQLite database that is about to be replaced. SQLite would apply it to the restored one.
func (e *excluded) isStaleLog(root, name string) bool {
	for _, suffix := range sqliteSuffixes[1:] {
		database, cut := strings.CutSuffix(name, suffix)
		if _, stored := e.stored[keyOf(database)]; cut && stored && hasSQLiteLog(filepath.Join(root, database)) {
			return true
		}
	}
	return false
}

func (e *excluded) keep(root, name string) error {
	e.kept[name] = true
	for dir := path.Dir(name); dir != "/" && !e.holders[dir]; dir = path.Dir(dir) {
		e.holders[dir] = true
		switch isDir, stored := e.stored[keyOf(dir)]; {
		case !stored:
			e.extra++
		case !isDir:
			return errs.New(errs.NotEmpty, "the backup has a file at %s, where the PVC %s has a directory with the excluded %s, so nothing was written; "+
				"move that away, or have excluded files deleted with --delete", dir, filepath.Base(root), name)
		}
	}
	return nil
}

// removeStrays deletes what the backup lacks, apart from what is kept and the directories above that.
func (v volume) removeStrays() error {
	return v.walk(func(file string, info fs.FileInfo) error {
		name := strings.TrimPrefix(file, v.root)
		if isDir, stored := v.excluded.stored[keyOf(name)]; stored && isDir == info.IsDir() || v.excluded.holders[name] {
			return nil
		}
		if err := atomicfile.RemoveTree(file); err != nil || !info.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}
