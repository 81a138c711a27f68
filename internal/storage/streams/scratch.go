package streams

import (
	"errors"
	"syscall"

	"belay.dev/belay/internal/base/errs"
)

// Room returns the free bytes of a directory's file system, or 0 if that cannot be read.
func Room(directory string) int64 {
	var disk syscall.Statfs_t
	if syscall.Statfs(directory, &disk) != nil {
		return 0
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // the types differ between systems
}

func scratchError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return errs.New(errs.DiskFull, "the worker's scratch space is full (%v); free some space, or set TMPDIR to another directory", err)
	}
	return err
}
