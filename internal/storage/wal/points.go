package wal

import (
	"context"
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

// neededByPoints returns the snapshots that lead to the restore points of a catalogue.
func (l Listing) neededByPoints(catalogue backup.Catalogue) map[string]bool {
	needed := map[string]bool{}
	for _, b := range catalogue.Backups {
		if b.Point() == nil {
			continue
		}
		if base, found := catalogue.BaseOf(b.Point()); found {
			route, _ := l.RouteTo(*base.Base(), b.Point().Moment)
			for _, batch := range route.Batches {
				needed[batch.snapshot] = true
			}
		}
	}
	return needed
}

// CheckPresent fails unless the store has all the data of a route.
func (a Archive) CheckPresent(ctx context.Context, route Route) error {
	for side := range sides {
		var snapshots []string
		var bytes int64
		for _, batch := range slices.DeleteFunc(slices.Clone(route.Batches), func(b Batch) bool { return b.side != side }) {
			snapshots, bytes = append(snapshots, batch.snapshot), bytes+int64(batch.To-batch.From)
		}
		if len(snapshots) == 0 {
			continue
		}
		presence, err := a.side(side).Present(ctx, snapshots, bytes)
		if err == nil && len(presence.Needed) > 0 {
			err = errs.New(errs.Damaged, "the store has lost WAL (%s); put the files back from a copy, or choose an earlier moment, "+
				"or one after a later base backup", presence.Describe())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
