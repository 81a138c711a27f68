package streams

import (
	"errors"
	"syscall"

	"belay.dev/belay/internal/base/errs"
)

func scratchError(err error) error {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return errs.New(errs.DiskFull, "the worker's scratch space is full (%v); free some space, or set TMPDIR to another directory", err)
	}
	return err
}
