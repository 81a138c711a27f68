package files

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// Flush writes to the disk what the node has cached of the file system at path, which a snapshot of that disk would otherwise lack.
// If the path cannot be opened, as for a volume that the worker may not mount, it flushes all of the node's file systems.
func Flush(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		unix.Sync()
		return nil
	}
	defer dir.Close()
	if info, err := dir.Stat(); err == nil && info.Mode()&fs.ModeDevice != 0 {
		return dir.Sync()
	}
	return unix.Syncfs(int(dir.Fd()))
}

// isInMemory reports whether the file system at path has no disk to be flushed to.
func isInMemory(path string) bool {
	var stat unix.Statfs_t
	if unix.Statfs(path, &stat) != nil {
		return false
	}
	kind := uint32(stat.Type)
	return kind == unix.TMPFS_MAGIC || kind == unix.RAMFS_MAGIC || kind == unix.HUGETLBFS_MAGIC
}
