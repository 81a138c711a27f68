package postgres

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/wal"
)

// This file reads a server's files and its WAL over an ordinary connection, which every image allows.

// oldestPhysical is the first major version with pg_backup_start.
const oldestPhysical = 15

// connectPhysical logs in to the primary, and checks that its files and its WAL can be read.
func connectPhysical(ctx context.Context, run *database.Run) (*server, error) {
	connected, err := database.Connect(ctx, Engine{}, run)
	if err != nil {
		return nil, err
	}
	s, _ := connected.(*server)
	s.closeIdle() // An idle session would hold up a smart shutdown.
	switch {
	case s.replica:
		return nil, errs.New(errs.CommandFailed, "%s is a replica, and WAL is collected from the primary; name that with the option host or pod", s.address["host"])
	case s.major < oldestPhysical:
		return nil, errs.New(errs.Invalid, "the server is PostgreSQL %d, and continuous protection takes %d or later; remove continuous from the Schedule",
			s.major, oldestPhysical)
	case !s.superuser:
		return nil, errs.New(errs.Forbidden, "continuous protection reads the server's files, and %s is no superuser; "+
			"name one with the options user and secret", s.user())
	}
	return s, nil
}

// walState is a server's WAL at one moment.
type walState struct {
	system string
	layout wal.Layout
	// flushed is after all that was committed up to now.
	flushed wal.Position
	// now and started, which is when the server has started, are by the server's clock.
	now, started time.Time
}

const microsecondsNow = "(extract(epoch FROM clock_timestamp()) * 1e6)::bigint"

func timeOf(microseconds string) (time.Time, error) {
	count, err := strconv.ParseInt(microseconds, 10, 64)
	return time.UnixMicro(count).UTC(), err
}

func (c conn) walState(ctx context.Context) (state walState, _ error) {
	// The time is read before the position.
	rows, err := c.query(ctx, "SELECT "+microsecondsNow+`, pg_current_wal_flush_lsn(), left(pg_walfile_name(pg_current_wal_flush_lsn()), 8),
		pg_size_bytes(current_setting('wal_segment_size')), system_identifier, (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint,
		current_setting('wal_level'), current_setting('wal_block_size') FROM pg_control_system()`)
	if err != nil {
		return state, err
	}
	row := rows[0]
	if row[6] == "minimal" || row[7] != strconv.Itoa(wal.PageSize) {
		return state, errs.New(errs.Invalid, "the server has wal_level=%s and pages of %s bytes; continuous protection takes wal_level=replica "+
			"or logical, and the usual pages of %d bytes", row[6], row[7], wal.PageSize)
	}
	state.system = row[4]
	var badTime, badStart, badPosition error
	state.started, badStart = timeOf(row[5])
	state.now, badTime = timeOf(row[0])
	state.flushed, badPosition = wal.ParsePosition(row[1])
	timeline, badTimeline := strconv.ParseUint(row[2], 16, 32)
	size, badSize := strconv.ParseUint(row[3], 10, 64)
	state.layout = wal.Layout{Timeline: uint32(timeline), SegmentSize: wal.Position(size)}
	return state, errors.Join(badTime, badStart, badPosition, badTimeline, badSize)
}

// readChunk is how much of a file one query reads.
const readChunk = 4 << 20

// readFile passes bytes of a file in the data directory to use, which must not keep them. It does not call use if the file is gone.
func (c conn) readFile(ctx context.Context, name string, offset, length int64, use func([]byte) error) (err error) {
	args := [][]byte{[]byte(name), strconv.AppendInt(nil, offset, 10), strconv.AppendInt(nil, length, 10)}
	const binaryFormat = 1
	result := c.ExecParams(ctx, "SELECT pg_read_binary_file($1, $2, $3, true)", args, nil, nil, []int16{binaryFormat})
	if result.NextRow() && result.Values()[0] != nil {
		err = use(result.Values()[0])
	}
	_, failure := result.Close()
	return errors.Join(failure, err)
}

var errWALGone = errors.New("the server no longer has the WAL")

// readWAL passes the WAL between two positions to use, in pieces that are each of one segment.
func (c conn) readWAL(ctx context.Context, layout wal.Layout, from, to wal.Position, use func([]byte) error) error {
	for from < to {
		end, whole := min(to, layout.Next(from), from+readChunk), false
		err := c.readFile(ctx, "pg_wal/"+layout.Segment(from), layout.Offset(from), int64(end-from), func(data []byte) error {
			whole = len(data) == int(end-from)
			if !whole {
				return nil
			}
			return use(data)
		})
		if err != nil {
			return err
		}
		if !whole {
			return fmt.Errorf("%w at %s", errWALGone, from)
		}
		from = end
	}
	return nil
}

// refuseTablespaces fails if the server has files outside its data directory.
func (c conn) refuseTablespaces(ctx context.Context) error {
	names, err := c.column(ctx, "SELECT spcname FROM pg_tablespace WHERE oid >= 16384")
	if len(names) > 0 {
		return errs.New(errs.Invalid, "the server has the tablespaces %s, which continuous protection does not cover; "+
			"drop them, or remove continuous from the Schedule to have it make dumps", errs.Some(quoteAll(names), ", "))
	}
	return err
}
