package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
	"belay.dev/belay/internal/storage/wal"
)

const (
	// collectorPatience is how long a recovery waits for a running collector to reach the moment.
	collectorPatience = 2*idleInterval + collectInterval
	// fetchAttempts allows for a prune of the archive, which moves the data that a recovery is reading.
	fetchAttempts = 3
)

// Recovery brings a base backup to a moment, with a server of its own.
type Recovery struct {
	Run  *database.Run
	From *streams.Reader
	// Expect is told the bytes of WAL that will be read beside the backup.
	Expect func(bytes int64)
	// Moment is the one that the data has been recovered to.
	Moment time.Time

	base    backup.Base
	archive wal.Archive
	listing wal.Listing
	route   wal.Route
	program string
}

// plan finds the server's program and the WAL. It writes nothing.
func (r *Recovery) plan(ctx context.Context) (err error) {
	given := r.Run.Options.All[protocol.OptionAt]
	if point := r.From.From.Point(); point != nil {
		catalogue, err := backup.List(ctx, r.From.Client)
		if err != nil {
			return err
		}
		base, found := catalogue.BaseOf(point)
		if !found {
			return errs.New(errs.NoMatch, "the base backup %s of the restore point is gone; restore another backup", point.Base)
		}
		r.From.From, given = base, wal.FormatMoment(point.Moment)
	}
	base := r.From.From.Base()
	if base == nil {
		return errs.New(errs.NoMatch, "the backup %s is no base backup, so it is of one moment only; leave the moment out", r.From.From.ID)
	}
	r.base, r.archive = *base, wal.Archive{Main: r.From.Client, Key: base.Archive}
	if r.program, err = FindServer(ctx, database.FindTool, base.Major); err != nil {
		return err
	}
	r.route = wal.BaseOnly(*base)
	if given == "" && r.Run.Action != database.Drill {
		return nil
	}
	if r.listing, err = r.archive.List(ctx); err != nil {
		return err
	}
	moment := r.randomMoment()
	if given != "" {
		if moment, err = wal.ParseMoment(given); err != nil {
			return err
		}
	} else if len(r.listing.Flaws) > 0 {
		r.Run.Warnf("the archive of WAL is not whole (%s)", errs.Some(r.listing.Flaws, "; "))
	}
	if moment.IsZero() {
		if err := r.takeLongestArchive(ctx); err != nil {
			return err
		}
	}
	return r.findRoute(ctx, moment)
}

func (r *Recovery) randomMoment() time.Time {
	span := r.listing.LastAfter(r.base).Sub(r.base.Time)
	return r.base.Time.Add(rand.N(span + 1).Truncate(time.Microsecond))
}

// findRoute waits a little for a moment that has only just passed.
func (r *Recovery) findRoute(ctx context.Context, moment time.Time) (err error) {
	for began := time.Now(); !r.takeRoute(r.From.From, moment); {
		ahead := moment.Sub(r.listing.Until())
		if ahead <= 0 || ahead > collectorPatience || time.Since(moment) > collectorPatience || time.Since(began) > collectorPatience {
			return r.findEarlierBase(ctx, moment)
		}
		if !sleep(ctx, time.Second) {
			return context.Cause(ctx)
		}
		if r.listing, err = r.archive.List(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recovery) takeRoute(from backup.Backup, moment time.Time) (found bool) {
	if r.route, found = r.listing.RouteTo(*from.Base(), moment); found {
		r.From.From, r.base = from, *from.Base()
	}
	return found
}

// findEarlierBase is for a moment that the newest base backup does not lead to.
// After a restore, that backup is of the timeline that has been left. It may also be of a Schedule that has stopped while another went on.
func (r *Recovery) findEarlierBase(ctx context.Context, moment time.Time) error {
	catalogue, err := backup.List(ctx, r.From.Client)
	if err != nil {
		return err
	}
	refusal, newest := r.listing.Refusal(catalogue.BasesOf(r.base.Archive), moment), r.base
	for _, b := range slices.Backward(r.basesOfServer(catalogue)) {
		base := b.Base()
		// In another archive, the latest moment is an earlier one.
		if !base.Time.Before(newest.Time) || moment.IsZero() && base.Archive != newest.Archive {
			continue
		}
		if err := r.useArchive(ctx, base.Archive); err != nil {
			return err
		}
		if r.takeRoute(b, moment) {
			r.Run.Logf("Only the earlier base backup %s leads to the moment.", b.ID)
			return nil
		}
	}
	return refusal
}

// takeLongestArchive goes over to the newest base backup of another Schedule of the server, if that Schedule's archive ends later.
func (r *Recovery) takeLongestArchive(ctx context.Context) error {
	catalogue, err := backup.List(ctx, r.From.Client)
	if err != nil {
		return err
	}
	seen := map[string]bool{r.base.Archive: true}
	for _, b := range slices.Backward(r.basesOfServer(catalogue)) {
		other := wal.Archive{Main: r.From.Client, Key: b.Base().Archive}
		if seen[other.Key] {
			continue
		}
		seen[other.Key] = true
		listing, err := other.List(ctx)
		if err != nil {
			return err
		}
		if listing.Until().After(r.listing.Until()) && listing.Until().After(r.base.Time) {
			r.Run.Logf("The archive of the base backup %s reaches a later moment.", b.ID)
			r.From.From, r.base, r.archive, r.listing = b, *b.Base(), other, listing
		}
	}
	return nil
}

// basesOfServer returns the good base backups that can stand in for the chosen one, oldest first.
func (r *Recovery) basesOfServer(catalogue backup.Catalogue) []backup.Backup {
	return backup.Filter(catalogue.Backups, func(b backup.Backup) bool {
		base := b.Base()
		return base != nil && b.State == backup.Good && base.System == r.base.System &&
			(base.Archive == r.base.Archive || b.SameSource(r.From.From))
	})
}

func (r *Recovery) useArchive(ctx context.Context, key string) (err error) {
	if key != r.archive.Key {
		r.archive.Key = key
		r.listing, err = r.archive.List(ctx)
	}
	return err
}

// recoverInto fills a new directory, and leaves it as a server that has been shut down cleanly would. owner is nil for the current user.
func (r *Recovery) recoverInto(ctx context.Context, dir string, owner *syscall.Credential) error {
	work := filepath.Join(r.Run.Scratch, "replay")
	segments := wal.Segments{Dir: filepath.Join(work, "wal"), Layout: wal.Layout{Timeline: r.base.Timeline, SegmentSize: wal.Position(r.base.SegmentSize)}}
	if err := errors.Join(atomicfile.RemoveTree(work), os.MkdirAll(segments.Dir, 0o700), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	r.Run.Logf("Recovering to %s from the base backup of %s.", wal.FormatMoment(r.route.Moment), wal.FormatMoment(r.base.Time))
	if err := r.fetch(ctx, dir, segments); err != nil {
		return err
	}
	segments.Branches = r.route.Branches
	stop, err := segments.FindStop(wal.Search{
		Start: wal.Position(r.base.Start), Consistent: wal.Position(r.base.End), End: r.route.End, Moment: r.route.Moment,
	})
	if err != nil {
		return err
	}
	r.Run.Logf("The WAL is whole. Replaying it from %s to %s.", wal.Position(r.base.Start), stop.End)
	if err := r.replay(ctx, &ownServer{recovery: r, data: dir, work: work, owner: owner}, segments, stop); err != nil {
		return err
	}
	r.Moment = r.route.Moment
	return atomicfile.RemoveTree(work)
}

// fetch unpacks the base backup, and adds the archive's WAL. The two meet in the last segment of the base backup, so that is written first.
func (r *Recovery) fetch(ctx context.Context, dir string, segments wal.Segments) error {
	data, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer data.Close()
	walRoot, err := os.OpenRoot(segments.Dir)
	if err != nil {
		return err
	}
	defer walRoot.Close()
	r.Expect(int64(r.route.End) - int64(r.base.End))
	group, ctx := errgroup.WithContext(ctx)
	for _, name := range r.From.Names() {
		group.Go(func() error {
			err := r.From.Read(ctx, name, func(in io.Reader) error { return extract(in, data, walRoot) })
			if err != nil {
				return fmt.Errorf("unpacking %s: %w", name, err)
			}
			if name != backup.BaseWAL {
				return nil
			}
			return r.fetchWAL(ctx, segments)
		})
	}
	return group.Wait()
}

func (r *Recovery) fetchWAL(ctx context.Context, segments wal.Segments) error {
	for attempt := 1; ; attempt++ {
		err := r.archive.Fetch(ctx, r.route.Batches, wal.Position(r.base.End), segments, r.From.Report)
		if err == nil || attempt == fetchAttempts || ctx.Err() != nil || errors.Is(err, syscall.ENOSPC) {
			return err
		}
		listing, listErr := r.archive.List(ctx)
		route, found := listing.RouteTo(r.base, r.route.Moment)
		if listErr != nil || !found {
			return err
		}
		r.route = route
	}
}
