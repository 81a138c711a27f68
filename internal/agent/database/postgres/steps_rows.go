package postgres

import (
	"context"
	"errors"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// loadRows loads the data. If that has failed before, generated columns and partitions no longer refuse a row that they once took.
func (s *steps) loadRows(ctx context.Context, data archive.Entries) error {
	if !s.failed.rows {
		err := s.loadData(ctx, data, map[*archive.Entry]string{})
		s.failed.rows = mayLoadInSteps(err) || isRefusal(err)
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
	if err := s.addStrayPartitions(ctx); err != nil {
		return err
	}
	if err := s.c.whileChanged(ctx, func() error { return s.loadThroughParents(ctx, data) }, listGuards); err != nil {
		return err
	}
	if err := errors.Join(s.detachStrays(ctx), s.warnOfNulls(ctx), s.warnOfMoves(ctx)); err != nil {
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

// loadData loads the entries in targets into the tables named there, and the others into their own.
// For a superuser, it takes the values of generated columns from the full copies.
func (s *steps) loadData(ctx context.Context, data archive.Entries, targets map[*archive.Entry]string) error {
	s.exact = s.superuser
	for _, rows := range data.OfKind("TABLE DATA") {
		if s.exact && s.rows.hasCopy(rows) && targets[rows] == "" {
			targets[rows] = ident(rows.Schema, rows.Name)
		}
	}
	_, others := data.Split(func(e *archive.Entry) bool { return targets[e] != "" })
	// One job keeps the dump's order, which the foreign keys between an extension's tables need.
	if err := s.restore(ctx, s.into.staged, others, 1, exitOnError); err != nil {
		return err
	}
	return s.withRows(ctx, func(c conn) error {
		return c.transaction(ctx, func() error { return s.rows.load(ctx, c, targets, s.exact) })
	})
}

// listRequired has the statements that drop and add NOT NULL for each generated column that calls a function. A parent's reach its children.
// From version 18 on, NOT NULL is a constraint with a name.
const listRequired = `SELECT DISTINCT format('ALTER TABLE %s ALTER %s DROP NOT NULL', relation, name),
		coalesce('ALTER TABLE ' || relation || ' ADD CONSTRAINT ' || quote_ident(conname) || ' ' || pg_get_constraintdef(c.oid),
			format('ALTER TABLE %s ALTER %s SET NOT NULL', relation, name))
	FROM (` + listGenerated + `) generated JOIN pg_attribute ON (attrelid, quote_ident(attname)) = (relation, name)
		LEFT JOIN pg_constraint c ON (conrelid, contype, conkey[1]) = (attrelid, 'n', attnum)
	WHERE attnotnull AND attinhcount = 0`
