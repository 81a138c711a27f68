package files

import "golang.org/x/sys/unix"

// Flush writes to the disks what the machine has cached of them.
func Flush(string) error { return unix.Sync() }

// isInMemory reports whether the file system at path has no disk to be flushed to.
func isInMemory(path string) bool {
	var stat unix.Statfs_t
	return unix.Statfs(path, &stat) == nil && unix.ByteSliceToString(stat.Fstypename[:]) == "tmpfs"
}
