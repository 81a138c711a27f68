package postgres

import (
	"context"
	"errors"
	"fmt"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// loadRows loads the data. If that has failed before, generated columns and partitions no longer refuse a row that they once took.
func (s *steps) loadRows(ctx context.Context, data archive.Entries) error {
	if !s.failed.rows {
		// One job keeps the dump's order, which the foreign keys between an extension's tables need.
		err := s.restore(ctx, s.into.staged, data, 1, exitOnError)
		s.failed.rows = mayLoadInSteps(err)
		return err
	}
	required, err := s.c.query(ctx, listRequired)
	for _, column := range required {
		if err == nil {
			err = s.c.exec(ctx, column[0])
		}
	}
	if err != nil {
		return err
	}
	if err := s.whileChanged(ctx, listGuards, func(ctx context.Context) error { return s.loadThroughParents(ctx, data) }); err != nil {
		return err
	}
	if err := errors.Join(s.warnOfNulls(ctx), s.warnOfDefaults(ctx)); err != nil {
		return err
	}
	for _, column := range required {
		if err := s.c.exec(ctx, column[1]); codeOf(err) == notNullViolation {
			s.run.Warnf("a generated column in %q allows NULL until it has been computed again; then run %s;",
				s.into.name, s.c.readable(ctx, column[1]))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// listRequired has the statements that drop and add NOT NULL for each generated column that calls a function. A parent's reach its children.
// From version 18 on, NOT NULL is a constraint with a name.
const listRequired = `SELECT DISTINCT format('ALTER TABLE %s ALTER %s DROP NOT NULL', relation, name),
		coalesce('ALTER TABLE ' || relation || ' ADD CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(c.oid),
			format('ALTER TABLE %s ALTER %s SET NOT NULL', relation, name))
	FROM (` + listGenerated + `) generated JOIN pg_attribute ON (attrelid, quote_ident(attname)) = (relation, name)
		LEFT JOIN pg_constraint c ON (conrelid, contype, conkey[1]) = (attrelid, 'n', attnum)
	WHERE attnotnull AND attinhcount = 0`

// listRoots has each partition's schema and name, and the table at the top of its tree.
const listRoots = `WITH RECURSIVE up (leaf, oid) AS (SELECT oid, oid FROM pg_class WHERE relispartition AND relkind = 'r'
		UNION ALL SELECT leaf, inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid)
	SELECT nspname, c.relname, up.oid::regclass FROM up JOIN pg_class root ON root.oid = up.oid AND NOT root.relispartition
		JOIN pg_class c ON c.oid = leaf JOIN pg_namespace n ON n.oid = c.relnamespace`

// loadThroughParents lets the server choose each row's partition, which is another one if a collation or the key's function has changed.
func (s *steps) loadThroughParents(ctx context.Context, data archive.Entries) error {
	partitions, err := s.c.query(ctx, listRoots)
	if err != nil {
		return err
	}
	targets := map[int]string{}
	for _, partition := range partitions {
		if rows := data.Find("TABLE DATA", partition[0], partition[1]); rows != nil {
			targets[rows.ID] = partition[2]
		}
	}
	_, others := data.Split(func(e *archive.Entry) bool { return targets[e.ID] != "" })
	if err := s.restore(ctx, s.into.staged, others, 1, exitOnError); err != nil {
		return err
	}
	return s.inside(ctx, s.into.staged, func(c conn) error {
		if err := c.exec(ctx, copySetup(s.into.definition, s.notes)); err != nil {
			return err
		}
		err := copyData(ctx, c, s.from, s.dump.stream, targets)
		if isRefusal(err) {
			return fmt.Errorf("a partitioned table does not take its rows (%w); give it a DEFAULT partition, and back it up again", err)
		}
		return err
	})
}

// warnOfDefaults names the DEFAULT partitions into which a guard may have sent rows.
func (s *steps) warnOfDefaults(ctx context.Context) error {
	partitions, err := s.c.query(ctx, "SELECT DISTINCT partdefid::regclass, partrelid::regclass"+keyFunctions+" AND partdefid <> 0")
	for _, partition := range partitions {
		found, queryErr := s.c.value(ctx, "SELECT 1 FROM "+partition[0]+" LIMIT 1")
		if found != "" {
			s.run.Warnf("in %q, the partition %s has each row for which the function of its key fails; "+
				"if there are any, correct the function, delete those rows there, and insert them into %s",
				s.into.name, s.c.readable(ctx, partition[0]), s.c.readable(ctx, partition[1]))
		}
		err = errors.Join(err, queryErr)
	}
	return err
}
