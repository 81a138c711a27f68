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
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/storage/backup"
)

// stamp is what shows whether an entry has changed. It has a hash in place of the path, so that a million entries take 40 MB.
// Stamps are compared only with each other, since the clock of network storage may differ from the worker's.
type stamp struct {
	path uint64
	// slot is a hash of the entry's name and its directory's inode, which stays the same when that directory is renamed.
	slot uint64
	// size is, for a directory, a hash of the names in it that are not excluded.
	size int64
	// changed has a hash of the contents added to it, for a regular file in memory.
	modified, changed int64
}

// entry is a file, a link or a directory of the source.
type entry struct {
	stamp
	path         string
	inode        uint64
	user, group  uint32
	dir, regular bool
	// holes means that the file takes less room than its size.
	holes bool
	// inMemory means that it is on a file system such as tmpfs.
	inMemory bool
	// private means that it is another user's, and that not everyone may read it.
	private bool
	// exposed means that its directory may have been renamed since the earlier inventory.
	exposed bool
}

var (
	hashSeed = maphash.MakeSeed()
	self     = os.Geteuid()
)

func slotOf(directory uint64, name string) uint64 {
	return maphash.Comparable(hashSeed, directory) ^ maphash.String(hashSeed, name)
}

// scanners is how many directories are read at once. More than the cores helps on network storage.
const scanners = 8

// scan calls visit, one call at a time, for all that a backup of root would take. It passes over what it cannot read, which restic reports.
// It reads files in memory only if the earlier inventory has fileSystems.
func scan(ctx context.Context, root string, excludes []string, earlier inventory, visit func(entry)) error {
	s := &scanner{excludes: compileExcludes(excludes), earlier: earlier, visit: visit}
	s.group.SetLimit(scanners)
	s.enter(ctx, root, parent{})
	_ = s.group.Wait() // no goroutine fails
	return context.Cause(ctx)
}

type scanner struct {
	excludes excludeList
	earlier  inventory
	group    errgroup.Group
	visiting sync.Mutex
	visit    func(entry)
}

// parent is what a scan knows of the directory that it is in.
type parent struct {
	inode uint64
	// touched means that it is not as in the earlier inventory. Renaming a directory touches both it and the one above it.
	touched, mayBeRenamed bool
}

func (s *scanner) enter(ctx context.Context, path string, in parent) {
	var stat unix.Stat_t
	if ctx.Err() != nil || unix.Lstat(path, &stat) != nil {
		return
	}
	found := entry{path: path, inode: stat.Ino, user: stat.Uid, group: stat.Gid, exposed: in.mayBeRenamed, stamp: stamp{
		path: maphash.String(hashSeed, path), slot: slotOf(in.inode, filepath.Base(path)),
		size: stat.Size, modified: stat.Mtim.Nano(), changed: stat.Ctim.Nano(),
	}}
	found.private = self != 0 && int(stat.Uid) != self && stat.Mode&readable == 0
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		earlier, _ := s.earlier.find(found.stamp.path)
		touched := earlier.changed != found.changed
		found.dir = true
		found.inMemory = s.earlier.fileSystems.inMemory(path, uint64(stat.Dev)) //nolint:unconvert // Its type differs by platform.
		found.size = s.enterChildren(ctx, path, parent{inode: stat.Ino, touched: touched, mayBeRenamed: touched && in.touched})
	case unix.S_IFREG:
		const blockSize, slack = 512, 64 << 10
		found.regular = true
		found.holes = stat.Blocks*blockSize+slack < stat.Size
		found.inMemory = s.earlier.fileSystems.inMemory(path, uint64(stat.Dev)) //nolint:unconvert // Its type differs by platform.
		if found.inMemory {
			found.changed += hashOf(path)
		}
	case unix.S_IFLNK:
	case unix.S_IFSOCK:
		return
	default: // a device or a pipe has no contents
		if s.earlier.special != nil {
			s.earlier.special.Store(true)
		}
		return
	}
	s.visiting.Lock()
	defer s.visiting.Unlock()
	s.visit(found)
}

// enterChildren scans what is in a directory, and returns a hash of those names.
func (s *scanner) enterChildren(ctx context.Context, dir string, in parent) (names int64) {
	children, _ := os.ReadDir(dir)
	for _, child := range children {
		path := filepath.Join(dir, child.Name())
		if s.excludes.covers(path) {
			continue
		}
		names += int64(maphash.String(hashSeed, child.Name()))
		enter := func() error {
			s.enter(ctx, path, in)
			return nil
		}
		if child.Type() != fs.ModeDir || !s.group.TryGo(enter) {
			s.enter(ctx, path, in)
		}
	}
	return names
}

// inventory is the state of a source at the start of a copy.
type inventory struct {
	// stamps are sorted by path.
	stamps      []stamp
	holes       bool
	fileSystems *fileSystems
	// inMemory has the paths of the regular files in memory. bytesInMemory is their size, and bytes that of all regular files.
	inMemory             []string
	bytes, bytesInMemory int64
	// unreadable is one of the paths that the worker may not read, if there are any.
	unreadable string
	// owners are those of the stamps, apart from the top. special means that there is also a device or a pipe, which has no stamp.
	owners  Owners
	special *atomic.Bool
	// pieces tells whether the source has only a piece of a database.
	pieces *clues
}

// plainOwners returns the owners of all that is in the source, unless a restore has to know more of it than that.
func (before inventory) plainOwners() *backup.Owners {
	if before.special.Load() || before.pieces.split() {
		return nil
	}
	return (*backup.Owners)(&before.owners)
}

// takeInventory also adds what it sees of databases to the clues.
func takeInventory(ctx context.Context, root string, excludes []string, clues *clues) (found inventory, err error) {
	found.fileSystems = &fileSystems{byDevice: map[uint64]fileSystem{}}
	found.special, found.pieces = &atomic.Bool{}, newClues()
	err = scan(ctx, root, excludes, inventory{fileSystems: found.fileSystems, special: found.special}, func(e entry) {
		clues.note(e.path)
		found.pieces.notePiece(e.path)
		if e.path != root {
			found.owners.add(e.user, e.group)
		}
		if e.regular {
			found.bytes += e.size
		}
		if e.regular && e.inMemory {
			found.inMemory = append(found.inMemory, e.path)
			found.bytesInMemory += e.size
		}
		found.stamps = append(found.stamps, e.stamp)
		found.holes = found.holes || e.holes
		if e.private && found.unreadable == "" && unix.Access(e.path, readable) == unix.EACCES {
			found.unreadable = e.path
		}
	})
	slices.SortFunc(found.stamps, func(a, b stamp) int { return cmp.Compare(a.path, b.path) })
	return found, err
}

func (before inventory) find(path uint64) (stamp, bool) {
	i, found := slices.BinarySearchFunc(before.stamps, path, func(s stamp, path uint64) int { return cmp.Compare(s.path, path) })
	if !found {
		return stamp{}, false
	}
	return before.stamps[i], true
}

// change is an entry that is not as in the inventory. One that was deleted shows as a change of its directory.
type change struct {
	entry
	// grown means that the inventory has a smaller file at its path.
	grown bool
}

// compare returns what has changed since the inventory was taken, sorted by path.
// movable has the entries that a rename may have hidden from restic: those with a new path, and those in a directory that may have been renamed.
func (before inventory) compare(ctx context.Context, root string, excludes []string) (changes []change, movable []entry, err error) {
	err = scan(ctx, root, excludes, before, func(now entry) {
		earlier, existed := before.find(now.stamp.path)
		if !existed || now.exposed {
			movable = append(movable, now)
		}
		if !existed || now.differsFrom(earlier) {
			changes = append(changes, change{entry: now, grown: existed && now.regular && now.size > earlier.size})
		}
	})
	slices.SortFunc(changes, func(a, b change) int { return strings.Compare(a.path, b.path) })
	return changes, movable, err
}

func (e entry) differsFrom(earlier stamp) bool {
	if !e.dir {
		return e.size != earlier.size || e.modified != earlier.modified || e.changed != earlier.changed
	}
	// An excluded file that comes or goes changes both times of its directory. Renaming the directory changes only one.
	return e.size != earlier.size || e.changed != earlier.changed && e.modified == earlier.modified
}
