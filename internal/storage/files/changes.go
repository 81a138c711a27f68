package files

import (
	"cmp"
	"context"
	"hash/maphash"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// stamp is what shows whether an entry has changed. It has a hash in place of the path, so that a million entries take 32 MB.
// Stamps are compared only with each other, since the clock of network storage may differ from the worker's.
type stamp struct {
	path uint64
	// size is, for a directory, a hash of the names in it that are not excluded.
	size              int64
	modified, changed int64
}

// entry is a file, a link or a directory of the source.
type entry struct {
	stamp
	path         string
	dir, regular bool
	// holes means that the file takes less room than its size.
	holes bool
}

var hashSeed = maphash.MakeSeed()

// scanners is how many directories are read at once. More than the cores helps on network storage.
const scanners = 8

// scan calls visit, one call at a time, for all that a backup of root would take. It passes over what it cannot read, which restic reports.
func scan(ctx context.Context, root string, excludes []string, visit func(entry)) error {
	s := &scanner{excludes: compileExcludes(excludes), visit: visit}
	s.group.SetLimit(scanners)
	s.enter(ctx, root)
	_ = s.group.Wait() // no goroutine fails
	return context.Cause(ctx)
}

type scanner struct {
	excludes excludeList
	group    errgroup.Group
	visiting sync.Mutex
	visit    func(entry)
}

func (s *scanner) enter(ctx context.Context, path string) {
	var stat unix.Stat_t
	if ctx.Err() != nil || unix.Lstat(path, &stat) != nil {
		return
	}
	found := entry{path: path, stamp: stamp{path: maphash.String(hashSeed, path), size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano()}}
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		found.dir = true
		found.size = s.enterChildren(ctx, path)
	case unix.S_IFREG:
		const blockSize, slack = 512, 64 << 10
		found.regular = true
		found.holes = stat.Blocks*blockSize+slack < stat.Size
	case unix.S_IFLNK:
	default:
		return // a device, a pipe or a socket has no contents
	}
	s.visiting.Lock()
	defer s.visiting.Unlock()
	s.visit(found)
}

// enterChildren scans what is in a directory, and returns a hash of those names.
func (s *scanner) enterChildren(ctx context.Context, dir string) (names int64) {
	children, _ := os.ReadDir(dir)
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		if s.excludes.covers(path) {
			continue
		}
		names += int64(maphash.String(hashSeed, child.Name()))
		enter := func() error {
			s.enter(ctx, path)
			return nil
		}
		if child.Type() != fs.ModeDir || !s.group.TryGo(enter) {
			s.enter(ctx, path)
		}
	}
	return names
}

// inventory is the state of a source at the start of a copy.
type inventory struct {
	// stamps are sorted by path.
	stamps  []stamp
	holes   bool
	markers markersSeen
}

func takeInventory(ctx context.Context, root string, excludes []string) (found inventory, err error) {
	found.markers = markersSeen{}
	err = scan(ctx, root, excludes, func(e entry) {
		found.markers.note(e.path)
		found.stamps = append(found.stamps, e.stamp)
		found.holes = found.holes || e.holes
	})
	slices.SortFunc(found.stamps, func(a, b stamp) int { return cmp.Compare(a.path, b.path) })
	return found, err
}

// change is an entry that is not as in the inventory. One that was deleted shows as a change of its directory.
type change struct {
	entry
	// added means that the inventory has no entry at its path, and grown that it has a smaller file there.
	added, grown bool
}

// changes returns what has changed since the inventory was taken, sorted by path.
func (before inventory) changes(ctx context.Context, root string, excludes []string) (changes []change, err error) {
	err = scan(ctx, root, excludes, func(now entry) {
		i, existed := slices.BinarySearchFunc(before.stamps, now.stamp.path, func(s stamp, path uint64) int { return cmp.Compare(s.path, path) })
		switch {
		case !existed:
			changes = append(changes, change{entry: now, added: true})
		case now.differsFrom(before.stamps[i]):
			changes = append(changes, change{entry: now, grown: now.regular && now.size > before.stamps[i].size})
		}
	})
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return changes, err
}

func (e entry) differsFrom(earlier stamp) bool {
	if !e.dir {
		return e.stamp != earlier
	}
	// An excluded file that comes or goes changes both times of its directory. Renaming the directory changes only one.
	return e.size != earlier.size || e.changed != earlier.changed && e.modified == earlier.modified
}

// version identifies a file wherever it is moved.
type version struct{ size, modified int64 }

// moved returns the files that have a new path, and that the inventory has under another one.
func (before inventory) moved(changes []change) map[version]string {
	added, moved := map[version]string{}, map[version]string{}
	for _, c := range changes {
		if c.added && c.regular && c.size > 0 {
			added[version{c.size, c.modified}] = c.path
		}
	}
	for _, s := range before.stamps {
		if path, found := added[version{s.size, s.modified}]; found {
			moved[version{s.size, s.modified}] = path
		}
	}
	return moved
}
