package postgres

import (
	"context"
	"fmt"
	"slices"

	"belay.dev/belay/internal/base/errs"
)

const besideCure = "restore it beside the live one with --option as=NAME"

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
	return r.refill(ctx, c, t, true)
}

// refill replaces the rows and, with replaceObjects, the large objects that they refer to.
func (r *restore) refill(ctx context.Context, c conn, t table, replaceObjects bool) error {
	stored, err := t.storedColumns(ctx, c)
	if err != nil {
		return err
	}
	exact, err := r.mayWriteGenerated(ctx, c, t)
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
		if err := r.replaceRows(ctx, c, t, only, exact); err != nil {
			return err
		}
		if !exact {
			if err := r.checkComputed(ctx, c, t); err != nil {
				return err
			}
		}
		if err := r.restoreLargeObjects(ctx, c, t, t.sql(), replaceObjects); err != nil {
			return err
		}
		return c.exec(ctx, slices.Concat([]string{"SET CONSTRAINTS ALL IMMEDIATE"}, on, t.advanceSequences(), []string{"ANALYZE " + t.sql()})...)
	})
}

// mayWriteGenerated reports whether the live table can take the stored values of its generated columns.
// A published one cannot, since a subscriber would be sent those columns, and would stop at them.
func (r *restore) mayWriteGenerated(ctx context.Context, c conn, t table) (bool, error) {
	published, err := c.value(ctx, withTree+`SELECT EXISTS (SELECT FROM pg_publication_tables
		WHERE format('%I.%I', schemaname, tablename) IN (SELECT oid::regclass::text FROM kin))`, t.sql())
	return r.superuser && published == "f", err
}

// checkComputed asks for consent if the server has computed other values for the generated columns than the source had.
func (r *restore) checkComputed(ctx context.Context, c conn, t table) error {
	rows := r.storedRowsOf(t.db)
	differing, err := rows.differing(ctx, c, t.members)
	if err != nil {
		return err
	}
	return r.run.Consent(nil, rows.describeDiffering(ctx, c, differing))
}

// compareColumns fails unless the live columns have the backup's names and types, and are generated in the same way.
func compareColumns(ctx context.Context, c conn, t table, stored [][]string) error {
	columns, err := c.query(ctx, listColumns, t.sql())
	var live, gone []string
	for _, column := range columns {
		live = append(live, column[0]+column[2])
	}
	for _, column := range stored {
		if i := slices.Index(live, column[0]+column[2]); i >= 0 {
			live = slices.Delete(live, i, i+1)
		} else {
			gone = append(gone, column[0]+column[2])
		}
	}
	if err == nil && len(gone)+len(live) > 0 {
		return fmt.Errorf("the table's columns have changed since the backup (%s); %s", errs.Some(append(gone, live...), ", "), besideCure)
	}
	return err
}

func (r *restore) replaceRows(ctx context.Context, c conn, t table, only string, exact bool) error {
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
		err = r.copyRows(ctx, c, t, t.sql(), exact)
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
