package wal

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// CopyTo copies the WAL that another repository lacks, and that its base backups can use. A window, if given, leaves out older WAL.
// It returns how many batches it has copied.
func (a Archive) CopyTo(ctx context.Context, main *restic.Client, bases []backup.Base, window time.Duration) (copied int, err error) {
	// The collector may prune a side while it is read.
	for range 3 {
		var more int
		more, err = a.copyOnce(ctx, Archive{Main: main, Key: a.Key}, bases, window)
		copied += more
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return copied, err
}

func (a Archive) copyOnce(ctx context.Context, to Archive, bases []backup.Base, window time.Duration) (int, error) {
	var source, before Listing
	var listing errgroup.Group
	listing.Go(func() (err error) {
		source, err = a.List(ctx)
		return err
	})
	listing.Go(func() (err error) {
		before, err = to.List(ctx)
		return err
	})
	if err := listing.Wait(); err != nil {
		return 0, err
	}
	wanted := lacking(source, before, bases, window)
	if len(wanted) == 0 {
		return 0, nil
	}
	for side := range sides {
		if slices.Contains(before.missing, side) {
			if _, err := to.side(side).Init(ctx); err != nil {
				return 0, err
			}
		}
		var snapshots []restic.Snapshot
		for _, batch := range wanted {
			if batch.side == side {
				snapshots = append(snapshots, restic.Snapshot{ID: batch.snapshot})
			}
		}
		if err := to.side(side).CopyFrom(ctx, a.side(side), snapshots, nil); err != nil {
			return 0, err
		}
	}
	after, err := to.List(ctx)
	if err != nil {
		return 0, err
	}
	if len(lacking(source, after, bases, window)) > 0 {
		return 0, errors.New("some of the WAL could not be read, or was removed meanwhile; copy again")
	}
	return len(wanted), to.CheckPresent(ctx, Route{Batches: without(after.Batches, before.Batches)})
}

// lacking returns the batches of a source that would add to a destination.
func lacking(source, destination Listing, bases []backup.Base, window time.Duration) []Batch {
	const forever = 100 * 365 * 24 * time.Hour
	if window == 0 {
		window = forever
	}
	all, _ := withoutRepeats(slices.Concat(destination.Batches, source.Batches))
	return without(without(all, expired(all, bases, window, time.Now())), slices.Concat(destination.Batches, destination.repeats))
}

// without leaves out the batches that have the same content as one of the others.
func without(batches, others []Batch) []Batch {
	known := map[string]bool{}
	for _, other := range others {
		known[other.tag()] = true
	}
	return slices.DeleteFunc(slices.Clone(batches), func(b Batch) bool { return known[b.tag()] })
}

// TidyCopy removes what no moment of the window needs from an archive that no collector writes to.
func (a Archive) TidyCopy(ctx context.Context, window time.Duration) error {
	listing, err := a.List(ctx)
	for side := 0; side < sides && err == nil && len(listing.missing) == 0; side++ {
		_, err = a.tidy(ctx, side, window)
	}
	return err
}

// Repositories returns the clients of both sides.
func (a Archive) Repositories() []*restic.Client { return []*restic.Client{a.side(0), a.side(1)} }
