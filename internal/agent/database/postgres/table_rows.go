package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
)

// longestName is the most bytes that a name can have. The server would truncate a longer one, perhaps to the name of another table.
const longestName = 63

// listColumns has each column's name and type, its collation, how it is generated, and whether it is computed only when it is read.
const listColumns = `SELECT format('%I %s', attname, format_type(atttypid, atttypmod)),
		(SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation AND collname <> 'default'),
		(SELECT format(' GENERATED ALWAYS AS (%s) STORED', pg_get_expr(adbin, adrelid)) FROM pg_attrdef
			WHERE (adrelid, adnum) = (attrelid, attnum) AND to_jsonb(a) ->> 'attgenerated' <> ''),
		to_jsonb(a) ->> 'attgenerated' = 'v'
	FROM pg_attribute a WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`

// storedColumns returns the columns that the table has in the backup. To parse the dump's CREATE TABLE, the server runs it for a temporary table.
func (t table) storedColumns(ctx context.Context, c conn) ([][]string, error) {
	tokens := tokenize(t.SQL)
	_, name := find(tokens, "TABLE ? . ?")
	_, end := find(name, ";")
	if end == nil {
		return nil, errors.New("the dump's definition of the table is not in a form that this version of Belay knows")
	}
	defer func() { _ = c.exec(ctx, "ROLLBACK") }() // if that fails, so does the next statement
	if err := c.exec(ctx, "BEGIN", "CREATE TEMPORARY TABLE belay_columns"+t.SQL[name[3].end:end[0].start]); err != nil {
		return nil, fmt.Errorf("cannot create the table's columns (%w); the database needs their types and functions, and the user the right TEMPORARY", err)
	}
	return c.query(ctx, listColumns, "pg_temp.belay_columns")
}

// rowEntries returns the data entries of the table and its partitions.
func (t table) rowEntries() (data archive.Entries) {
	for _, member := range t.members {
		if rows := t.entries.Find("TABLE DATA", member.Schema, member.Name); rows != nil {
			data = append(data, rows)
		}
	}
	return data
}

// copyRows streams the rows of the table and its partitions into a target. With exact, it takes their full copies.
func (r *restore) copyRows(ctx context.Context, c conn, t table, target string, exact bool) error {
	targets := map[*archive.Entry]string{}
	for _, data := range t.rowEntries() {
		targets[data] = target
	}
	return r.storedRowsOf(t.db).load(ctx, c, targets, exact)
}

// copyTable makes a plain table with the columns, the rows and the owner of the stored one.
func (r *restore) copyTable(ctx context.Context, c conn, t table, as string) error {
	if as == t.Name || len(as) > longestName || strings.Contains(as, ".") {
		return errs.New(errs.Invalid, "the option as has to be a new name in the table's own schema, with no dot and up to %d bytes", longestName)
	}
	r.run.Logf("Loading the table %s of %q as %s.", r.run.Options.Table, t.db, r.run.Options.As)
	target, staged := ident(t.Schema, as), ident(t.Schema, replacementOf(as).staged)
	consent := func() (exists bool, err error) {
		answer, err := c.value(ctx, "SELECT to_regclass($1) IS NOT NULL", target)
		if answer == "t" {
			err = r.run.Consent([]string{fmt.Sprintf("the table %q in %q", r.run.Options.As, t.db)}, nil)
		}
		return answer == "t", err
	}
	if _, err := consent(); err != nil {
		return err
	}
	columns, err := t.storedColumns(ctx, c)
	if err != nil {
		return err
	}
	return c.transaction(ctx, func() error {
		if err := r.createCopy(ctx, c, t, staged, columns); err != nil {
			return err
		}
		if err := c.attempt(ctx, "ALTER TABLE "+staged+" OWNER TO "+ident(t.Owner)); err != nil {
			r.run.Warnf("the table %q belongs to %s, who cannot give it to %q (%v)", r.run.Options.As, r.user(), t.Owner, err)
		}
		exists, err := consent()
		if exists && err == nil {
			err = c.exec(ctx, "DROP TABLE "+target)
		}
		if err != nil {
			return err
		}
		if err := c.exec(ctx, "ALTER TABLE "+staged+" RENAME TO "+ident(as), "ANALYZE "+target); err != nil {
			return err
		}
		return r.warnIfPublished(ctx, c, t.Schema, as,
			"no row of it was sent, but a subscriber stops if anyone writes to it; only read it, and drop it afterwards")
	})
}

// createCopy creates and fills the copy. If the database has a publication, which might include the copy, the copy is unlogged while it is filled,
// since a subscriber stops at the first row of a table that it lacks.
func (r *restore) createCopy(ctx context.Context, c conn, t table, name string, stored [][]string) error {
	// With full copies of all rows, the generated columns become plain ones, which any user can fill.
	_, withoutCopy := t.rowEntries().Split(r.storedRowsOf(t.db).hasCopy)
	exact := len(withoutCopy) == 0
	var columns []string
	for _, column := range stored {
		definition := column[0] + column[1]
		if virtual := column[3] == "t"; virtual || !exact {
			definition += column[2]
		}
		columns = append(columns, definition)
	}
	unlogged, err := c.value(ctx, "SELECT 'UNLOGGED' FROM pg_publication LIMIT 1")
	if err == nil {
		err = c.exec(ctx, "CREATE "+unlogged+" TABLE "+name+" ("+strings.Join(columns, ", ")+")")
	}
	if err == nil {
		err = r.copyRows(ctx, c, t, name, exact)
	}
	if err == nil {
		err = c.exec(ctx, "ALTER TABLE "+name+" SET LOGGED")
	}
	if err != nil {
		return err
	}
	return r.restoreLargeObjects(ctx, c, t, name, false)
}

func (r *restore) warnIfPublished(ctx context.Context, c conn, schema, name, consequence string) error {
	publications, err := c.column(ctx, "SELECT pubname FROM pg_publication_tables WHERE (schemaname, tablename) = ($1::name, $2::name)", schema, name)
	if len(publications) > 0 {
		r.run.Warnf("the new table is part of the publication %q: %s", c.readable(ctx, publications[0]), consequence)
	}
	return err
}
