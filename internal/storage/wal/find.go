package wal

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// CollectorPatience is how long a search waits for a running collector to reach the moment. That of an idle server uploads every 20 s.
const CollectorPatience = 45 * time.Second

// Finder chooses the base backup and the WAL that lead to a moment. It begins with one base backup, and takes another of the same server if need be.
type Finder struct {
	From    backup.Backup
	Archive Archive
	Listing Listing
	Route   Route
}

// NewFinder returns a Finder whose route ends with the base backup.
func NewFinder(main *restic.Client, from backup.Backup) (*Finder, error) {
	base := from.Base()
	if base == nil {
		return nil, errs.New(errs.NoMatch, "the backup %s is no base backup, so it is of one moment only; leave the moment out", from.ID)
	}
	return &Finder{From: from, Archive: Archive{Main: main, Key: base.Archive}, Route: BaseOnly(*base)}, nil
}

// Find sets the route to a moment, which is in a form that ParseMoment reads.
func (f *Finder) Find(ctx context.Context, at string) error {
	moment, err := ParseMoment(at)
	if err != nil {
		return err
	}
	if f.Listing, err = f.Archive.List(ctx); err != nil {
		return err
	}
	if moment.IsZero() {
		if err := f.takeLongestArchive(ctx); err != nil {
			return err
		}
	}
	return f.findRoute(ctx, moment)
}

// FindRandom sets the route to a random moment after the base backup.
func (f *Finder) FindRandom(ctx context.Context) (err error) {
	if f.Listing, err = f.Archive.List(ctx); err != nil {
		return err
	}
	base := f.From.Base()
	span := f.Listing.LastAfter(*base).Sub(base.Time)
	return f.findRoute(ctx, base.Time.Add(rand.N(span+1).Truncate(time.Microsecond)))
}

// findRoute waits a little for a moment that has only just passed.
func (f *Finder) findRoute(ctx context.Context, moment time.Time) (err error) {
	for began := time.Now(); !f.takeRoute(f.From, moment); {
		ahead := moment.Sub(f.Listing.Until())
		if ahead <= 0 || max(ahead, time.Since(moment), time.Since(began)) > CollectorPatience {
			return f.findEarlierBase(ctx, moment)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Second):
		}
		if f.Listing, err = f.Archive.List(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (f *Finder) takeRoute(from backup.Backup, moment time.Time) (found bool) {
	f.Route, found = f.Listing.RouteTo(*from.Base(), moment)
	if found {
		f.From = from
	}
	return found
}

// findEarlierBase is for a moment that the newest base backup does not lead to.
// After a restore, that backup is of the timeline that has been left. It may also be of a Schedule that has stopped while another went on.
func (f *Finder) findEarlierBase(ctx context.Context, moment time.Time) error {
	catalogue, err := backup.List(ctx, f.Archive.Main)
	if err != nil {
		return err
	}
	newest := f.From.Base()
	refusal := f.Listing.Refusal(catalogue.BasesOf(newest.Archive), moment)
	for _, b := range slices.Backward(f.basesOfServer(catalogue)) {
		base := b.Base()
		// In another archive, the latest moment is an earlier one.
		if !base.Time.Before(newest.Time) || moment.IsZero() && base.Archive != newest.Archive {
			continue
		}
		if base.Archive != f.Archive.Key {
			f.Archive.Key = base.Archive
			if f.Listing, err = f.Archive.List(ctx); err != nil {
				return err
			}
		}
		if f.takeRoute(b, moment) {
			return nil
		}
	}
	return refusal
}

// takeLongestArchive goes over to the newest base backup of another Schedule of the server, if that Schedule's archive ends later.
func (f *Finder) takeLongestArchive(ctx context.Context) error {
	catalogue, err := backup.List(ctx, f.Archive.Main)
	if err != nil {
		return err
	}
	seen := map[string]bool{f.Archive.Key: true}
	for _, b := range slices.Backward(f.basesOfServer(catalogue)) {
		other := Archive{Main: f.Archive.Main, Key: b.Base().Archive}
		if seen[other.Key] {
			continue
		}
		seen[other.Key] = true
		listing, err := other.List(ctx)
		if err != nil {
			return err
		}
		if listing.Until().After(f.Listing.Until()) && listing.Until().After(f.From.Base().Time) {
			f.From, f.Archive, f.Listing = b, other, listing
		}
	}
	return nil
}

// basesOfServer returns the good base backups that can stand in for the chosen one, oldest first.
func (f *Finder) basesOfServer(catalogue backup.Catalogue) []backup.Backup {
	chosen := f.From.Base()
	return backup.Filter(catalogue.Backups, func(b backup.Backup) bool {
		base := b.Base()
		return base != nil && b.State == backup.Good && base.System == chosen.System && (base.Archive == chosen.Archive || b.SameSource(f.From))
	})
}

// Preview returns the moment that a recovery would reach. It fails if the archive has a gap there, or the store lacks any of its WAL.
func Preview(ctx context.Context, main *restic.Client, from backup.Backup, at string) (time.Time, error) {
	finder, err := NewFinder(main, from)
	if err != nil {
		return time.Time{}, err
	}
	if err := finder.Find(ctx, at); err != nil {
		return time.Time{}, err
	}
	return finder.Route.Moment, finder.Archive.CheckPresent(ctx, finder.Route)
}
