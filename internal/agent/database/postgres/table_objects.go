package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// A column of the type oid or lo refers to a large object, whose bytes are stored apart from the table.

// listReferences has a query for each such column of the table $1.
const listReferences = `SELECT format('SELECT %I::oid FROM %s %s', attname, CASE relkind WHEN 'r' THEN 'ONLY' END, attrelid::regclass)
	FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_type t ON t.oid = atttypid
	WHERE attrelid = $1::regclass AND attnum > 0 AND 'oid'::regtype IN (t.oid, typbasetype)`

const (
	objectChunk = 1 << 20
	// openForWriting is INV_WRITE.
	openForWriting = 0x20000
)

// restoreLargeObjects restores the large objects that the restored rows of target refer to.
// Unless replace is set, an object that already exists is left alone, since another table may use it.
func (r *restore) restoreLargeObjects(ctx context.Context, c conn, t table, target string, replace bool) error {
	queries, err := c.column(ctx, listReferences, target)
	if err != nil || len(queries) == 0 || len(t.entries.OfKind("BLOBS")) == 0 {
		return err
	}
	rows, err := c.query(ctx, "SELECT o, EXISTS (SELECT FROM pg_largeobject_metadata WHERE oid = o) FROM ("+
		strings.Join(queries, " UNION ")+") r (o) WHERE o IS NOT NULL")
	if err != nil || len(rows) == 0 {
		return err
	}
	exists := map[string]bool{}
	for _, row := range rows {
		exists[row[0]] = row[1] == "t"
	}
	chunk := make([]byte, objectChunk)
	err = r.from.Read(ctx, r.stored[t.db], func(in io.Reader) error {
		dump, err := archive.Open(in)
		if err != nil {
			return err
		}
		dump.VisitLargeObject = func(oid uint32, data io.Reader) error {
			switch live, wanted := exists[strconv.FormatUint(uint64(oid), 10)]; {
			case !wanted:
				return nil
			case live && !replace:
				r.run.Warnf("some large objects that the new table refers to exist already, and keep today's contents")
				return nil
			default:
				if err := r.emptyLargeObject(ctx, c, oid, live, t.Owner); err != nil {
					return err
				}
				return fillLargeObject(ctx, c, oid, data, chunk)
			}
		}
		return dump.Scan(nil)
	})
	if err != nil {
		return fmt.Errorf("restoring the table's large objects: %w", err)
	}
	return nil
}

// emptyLargeObject truncates an existing large object, which keeps its owner and grants, or creates a new one for the table's owner.
func (r *restore) emptyLargeObject(ctx context.Context, c conn, oid uint32, exists bool, owner string) error {
	if exists {
		return c.exec(ctx, fmt.Sprintf("SELECT lo_truncate64(fd, 0), lo_close(fd) FROM lo_open('%d', %d) fd", oid, openForWriting))
	}
	if err := c.exec(ctx, fmt.Sprintf("SELECT lo_create('%d')", oid)); err != nil {
		return err
	}
	if err := c.attempt(ctx, fmt.Sprintf("ALTER LARGE OBJECT %d OWNER TO %s", oid, ident(owner))); err != nil {
		r.run.Warnf("the restored large objects belong to %s, who cannot give them to %q (%v)", r.user(), owner, err)
	}
	return nil
}

func fillLargeObject(ctx context.Context, c conn, oid uint32, data io.Reader, chunk []byte) error {
	for offset := 0; ; {
		n, ended := data.Read(chunk)
		if ended != nil && !errors.Is(ended, io.EOF) {
			return ended
		}
		if err := c.exec(ctx, fmt.Sprintf("SELECT lo_put('%d', %d, decode('%x', 'hex'))", oid, offset, chunk[:n])); err != nil || ended != nil {
			return err
		}
		offset += n
	}
}
