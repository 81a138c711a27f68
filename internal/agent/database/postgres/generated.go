package postgres

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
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
	// changeable means that a generated column uses something that no extension has made.
	changeable bool
}

func (t computedTable) key() string { return rowsKey(t.schema, t.name) }
func (t computedTable) sql() string { return ident(t.schema, t.name) }

const listComputed = `SELECT nspname, relname, (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute a
			WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND to_jsonb(a) ->> 'attgenerated' <> 'v'),
		relpages * current_setting('block_size')::bigint,
		CASE WHEN NOT pg_has_role(relowner, current_user, 'MEMBER') THEN pg_get_userbyid(relowner) END, changeable
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN (SELECT attrelid computed, bool_or(NOT EXISTS (SELECT FROM pg_depend e
			WHERE (e.classid, e.objid, e.deptype) = (f.refclassid, f.refobjid, 'e'))) changeable` + generatedDependencies + `
		AND refobjid >= 16384 AND refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_ts_config'::regclass, 'pg_ts_dict'::regclass)
		GROUP BY 1) uses ON computed = c.oid
	WHERE relkind = 'r'`

// generatedValues stands for all of a database's full copies in the option exclude.
const generatedValues = "pg_catalog.generated"

func readComputed(ctx context.Context, c conn) (tables []computedTable, err error) {
	rows, err := c.query(ctx, listComputed)
	for _, row := range rows {
		size, _ := strconv.ParseInt(row[3], 10, 64)
		tables = append(tables, computedTable{schema: row[0], name: row[1], columns: row[2], size: size, owner: row[4], changeable: row[5] == "t"})
	}
	return tables, err
}

// readSetup makes a session write each value exactly and always in the same way, and keeps it from running a view that has taken a table's place.
const readSetup = `SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; SET TimeZone = UTC; SET row_security = off;
	SELECT set_config(name, 'view, foreign-table', false) FROM pg_settings WHERE name = 'restrict_nonsystem_relation_kind'`

var errAltered = errors.New("another session has altered one of its tables just as the dump began")

// dumpWithCopies dumps a database, and then stores the full copies from the same snapshot.
func (b *dumping) dumpWithCopies(ctx context.Context, db string, plan *dumpPlan) (entries archive.Entries, err error) {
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
	var lacking []string
	var cause error
	for _, table := range tables {
		stored, refusal := b.storeCopy(ctx, c, fullCopyStream(db, table.key()), table, rows[table.key()])
		if refusal != nil && !isRefusal(refusal) {
			return nil, refusal
		}
		if refusal == nil {
			plan.notes.FullCopies[table.key()] = stored
		} else if table.changeable { // an extension's functions compute the same again, as built-in ones do
			lacking = append(lacking, c.readable(ctx, table.schema+"."+table.name))
			cause = cmp.Or(cause, refusal)
		}
	}
	if cause != nil {
		b.run.Missingf("%q lacks the values of the generated columns of %s (%v); %s, or have a restore compute them again with %s",
			db, errs.Some(lacking, ", "), cause, b.copyCure(cause), b.run.Options.ExcludeOption(db, generatedValues))
	}
	return entries, nil
}

func (b *dumping) copyCure(cause error) string {
	switch {
	case codeOf(cause) == readOnlyTransaction && b.replica:
		return "back up the primary, or back up as the tables' owner"
	case lacksName(cause):
		return "give the functions of their indexes a search_path, with ALTER FUNCTION"
	case codeOf(cause) != insufficientPrivilege:
		return "remove that cause"
	case b.superuser:
		return "let the tables' owner read all of their rows, with USAGE on the schema, SELECT, and BYPASSRLS if row security is forced"
	}
	return "back up as a superuser, or as the tables' owner"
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
