package postgres

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
	"belay.dev/belay/internal/storage/wal"
)

// The streams of a base backup are tar archives of paths in the data directory. The files are in base-1.tar, base-2.tar and so on.
// If those come from a snapshot, the files that came through the server are in serverStream.
const (
	serverStream = "base-0.tar"
	// unbundled is a size that gives a stream a snapshot of its own at once.
	unbundled = math.MaxInt64
	walPoll   = 200 * time.Millisecond
)

// replaySettings are those that a recovery has to repeat, or it would fail or discard data.
var replaySettings = []string{"max_prepared_transactions", "max_locks_per_transaction", "track_commit_timestamp", "wal_level", preload}

// baseBackup is one base backup. Its session is in backup mode, and has a slot that ends with it.
type baseBackup struct {
	server  *server
	session conn
	slot    slot
	layout  wal.Layout
	base    backup.Base
	label   string
	// snapshot is nil if all files are read through the server.
	snapshot *Snapshot
}

// BackUpBase stores the server's files, and the WAL that makes them consistent. archive is the key of the archive with the later WAL.
// With a snapshot, it has that cut, and leaves the databases' files for BackUpClone.
func BackUpBase(ctx context.Context, run *database.Run, to *streams.Writer, archive string, snapshot *Snapshot) ([]backup.Part, error) {
	if run.Options.Database != "" || len(run.Options.Exclude) > 0 {
		return nil, errs.New(errs.Invalid, "a base backup is of the whole server; leave out the options database and exclude")
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	to.Abort = abort
	s, err := connectPhysical(ctx, run)
	if err != nil {
		return nil, err
	}
	b := &baseBackup{server: s, slot: slot{name: "belay_base_" + strings.ToLower(rand.Text()[:12])}, snapshot: snapshot}
	b.base = backup.Base{Archive: archive, Major: s.major, User: s.user(), Image: run.Env[protocol.ImageVariable]}
	err = s.inside(ctx, s.entrance, func(session conn) error {
		b.session = session
		return b.store(ctx, to)
	})
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	return closeConsistent(ctx, to)
}

func closeConsistent(ctx context.Context, to *streams.Writer) ([]backup.Part, error) {
	parts, err := to.Close(ctx, nil)
	for i := range parts {
		parts[i].Consistency = backup.ConsistencyApplication
	}
	return parts, err
}

func (b *baseBackup) store(ctx context.Context, to *streams.Writer) error {
	if err := b.begin(ctx); err != nil {
		return err
	}
	files, err := b.session.listFiles(ctx)
	if err != nil {
		return err
	}
	if hasUnlogged(files) {
		b.server.run.Warnf("the server has unlogged tables, which have no WAL and come back empty")
	}
	group, groupCtx := errgroup.WithContext(ctx)
	copied := make(chan struct{})
	group.Go(func() error {
		if err := b.storeFiles(groupCtx, to, files); err != nil {
			return err
		}
		close(copied)
		return nil
	})
	group.Go(func() error {
		return to.Put(groupCtx, backup.BaseWAL, unbundled, func(ctx context.Context, out io.Writer) error { return b.writeWAL(ctx, out, copied) })
	})
	if err := group.Wait(); err != nil {
		return err
	}
	// A tablespace that was created meanwhile has its files outside the directory.
	if err := b.session.refuseTablespaces(ctx); err != nil {
		return err
	}
	label, err := b.labelArchive(ctx)
	if err != nil {
		return err
	}
	return to.PutLabel(ctx, backup.BaseLabel, label, &b.base, nil)
}

func (b *baseBackup) storeFiles(ctx context.Context, to *streams.Writer, files []dataFile) error {
	write := func(ctx context.Context, out io.Writer, share []dataFile) error {
		return b.server.inside(ctx, b.server.entrance, func(c conn) error { return c.writeFiles(ctx, out, share) })
	}
	if b.snapshot == nil {
		return putShares(ctx, to, divideFiles(files, b.server.run.Workers()), 1, write)
	}
	if err := b.snapshot.cutInTime(ctx); err != nil {
		return err
	}
	return putShares(ctx, to, [][]dataFile{slices.DeleteFunc(files, isInDatabases)}, 0, write)
}

// putShares stores each share as a stream, all at once. first is the number in the name of the first stream.
func putShares(ctx context.Context, to *streams.Writer, shares [][]dataFile, first int, write func(context.Context, io.Writer, []dataFile) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for i, share := range shares {
		group.Go(func() error {
			return to.Put(ctx, fmt.Sprintf("base-%d.tar", first+i), unbundled, func(ctx context.Context, out io.Writer) error { return write(ctx, out, share) })
		})
	}
	return group.Wait()
}

func (b *baseBackup) begin(ctx context.Context) error {
	state, err := b.session.walState(ctx)
	if err == nil {
		err = b.session.refuseTablespaces(ctx)
	}
	if err != nil {
		return err
	}
	b.layout = state.layout
	b.base.System, b.base.Timeline, b.base.SegmentSize = state.system, state.layout.Timeline, uint64(state.layout.SegmentSize)
	settings, err := b.session.query(ctx, "SELECT name, setting FROM pg_settings WHERE name = ANY ($1)", "{"+strings.Join(replaySettings, ",")+"}")
	if err != nil {
		return err
	}
	b.base.Settings = map[string]string{}
	for _, row := range settings {
		b.base.Settings[row[0]] = row[1]
	}
	if _, err := b.session.query(ctx, "SELECT pg_create_physical_replication_slot($1, true, true)", b.slot.name); err != nil {
		return err
	}
	rows, err := b.session.query(ctx, "SELECT pg_backup_start('belay', true), current_setting('data_directory')")
	if err != nil {
		return err
	}
	start, err := wal.ParsePosition(rows[0][0])
	b.base.Start, b.base.Directory = uint64(start), rows[0][1]
	if err != nil || b.snapshot == nil {
		return err
	}
	return b.locate(ctx)
}

// end leaves backup mode, which completes the segment that has the backup's end.
func (b *baseBackup) end(ctx context.Context) error {
	rows, err := b.session.query(ctx, "SELECT lsn, labelfile, "+microsecondsNow+" FROM pg_backup_stop(false)")
	if err != nil {
		return err
	}
	end, badEnd := wal.ParsePosition(rows[0][0])
	b.base.End, b.label = uint64(end), rows[0][1]
	b.base.Time, err = timeOf(rows[0][2])
	return errors.Join(badEnd, err)
}

// writeWAL copies each segment as soon as it is complete, so that a long backup makes the server keep no more WAL than a short one.
// It ends the backup once the files have been copied.
func (b *baseBackup) writeWAL(ctx context.Context, out io.Writer, copied <-chan struct{}) error {
	archive := tar.NewWriter(out)
	for next := b.layout.Start(wal.Position(b.base.Start)); b.base.End == 0 || next < wal.Position(b.base.End); {
		state, err := b.session.walState(ctx)
		if err != nil {
			return err
		}
		if b.layout.Next(next) <= state.flushed {
			if err := b.writeSegment(ctx, archive, next); err != nil {
				return err
			}
			next = b.layout.Next(next)
			continue
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(walPoll):
		case <-copied:
			copied = nil
			if err := b.end(ctx); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

func (b *baseBackup) writeSegment(ctx context.Context, archive *tar.Writer, start wal.Position) error {
	if err := archive.WriteHeader(fileHeader("pg_wal/"+b.layout.Segment(start), int64(b.layout.SegmentSize))); err != nil {
		return err
	}
	err := b.session.readWAL(ctx, b.layout, start, b.layout.Next(start), func(data []byte) error {
		_, err := archive.Write(data)
		return err
	})
	if errors.Is(err, errWALGone) {
		return fmt.Errorf("%w, since it writes WAL faster than the store takes it; raise %s, or continuous.maxRetainedWAL", err, slotLimit)
	}
	if err != nil {
		return err
	}
	return b.slot.advance(ctx, b.session, b.layout.Next(start))
}

// labelArchive has the two files without which no server starts on the backup.
func (b *baseBackup) labelArchive(ctx context.Context) ([]byte, error) {
	// The server may be writing the control file just then, and a read is not atomic.
	var control, again []byte
	for control == nil || !bytes.Equal(control, again) {
		control, again = again, nil
		err := b.session.readFile(ctx, controlFile, 0, readChunk, func(data []byte) error {
			again = bytes.Clone(data)
			return nil
		})
		if err != nil || again == nil {
			return nil, errors.Join(errors.New("cannot read "+controlFile), err)
		}
	}
	var content bytes.Buffer
	archive := tar.NewWriter(&content)
	err := errors.Join(writeEntry(archive, "backup_label", []byte(b.label)), writeEntry(archive, controlFile, control), archive.Close())
	return content.Bytes(), err
}
