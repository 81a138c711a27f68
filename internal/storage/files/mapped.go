package files

import (
	"fmt"
	"hash/maphash"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// A write through a memory map need not change a file's times, by which both Belay and restic go.
// On a disk, Linux sets them at the first write to a page since that page was flushed, so a flush makes the next write show.
// A file system in memory is never flushed. Its files are compared by their contents, and restic reads them each time.

// fileSystems are those that the scans of one inventory have met. They are safe for concurrent use.
type fileSystems struct {
	mu       sync.Mutex
	byDevice map[uint64]fileSystem
}

type fileSystem struct {
	// path is the first directory or regular file that was seen on it.
	path     string
	inMemory bool
}

// inMemory reports whether a directory or a regular file is on a file system in memory. A nil fileSystems says no.
func (all *fileSystems) inMemory(path string, device uint64) bool {
	if all == nil {
		return false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	found, known := all.byDevice[device]
	if !known {
		found = fileSystem{path: path, inMemory: isInMemory(path)}
		all.byDevice[device] = found
	}
	return found.inMemory
}

// hashOf returns a hash of a regular file's contents. It passes over what it cannot read, which restic reports.
func hashOf(path string) int64 {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0) // a pipe may have taken its place
	if err != nil {
		return 0
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return 0
	}
	var hash maphash.Hash
	hash.SetSeed(hashSeed)
	_, _ = io.CopyN(&hash, file, info.Size())
	return int64(hash.Sum64())
}

// exposeMappedWrites makes the next write through a memory map show in the times of the files on a disk.
// It has to follow the inventory, since a write between the two would leave a page dirty again.
func (before inventory) exposeMappedWrites() error {
	for _, each := range before.fileSystems.byDevice {
		if each.inMemory {
			continue
		}
		if err := Flush(each.path); err != nil {
			return fmt.Errorf("flushing the file system of %s: %w; check its disk", each.path, err)
		}
	}
	return nil
}

// mostNamed is how many paths restic's command line may name. restic compares each file with each of them.
const mostNamed = 1000

// misleading returns paths that cover the files which restic might wrongly take over from its last snapshot, and the size of those files.
// Beside those in memory, they are the files that changed during the last copy and not since. Before a run's first copy,
// the caller has to give them. restic may have read one
// between two writes that left the same times, as writes through a memory map do, or two within one tick of the clock.
func (c *liveCopy) misleading(written []entry) (paths []string, bytes int64) {
	paths, bytes = slices.Clone(c.before.inMemory), c.before.bytesInMemory
	for _, each := range written {
		paths = append(paths, each.path)
		bytes += each.size
	}
	for _, each := range c.changes {
		now, _ := c.before.find(each.stamp.path)
		if each.regular && !each.inMemory && now.changed == each.changed {
			paths = append(paths, each.path)
			bytes += each.size
		}
	}
	return fewer(paths, mostNamed), bytes
}

// fewer returns at most some paths that cover all the given ones. It replaces the deepest by their directories, until they are few enough.
func fewer(paths []string, most int) []string {
	depthOf := func(path string) int { return strings.Count(path, "/") }
	for len(paths) > most {
		deepest := 0
		for _, path := range paths {
			deepest = max(deepest, depthOf(path))
		}
		for i, path := range paths {
			if depthOf(path) == deepest {
				paths[i] = filepath.Dir(path)
			}
		}
		slices.Sort(paths)
		paths = slices.Compact(paths)
	}
	return paths
}
