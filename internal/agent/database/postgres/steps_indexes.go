package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// A live table can hold rows that its index would not take again: duplicates, after an upgrade of the system has changed a collation,
// or rows for which the index's function now fails. The restore keeps the rows, and leaves out the index and what depends on it.

// createIndexes creates the indexes and other objects that follow the rows. If that has failed before, it first tries each index alone.
func (s *steps) createIndexes(ctx context.Context, entries archive.Entries) error {
	created := map[int]bool{}
	for _, index := range entries.OfKind("CONSTRAINT", "INDEX") {
		if !s.failed.indexes {
			break
		}
		err := s.restore(ctx, s.into.staged, archive.Entries{index}, 1, "--single-transaction")
		created[index.ID] = err == nil
		if err == nil {
			continue
		}
		// pg_restore does not show the error's code. Any other cause is left for create, which decides whether it fails the load.
		err = s.c.exec(ctx, "BEGIN; "+index.SQL)
		if rollbackErr := s.c.exec(ctx, "ROLLBACK"); rollbackErr != nil {
			return rollbackErr
		}
		if isCausedByRows(err) {
			s.omit(ctx, index, fmt.Sprintf("cannot be built on its rows (SQLSTATE %s)", codeOf(err)))
		}
	}
	_, rest := entries.Split(func(e *archive.Entry) bool { return created[e.ID] || s.omitted[e.ID] })
	err := s.create(ctx, rest, s.jobs)
	s.failed.indexes = s.failed.indexes || mayLoadInSteps(err)
	return err
}

// isCausedByRows reports whether the server has rejected a value, or a function has failed for one.
func isCausedByRows(err error) bool {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || !isRefusal(err) || failure.Code == insufficientPrivilege {
		return false
	}
	return failure.Where != "" || slices.Contains([]string{"22", "23", "54"}, failure.Code[:2])
}

func (s *steps) omit(ctx context.Context, entry *archive.Entry, why string) {
	s.omitted[entry.ID] = true
	statements := s.recomputeFor(ctx, entry) + strings.Join(strings.Fields(entry.SQL), " ")
	s.run.Warnf("%q lacks %s, which %s; correct the rows or the function, and run %s", s.into.name,
		s.c.readable(ctx, strings.ToLower(entry.Kind)+" "+entry.Schema+"."+entry.Name), why, s.c.readable(ctx, statements))
}

// omitDependents returns the entries that need nothing which is left out. A view needs a primary key if its GROUP BY relies on one.
func (s *steps) omitDependents(ctx context.Context, entries archive.Entries) (kept archive.Entries, err error) {
	for _, entry := range entries {
		switch {
		case !slices.ContainsFunc(entry.Needs, func(id int) bool { return s.omitted[id] }):
			kept = append(kept, entry)
		case entry.Is("COMMENT"):
			s.omitted[entry.ID] = true
		default:
			s.omit(ctx, entry, "needs something that is left out")
			if name, _ := find(tokenize(entry.SQL), "REPLACE VIEW ? . ?"); entry.Is("RULE") && name != nil {
				err = errors.Join(err, s.disableView(ctx, ident(name[0], name[1])))
			}
		}
	}
	return kept, err
}

// disableView makes each query of a view fail. Until a view gets its query, a dump defines it as one row of NULLs, which would pass for an answer.
func (s *steps) disableView(ctx context.Context, view string) error {
	statement, err := s.c.value(ctx, `SELECT format('CREATE OR REPLACE VIEW %s AS SELECT * FROM (%s) v WHERE %L::text::int = 0',
		$1::regclass, rtrim(pg_get_viewdef($1::regclass), ';'), 'this view lacks its query, as the warnings of its restore explain')`, view)
	if err != nil {
		return err
	}
	return s.c.exec(ctx, statement)
}
