package wal

import (
	"context"
	"time"
)

const (
	// lockInterval is the shortest pause between two passes of KeepLocked.
	lockInterval = 20 * time.Second
	// lockShare keeps those passes, each of which lists the archive, to a small part of the time.
	lockShare = 10
)

// KeepLocked puts the repository's Object Lock, if it has one, on new WAL until ctx ends. The Repository's own extensions renew those locks.
func (a Archive) KeepLocked(ctx context.Context, warn func(error)) {
	if a.Main.Repository.Lock == nil {
		return
	}
	var since [sides]time.Time
	for {
		began := time.Now()
		for side := range sides {
			_, err := a.side(side).Repository.ExtendLocks(ctx, since[side])
			if err == nil {
				since[side] = began
			} else if ctx.Err() == nil {
				warn(err)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(lockInterval, lockShare*time.Since(began))):
		}
	}
}
