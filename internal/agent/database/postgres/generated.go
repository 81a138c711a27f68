package postgres

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// A dump lacks the values of generated columns, and a load computes them again. That gives other values if a function has changed since the rows
// were written. So a backup also stores a full copy of each table whose generated columns use more than what is built into the server.

// fullCopy describes the stream that has a table's rows with the values of their generated columns, in the text format of COPY.
type fullCopy struct {
	// Columns lists the columns as SQL, escaped as names are.
	Columns string `json:"columns"`
	// Sum is the rowSum of the stream.
	Sum uint64 `json:"sum,string"`
}

func fullCopyStream(db, key string) string {
	return "generated/" + database.Escape(db) + "/" + key + ".copy"
}

// computedTable is a table that needs a full copy.
type computedTable struct {
	schema, name, columns string
	size                  int64
	// owner is empty if the table's owner has all the rights of the backup's user.
	owner string
}

func (t computedTable) key() string { return rowsKey(t.schema, t.name) }
func (t computedTable) sql() string { return ident(t.schema, t.name) }

const listComputed = `SELECT nspname, relname, (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute a
			WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND to_jsonb(a) ->> 'attgenerated' <> 'v'),
		relpages * current_setting('block_size')::bigint,
		CASE WHEN NOT pg_has_role(relowner, current_user, 'MEMBER') THEN pg_get_userbyid(relowner) END
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE relkind = 'r' AND c.oid IN (SELECT attrelid` + generatedDependencies + `
		AND refobjid >= 16384 AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_ts_config'::regclass, 'pg_ts_dict'::regclass))`

func readComputed(ctx context.Context, c conn) (tables []computedTable, err error) {
	rows, err := c.query(ctx, listComputed)
	for _, row := range rows {
		size, _ := strconv.ParseInt(row[3], 10, 64)
		tables = append(tables, computedTable{schema: row[0], name: row[1], columns: row[2], size: size, owner: row[4]})
	}
	return tables, err
}

// readSetup makes a session write each value exactly and always in the same way, and keeps it from running a view that has taken a table's place.
const readSetup = `SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; SET TimeZone = UTC; SET row_security = off;
	SELECT set_config(name, 'view, foreign-table', false) FROM pg_settings WHERE name = 'restrict_nonsystem_relation_kind'`

var errAltered = errors.New("another session has altered one of its tables just as the dump began")

// dumpWithCopies dumps a database, and then stores the full copies from the same snapshot.
func (b *backup) dumpWithCopies(ctx context.Context, db string, plan *dumpPlan) (entries archive.Entries, err error) {
	c, err := b.open(ctx, db)
	if err != nil {
		return nil, err
	}
	defer c.close() // which rolls the transaction back
	if err := c.exec(ctx, readSetup, "BEGIN ISOLATION LEVEL REPEATABLE READ"); err != nil {
		return nil, err
	}
	tables, err := readComputed(ctx, c)
	if err != nil {
		return nil, err
	}
	snapshot, err := c.value(ctx, "SELECT pg_export_snapshot()")
	if err != nil {
		return nil, err
	}
	plan.args = append(plan.args, "--snapshot="+snapshot)
	entries, err = b.storeDump(ctx, db, plan, func(contents archive.Entries) (err error) {
		tables, err = lockDumped(ctx, c, tables, contents)
		return err
	})
	if err != nil {
		return nil, err
	}
	plan.notes.FullCopies = map[string]fullCopy{}
	rows := rowsOf(entries)
	for _, table := range tables {
		stored, refusal := b.storeCopy(ctx, c, fullCopyStream(db, table.key()), table, rows[table.key()])
		if refusal != nil && !isRefusal(refusal) {
			return nil, refusal
		}
		if err := c.exec(ctx, "ROLLBACK TO copying; RELEASE copying"); err != nil {
			return nil, err
		}
		if refusal == nil {
			plan.notes.FullCopies[table.key()] = stored
			continue
		}
		b.run.Warnf("the values of the generated columns of %s in %q are not stored (%v), so a restore computes them again; "+
			"remove that cause, or back up as the table's owner", c.readable(ctx, table.schema+"."+table.name), db, refusal)
	}
	return entries, nil
}

// lockDumped locks the tables whose rows a dump has, and returns them. It runs once pg_dump has its own locks, and does not wait:
// a session that waits to alter a table would otherwise stand between the two, and none of the three could go on.
func lockDumped(ctx context.Context, c conn, tables []computedTable, contents archive.Entries) (dumped []computedTable, err error) {
	rows := rowsOf(contents)
	for _, table := range tables {
		if _, hasRows := rows[table.key()]; !hasRows {
			continue
		}
		if err := c.exec(ctx, "LOCK ONLY "+table.sql()+" IN ACCESS SHARE MODE NOWAIT"); err != nil {
			return nil, fmt.Errorf("%w: %w", errAltered, err)
		}
		dumped = append(dumped, table)
	}
	return dumped, nil
}

// source returns the statements that prepare the reading of a table, and what to select from. Only a query shows generated columns,
// and planning one can run the code of the table's indexes. So another user's table is read by a function that has only that user's rights.
func (t computedTable) source() (prepare, from string) {
	if t.owner == "" {
		return "", "ONLY " + t.sql()
	}
	prepare = "CREATE FUNCTION pg_temp.belay_rows() RETURNS SETOF " + t.sql() + " LANGUAGE sql STABLE SECURITY DEFINER AS " +
		literal("TABLE ONLY "+t.sql()) + "; ALTER FUNCTION pg_temp.belay_rows() OWNER TO " + ident(t.owner) + ";"
	// In a FROM clause, the function would first write all rows to a temporary file.
	return prepare, "(SELECT (whole).* FROM (SELECT pg_temp.belay_rows() whole OFFSET 0) wrapped) unwrapped"
}

// storeCopy stores a table, which has to have as many rows as in the dump. It leaves the session in the savepoint "copying".
func (b *backup) storeCopy(ctx context.Context, c conn, stream string, table computedTable, rows int64) (fullCopy, error) {
	prepare, from := table.source()
	if err := c.exec(ctx, "SAVEPOINT copying", prepare+"SET TRANSACTION READ ONLY"); err != nil {
		return fullCopy{}, err
	}
	sum := newRowSum()
	err := b.to.Put(ctx, stream, table.size, func(ctx context.Context, out io.Writer) error {
		buffered := bufio.NewWriterSize(io.MultiWriter(out, sum), pipeBuffer)
		done, err := c.CopyTo(ctx, buffered, copyOut(table.columns, from))
		if err == nil && done.RowsAffected() != rows {
			return errAltered
		}
		return cmp.Or(err, buffered.Flush())
	})
	return fullCopy{Columns: database.Escape(table.columns), Sum: sum.total}, err
}

func copyOut(columns, from string) string {
	return "COPY (SELECT " + columns + " FROM " + from + ") TO STDOUT"
}

// rowSum is a checksum of lines that does not depend on their order.
type rowSum struct {
	total uint64
	line  *xxhash.Digest
}

func newRowSum() *rowSum { return &rowSum{line: xxhash.New()} }

func (s *rowSum) Write(data []byte) (int, error) {
	for line := range bytes.Lines(data) {
		_, _ = s.line.Write(line) // a hash does not fail
		if line[len(line)-1] == '\n' {
			s.total += s.line.Sum64()
			s.line.Reset()
		}
	}
	return len(data), nil
}
