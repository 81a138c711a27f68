package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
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

// fetchAttempts allows for a prune of the archive, which moves the data that a recovery is reading.
const fetchAttempts = 3

// Recovery brings a base backup to a moment, with a server of its own.
type Recovery struct {
	Run  *database.Run
	From *streams.Reader
	// Expect is told the bytes of WAL that will be read beside the backup.
	Expect func(bytes int64)
	// Moment is the one that the data has been recovered to.
	Moment time.Time

	base    backup.Base
	found   *wal.Finder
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
	if r.found, err = wal.NewFinder(r.From.Client, r.From.From); err != nil {
		return err
	}
	if r.program, err = FindServer(ctx, database.FindTool, r.From.From.Base().Major); err != nil {
		return err
	}
	if given != "" {
		err = r.found.Find(ctx, given)
	} else if r.Run.Action == database.Drill {
		err = r.found.FindRandom(ctx)
	}
	if flaws := r.found.Listing.Flaws; given == "" && len(flaws) > 0 {
		r.Run.Warnf("the archive of WAL is not whole (%s)", errs.Some(flaws, "; "))
	}
	if r.found.From.ID != r.From.From.ID {
		r.Run.Logf("The moment is recovered from the base backup %s, since %s does not lead to it.", r.found.From.ID, r.From.From.ID)
	}
	r.From.From, r.base = r.found.From, *r.found.From.Base()
	return err
}

// recoverInto fills a new directory, and leaves it as a server that has been shut down cleanly would. owner is nil for the current user.
func (r *Recovery) recoverInto(ctx context.Context, dir string, owner *syscall.Credential) error {
	work := filepath.Join(r.Run.Scratch, "replay")
	segments := wal.Segments{Dir: filepath.Join(work, "wal"), Layout: wal.Layout{Timeline: r.base.Timeline, SegmentSize: wal.Position(r.base.SegmentSize)}}
	if err := errors.Join(atomicfile.RemoveTree(work), os.MkdirAll(segments.Dir, 0o700), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	r.Run.Logf("Recovering to %s from the base backup of %s.", wal.FormatMoment(r.found.Route.Moment), wal.FormatMoment(r.base.Time))
	if err := r.fetch(ctx, dir, segments); err != nil {
		return err
	}
	segments.Branches = r.found.Route.Branches
	stop, err := segments.FindStop(wal.Search{
		Start: wal.Position(r.base.Start), Consistent: wal.Position(r.base.End), End: r.found.Route.End, Moment: r.found.Route.Moment,
	})
	if err != nil {
		return err
	}
	r.Run.Logf("The WAL is whole. Replaying it from %s to %s.", wal.Position(r.base.Start), stop.End)
	if err := r.replay(ctx, &ownServer{recovery: r, data: dir, work: work, owner: owner}, segments, stop); err != nil {
		return err
	}
	r.Moment = r.found.Route.Moment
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
	r.Expect(r.found.Route.Bytes())
	group, ctx := errgroup.WithContext(ctx)
	names := r.From.Names()
	if r.hasClone() {
		names = []string{serverStream, backup.BaseWAL, backup.BaseLabel}
		group.Go(func() error { return r.copyClone(ctx, data) })
	}
	for _, name := range names {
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

// hasClone reports whether the worker mounts a clone of the kept snapshot of the base backup that the recovery has settled on.
func (r *Recovery) hasClone() bool {
	label, err := streams.Find(r.From.From, backup.BaseLabel)
	return err == nil && label.Snapshot == r.Run.Env[protocol.KeptVariable]
}

func (r *Recovery) copyClone(ctx context.Context, data *os.Root) error {
	c, err := openClone(protocol.PodClone, r.base)
	if err != nil {
		return err
	}
	defer c.root.Close()
	r.Run.Logf("Copying the databases' files from the kept snapshot.")
	return c.extractInto(ctx, data, r.Run.Workers(), r.From.Report)
}

func (r *Recovery) fetchWAL(ctx context.Context, segments wal.Segments) error {
	for attempt := 1; ; attempt++ {
		err := r.found.Archive.Fetch(ctx, r.found.Route.Batches, wal.Position(r.base.End), segments, r.From.Report)
		if err == nil || attempt == fetchAttempts || ctx.Err() != nil || errors.Is(err, syscall.ENOSPC) {
			return err
		}
		listing, listErr := r.found.Archive.List(ctx)
		route, found := listing.RouteTo(r.base, r.found.Route.Moment)
		if listErr != nil || !found {
			return err
		}
		r.found.Route = route
	}
}
