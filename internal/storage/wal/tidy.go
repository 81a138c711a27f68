package wal

import (
	"context"
	"errors"
	"slices"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// tidying is a prune of one side that is under way, or whose result has not been taken yet.
type tidying struct {
	done chan struct{}
	// batches are those that the archive had, apart from those that were removed. They are nil after a failure.
	batches []Batch
	// damaged are the snapshots of the side that the store has lost data of.
	damaged []string
	err     error
}

// StartTidying moves on to the other side, and removes what is not needed from the one that it has left.
// It does nothing while the spool has WAL to store, or an earlier prune is under way. It reports whether it has started.
func (w *Writer) StartTidying(ctx context.Context, window time.Duration) (bool, error) {
	if w.tidying != nil || w.Pending() {
		return false, nil
	}
	left, begun := w.open.side, &tidying{done: make(chan struct{})}
	w.open.side, w.tidying = (left+1)%sides, begun
	go func() {
		defer close(begun.done)
		begun.batches, begun.err = w.archive.tidy(ctx, left, window)
		if errs.Is(begun.err, errs.Damaged) {
			begun.damaged = w.archive.survey(ctx, left, begun.batches)
			begun.err = errs.New(errs.Damaged, "the store has lost files of %s, so the moments that need them cannot be recovered; "+
				"put the files back, or wait until those moments have left the window", w.archive.side(left).Repository.URL)
		}
	}()
	return true, w.openBatch()
}

// Untidy returns the errors of the last prune of each side.
func (w *Writer) Untidy() error { return errors.Join(w.untidy[:]...) }

// FinishTidying takes the result of a prune that has ended, and returns its error. With wait, it waits for that end.
func (w *Writer) FinishTidying(wait bool) error {
	ended := w.tidying
	if ended == nil {
		return nil
	}
	if wait {
		<-ended.done
	}
	select {
	case <-ended.done:
	default:
		return nil
	}
	left := (w.open.side + 1) % sides
	w.tidying, w.untidy[left], w.damaged[left] = nil, ended.err, ended.damaged
	if ended.batches != nil {
		// The listing shows what the store has lost, too. Only the side in use may have got more since.
		listed := ended.batches[len(ended.batches)-1]
		newer := slices.DeleteFunc(w.stored, func(b Batch) bool { return b.side != w.open.side || b.Until.Before(listed.Until) })
		w.stored, _ = withoutRepeats(append(ended.batches, newer...))
	}
	return ended.err
}

// tidy removes the repeated and the expired batches of one side, and returns the batches that the archive has then.
func (a Archive) tidy(ctx context.Context, side int, window time.Duration) ([]Batch, error) {
	listing, err := a.List(ctx)
	if err != nil {
		return nil, err
	}
	gone := listing.repeats
	catalogue, listErr := backup.List(ctx, a.Main)
	// What cannot be read may be a base backup that needs the WAL, or the WAL that joins a chain.
	if listErr == nil && len(catalogue.Unreadable)+len(listing.Flaws) == 0 {
		old, pinned := expired(listing.Batches, catalogue.BasesOf(a.Key), window, time.Now()), listing.neededByPoints(catalogue)
		gone = append(gone, slices.DeleteFunc(old, func(b Batch) bool { return pinned[b.snapshot] })...)
	}
	var snapshots []string
	removed := map[string]bool{}
	for _, batch := range gone {
		if batch.side == side {
			snapshots = append(snapshots, batch.snapshot)
		}
		removed[batch.snapshot] = true
	}
	if err := a.side(side).Forget(ctx, snapshots); err != nil {
		return nil, err
	}
	kept := slices.DeleteFunc(listing.Batches, func(b Batch) bool { return removed[b.snapshot] })
	if _, err := a.side(side).Prune(ctx, nil); err != nil {
		return kept, err
	}
	return kept, listErr
}

// survey returns the snapshots of a damaged side that cannot be read whole. It removes none of them, since the store may get its files back.
func (a Archive) survey(ctx context.Context, side int, batches []Batch) []string {
	// restic would otherwise not upload again what its index lists, such as the zeros at the end of a segment.
	_ = a.side(side).RepairIndex(ctx) // the next prune fails too, and this is then tried again
	return a.damagedAmong(ctx, slices.DeleteFunc(slices.Clone(batches), func(b Batch) bool { return b.side != side }))
}

func (a Archive) damagedAmong(ctx context.Context, batches []Batch) []string {
	switch half := len(batches) / 2; {
	case !errs.Is(a.CheckPresent(ctx, Route{Batches: batches}), errs.Damaged):
		return nil
	case half == 0:
		return []string{batches[0].snapshot}
	default:
		return append(a.damagedAmong(ctx, batches[:half]), a.damagedAmong(ctx, batches[half:])...)
	}
}
