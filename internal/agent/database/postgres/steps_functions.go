package postgres

import (
	"context"
	"errors"
	"slices"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// A function can be changed after an index or a table has come to use it. These steps change functions for the time of the load.

// ownFunctions is the end of a query for the functions that a load may change, as p.
const ownFunctions = ` FROM pg_proc p JOIN pg_language l ON l.oid = prolang
	WHERE p.oid >= 16384 AND prokind = 'f' AND lanname NOT IN ('c', 'internal') AND pg_has_role(proowner, 'USAGE') `

// pinSearchPaths gives each function a search_path, since pg_restore runs with none, as does the server's own maintenance from version 17 on.
func (s *steps) pinSearchPaths(ctx context.Context) error {
	functions, err := s.c.query(ctx, "SELECT p.oid::regprocedure, pronamespace::regnamespace"+ownFunctions+
		`AND NOT EXISTS (SELECT FROM unnest(proconfig) setting WHERE setting LIKE 'search\_path=%')`)
	var pin []string
	for _, row := range functions {
		path := row[1] + ", public"
		if own := s.into.definition.searchPath(); own != "" {
			path = own + ", " + path
		}
		pin = append(pin, "ALTER FUNCTION "+row[0]+" SET search_path = "+path)
		s.unpin = append(s.unpin, "ALTER FUNCTION "+row[0]+" RESET search_path")
	}
	if err != nil {
		return err
	}
	return s.c.exec(ctx, pin...)
}

// asImmutable returns a step that runs with every function declared IMMUTABLE, as creating an index or a generated column requires.
func (s *steps) asImmutable(step func(context.Context) error) func(context.Context) error {
	const list = `SELECT format('ALTER FUNCTION %s IMMUTABLE', p.oid::regprocedure),
		format('ALTER FUNCTION %s %s', p.oid::regprocedure, CASE provolatile WHEN 's' THEN 'STABLE' ELSE 'VOLATILE' END)` +
		ownFunctions + "AND provolatile <> 'i'"
	return func(ctx context.Context) error {
		return s.c.whileChanged(ctx, func() error { return step(ctx) }, list)
	}
}

// listGuards has the statements that make each function of a generated column or a partition key return NULL where it would fail,
// and those that undo this. The table refers to the function's oid, so the function itself becomes the guard,
// and calls a copy that has taken its name.
const listGuards = `SELECT format('ALTER FUNCTION %s RENAME TO %I; %s; CREATE OR REPLACE FUNCTION %s.%2$I(%5$s) RETURNS %s IMMUTABLE LANGUAGE plpgsql AS %L',
			p.oid::regprocedure, 'belay_guard_' || p.oid, pg_get_functiondef(p.oid),
			pronamespace::regnamespace, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid),
			format('BEGIN RETURN %s.%I(%s); EXCEPTION WHEN OTHERS THEN
				IF left(SQLSTATE, 2) IN (''53'', ''57'', ''58'', ''XX'') THEN RAISE; END IF; RETURN NULL; END',
				pronamespace::regnamespace, proname, (SELECT string_agg('$' || n, ', ') FROM generate_series(1, pronargs) n))),
		format('DROP FUNCTION %s; ALTER FUNCTION %s.%I RENAME TO %I; %s',
			p.oid::regprocedure, pronamespace::regnamespace, 'belay_guard_' || p.oid, proname, pg_get_functiondef(p.oid))` +
	ownFunctions + "AND provariadic = 0 AND p.oid IN (SELECT function FROM (" + listGenerated + ") generated UNION SELECT refobjid" + keyFunctions + ")"

// keyFunctions is the end of a query for each partitioned table with each function that its key calls.
const keyFunctions = ` FROM pg_partitioned_table JOIN pg_depend ON (classid, objid, objsubid) = ('pg_class'::regclass, partrelid, 0)
	WHERE refclassid = 'pg_proc'::regclass`

// listGenerated has each stored generated column with each function that it calls, and one column that it is computed from.
const listGenerated = `SELECT attrelid::regclass relation, quote_ident(attname) name, refobjid function,
		(SELECT quote_ident(i.attname) FROM pg_depend u JOIN pg_attribute i ON (i.attrelid, i.attnum) = (u.refobjid, u.refobjsubid)
			WHERE (u.classid, u.objid, u.objsubid) = (f.classid, f.objid, f.objsubid) AND i.attrelid = a.attrelid AND i.attnum <> a.attnum
			ORDER BY i.attidentity, i.attnum LIMIT 1) input` + generatedDependencies + " AND refclassid = 'pg_proc'::regclass"

// generatedDependencies is the end of a query for each stored generated column, as a, with each of its dependencies, as f.
// Which object has those dependencies varies with the version.
const generatedDependencies = ` FROM pg_attribute a JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum) JOIN pg_depend f
		ON (classid, objid, objsubid) IN (('pg_attrdef'::regclass, d.oid, 0), ('pg_class'::regclass, attrelid, attnum))
	WHERE to_jsonb(a) ->> 'attgenerated' = 's'`

// warnOfNulls names the generated columns in which a guard may have left NULL.
func (s *steps) warnOfNulls(ctx context.Context) error {
	columns, err := s.c.query(ctx, `SELECT DISTINCT relation, name, coalesce(input, name), nspname, relname FROM (`+listGenerated+`) generated
		JOIN pg_class c ON c.oid = relation JOIN pg_namespace n ON n.oid = relnamespace`)
	for _, column := range columns {
		table, name, input := column[0], column[1], column[2]
		if s.exact && s.rows.hasCopy(&archive.Entry{Schema: column[3], Name: column[4]}) {
			continue
		}
		found, queryErr := s.c.value(ctx, "SELECT 1 FROM ONLY "+table+" WHERE "+name+" IS NULL LIMIT 1")
		if found != "" {
			s.run.Warnf("in %q, the generated column %s is NULL in each row for which its function fails; "+
				"correct the function, and run %s", s.into.name, s.c.readable(ctx, name), s.c.readable(ctx, recompute(table, input)))
		}
		err = errors.Join(err, queryErr)
	}
	return err
}

// recompute returns the statement that computes a generated column again, which the server does only if one of its inputs is written.
func recompute(table, input string) string {
	return "UPDATE " + table + " SET " + input + " = " + input + ";"
}

// recomputeFor returns the statements that compute the generated columns of an index's table again.
func (s *steps) recomputeFor(ctx context.Context, index *archive.Entry) (statements string) {
	tables, _ := s.entries.Split(func(e *archive.Entry) bool { return e.Is("TABLE") && slices.Contains(index.Needs, e.ID) })
	for _, table := range tables {
		// Without an answer, the advice is only shorter.
		rows, _ := s.c.query(ctx, "SELECT DISTINCT relation, coalesce(input, name) FROM ("+listGenerated+") generated WHERE relation = $1::regclass",
			ident(table.Schema, table.Name))
		for _, row := range rows {
			statements += recompute(row[0], row[1]) + " "
		}
	}
	return statements
}
