package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
	"belay.dev/belay/internal/storage/wal"
)

const pointStream = "restore-point.txt"

// ErrNoPoint means that a restore point cannot stand in for a dump. Nothing has been stored.
var ErrNoPoint = errors.New("no restore point was made")

// MarkPoint stores a restore point for the present moment, once the archive has that.
func MarkPoint(ctx context.Context, run *database.Run, to *streams.Writer, key string) ([]backup.Part, error) {
	point, err := reachPoint(ctx, run, wal.Archive{Main: to.Client, Key: key}, to.Run.ID)
	if err != nil {
		return nil, fmt.Errorf("%w, since %w", ErrNoPoint, err)
	}
	text := fmt.Sprintf("Recover the base backup %s to %s.\n", point.Base, wal.FormatMoment(point.Moment))
	if err := to.PutLabel(ctx, pointStream, []byte(text), nil, point); err != nil {
		return nil, err
	}
	return closeConsistent(ctx, to)
}

func reachPoint(ctx context.Context, run *database.Run, archive wal.Archive, name string) (*backup.Point, error) {
	s, err := connectPhysical(ctx, run)
	if err != nil {
		return nil, err
	}
	var state walState
	err = s.inside(ctx, s.entrance, func(c conn) (err error) {
		state, err = c.markPoint(ctx, "belay-"+name)
		return err
	})
	if err != nil {
		return nil, err
	}
	catalogue, err := backup.List(ctx, archive.Main)
	if err != nil {
		return nil, err
	}
	var base backup.Backup
	for _, b := range catalogue.Backups {
		if found := b.Base(); found != nil && b.State == backup.Good && found.Archive == archive.Key && found.System == state.system {
			base = b
		}
	}
	if base.ID == "" {
		return nil, errors.New("the server has no base backup")
	}
	for began := time.Now(); time.Since(began) < wal.CollectorPatience && sleep(ctx, time.Second); {
		listing, err := archive.List(ctx)
		if err != nil {
			return nil, err
		}
		if route, found := listing.RouteTo(*base.Base(), state.now); found && route.End >= state.flushed {
			return &backup.Point{Base: base.ID, Bytes: base.Bytes, Moment: state.now}, archive.CheckPresent(ctx, route)
		}
	}
	return nil, errors.New("the archive has not reached the present moment")
}

// markPoint returns the state of the WAL after a commit, which has flushed the asynchronous commits before it too.
func (c conn) markPoint(ctx context.Context, name string) (walState, error) {
	files, err := c.listFiles(ctx)
	if err == nil && hasUnlogged(files) {
		err = errors.New("the server has unlogged tables, which only a dump holds")
	}
	if err == nil {
		_, err = c.query(ctx, "SELECT pg_create_restore_point($1), pg_current_xact_id(), set_config('synchronous_commit', 'local', false)", name)
	}
	if err != nil {
		return walState{}, err
	}
	return c.walState(ctx)
}
