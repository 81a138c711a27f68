package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

const besideCure = "restore it beside the live one with --option as=NAME"

// longestName is the most bytes that a name can have. The server would truncate a longer one, perhaps to the name of another table.
const longestName = 63

// listColumns has each column's name and type, and the rest of a definition that keeps its values.
const listColumns = `SELECT format('%I %s', attname, format_type(atttypid, atttypmod)),
		concat((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = attcollation AND collname <> 'default'),
			(SELECT format(' GENERATED ALWAYS AS (%s) STORED', pg_get_expr(adbin, adrelid)) FROM pg_attrdef
				WHERE (adrelid, adnum) = (attrelid, attnum) AND to_jsonb(a) ->> 'attgenerated' <> ''))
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

// copyRows streams the rows of the table and its partitions into a target.
func (r *restore) copyRows(ctx context.Context, c conn, t table, target string) error {
	targets := map[int]string{}
	for _, member := range t.members {
		if data := t.entries.Find("TABLE DATA", member.Schema, member.Name); data != nil {
			targets[data.ID] = target
		}
	}
	return copyData(ctx, c, r.from, r.stored[t.db], targets)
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
	definitions := make([]string, len(columns))
	for i, column := range columns {
		definitions[i] = column[0] + column[1]
	}
	return c.transaction(ctx, func() error {
		if err := r.createCopy(ctx, c, t, staged, definitions); err != nil {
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
func (r *restore) createCopy(ctx context.Context, c conn, t table, name string, columns []string) error {
	unlogged, err := c.value(ctx, "SELECT 'UNLOGGED' FROM pg_publication LIMIT 1")
	if err == nil {
		err = c.exec(ctx, "CREATE "+unlogged+" TABLE "+name+" ("+strings.Join(columns, ", ")+")")
	}
	if err == nil {
		err = r.copyRows(ctx, c, t, name)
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

// withTree defines two sets for a query. tree is the table $1 with its partitions, and kin adds its ancestors, whose foreign keys also apply to $1.
const withTree = `WITH RECURSIVE tree (oid) AS (SELECT $1::regclass::oid UNION
		SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid WHERE relispartition),
	kin (oid) AS (TABLE tree UNION SELECT inhparent FROM kin JOIN pg_inherits ON inhrelid = kin.oid JOIN pg_class c ON c.oid = inhrelid WHERE relispartition) `

// listTriggers has the statements that turn each trigger off, and on again.
const listTriggers = withTree + `SELECT format('ALTER TABLE ONLY %s DISABLE TRIGGER %I', tgrelid::regclass, tgname),
		format('ALTER TABLE ONLY %s ENABLE %s TRIGGER %I', tgrelid::regclass, CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, tgname)
	FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
	WHERE tgrelid IN (TABLE tree) AND tgenabled <> 'D' AND NOT (tgisinternal AND tgconstraint <> 0 AND pronamespace = 'pg_catalog'::regnamespace)`

// listForeignKeys has each key from or to the table, whether it comes from another table, and the query that finds a row which breaks it.
const listForeignKeys = withTree + `SELECT format('"%s" of %s', conname, conrelid::regclass), confrelid IN (TABLE kin) AND conrelid NOT IN (TABLE tree),
		CASE WHEN convalidated THEN format('SELECT EXISTS (SELECT FROM %s %s f WHERE %s AND NOT EXISTS (SELECT FROM %s %s p WHERE %s))',
			(SELECT 'ONLY' FROM pg_class WHERE oid = conrelid AND relkind = 'r'), conrelid::regclass, filled,
			(SELECT 'ONLY' FROM pg_class WHERE oid = confrelid AND relkind = 'r'), confrelid::regclass, equal) END
	FROM pg_constraint, LATERAL (SELECT string_agg(format('f.%I IS NOT NULL', f.attname), ' AND ') filled,
			string_agg(format('p.%I OPERATOR(%s.%s) f.%I', p.attname, oprnamespace::regnamespace, oprname, f.attname), ' AND ') equal
		FROM unnest(conkey, confkey, conpfeqop) k (own, other, op) JOIN pg_operator o ON o.oid = op
			JOIN pg_attribute f ON (f.attrelid, f.attnum) = (conrelid, own) JOIN pg_attribute p ON (p.attrelid, p.attnum) = (confrelid, other)) pairs
	WHERE contype = 'f' AND conparentid = 0 AND (conrelid IN (TABLE kin) OR confrelid IN (TABLE kin))`

// refillTable replaces the rows of the live table, which keeps its indexes, its grants and all that depends on it.
// It does not call Run.Overwriting, which puts a hold on the server after a failure, since its one transaction cannot end half way.
func (r *restore) refillTable(ctx context.Context, c conn, t table) error {
	r.run.Logf("Replacing the rows of the table %s in %q.", r.run.Options.Table, t.db)
	if err := r.run.Consent([]string{fmt.Sprintf("the table %q in %q", r.run.Options.Table, t.db)}, nil); err != nil {
		return err
	}
	stored, err := t.storedColumns(ctx, c)
	if err != nil {
		return err
	}
	return c.transaction(ctx, func() error {
		only, err := c.value(ctx, "SELECT 'ONLY ' FROM pg_class WHERE oid = $1::regclass AND relkind = 'r'", t.sql())
		if err == nil {
			err = c.exec(ctx, "LOCK "+only+t.sql()+" IN EXCLUSIVE MODE")
		}
		if err == nil {
			err = compareColumns(ctx, c, t, stored)
		}
		if err != nil {
			return err
		}
		triggers, err := c.query(ctx, listTriggers, t.sql())
		if err != nil {
			return err
		}
		var off, on []string
		for _, trigger := range triggers {
			off, on = append(off, trigger[0]), append(on, trigger[1])
		}
		if err := c.exec(ctx, off...); err != nil {
			return err
		}
		if err := r.replaceRows(ctx, c, t, only); err != nil {
			return err
		}
		if err := r.restoreLargeObjects(ctx, c, t, t.sql(), true); err != nil {
			return err
		}
		return c.exec(ctx, slices.Concat([]string{"SET CONSTRAINTS ALL IMMEDIATE"}, on, t.advanceSequences(), []string{"ANALYZE " + t.sql()})...)
	})
}

func compareColumns(ctx context.Context, c conn, t table, stored [][]string) error {
	live, err := c.column(ctx, listColumns, t.sql())
	var gone []string
	for _, column := range stored {
		if i := slices.Index(live, column[0]); i >= 0 {
			live = slices.Delete(live, i, i+1)
		} else {
			gone = append(gone, column[0])
		}
	}
	if err == nil && len(gone)+len(live) > 0 {
		return fmt.Errorf("the table's columns have changed since the backup (%s); %s", protocol.Some(append(gone, live...), ", "), besideCure)
	}
	return err
}

func (r *restore) replaceRows(ctx context.Context, c conn, t table, only string) error {
	keys, err := c.query(ctx, listForeignKeys, t.sql())
	if err != nil {
		return err
	}
	// TRUNCATE refuses a table that another refers to, and DELETE would cascade.
	// So the server is told not to enforce foreign keys, and they are checked below.
	referred := slices.ContainsFunc(keys, func(key []string) bool { return key[1] == "t" })
	if !referred {
		err = c.exec(ctx, "TRUNCATE "+only+t.sql())
	} else if err = c.exec(ctx, "SET LOCAL session_replication_role = replica"); err != nil {
		return fmt.Errorf("other tables refer to the table, and %s may not set session_replication_role (%w); restore as a superuser, or %s",
			r.user(), err, besideCure)
	} else {
		err = c.exec(ctx, "DELETE FROM "+only+t.sql())
	}
	if err == nil {
		err = r.copyRows(ctx, c, t, t.sql())
	}
	if codeOf(err) == insufficientPrivilege {
		return fmt.Errorf("%s may not replace the table's rows (%w); restore as a superuser, or %s", r.user(), err, besideCure)
	}
	if isRefusal(err) {
		return fmt.Errorf("the live table does not take the backup's rows (%w); %s", err, besideCure)
	}
	for _, key := range keys {
		if err != nil || !referred || key[2] == "" {
			continue
		}
		var broken string
		if broken, err = c.value(ctx, key[2]); broken == "t" {
			return fmt.Errorf("the backup's rows would break the foreign key %s; %s", key[0], besideCure)
		}
	}
	return err
}

// advanceSequences moves the table's sequences past the stored rows. It never moves one back, since other data may hold the numbers in between.
func (t table) advanceSequences() (statements []string) {
	own, _ := t.belongings()
	for _, entry := range own.OfKind("SEQUENCE SET") {
		if values, _ := find(tokenize(entry.SQL), "setval ( ? , ? , true )"); values != nil {
			statements = append(statements, fmt.Sprintf(`SELECT setval(seqrelid, %[2]s) FROM pg_sequence WHERE seqrelid = to_regclass(%[1]s)
				AND coalesce(sign(seqincrement::numeric) * (%[2]s::numeric - pg_sequence_last_value(seqrelid)) > 0, true)`,
				literal(values[0]), literal(values[1])))
		}
	}
	return statements
}
