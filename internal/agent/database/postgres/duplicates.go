package postgres

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database/postgres/archive"
)

// A live table can hold rows that its unique index forbids, such as after an upgrade of the system has changed a collation.
// No such index can be built again, so the restore keeps the rows and leaves the index out.

var brokenKey = regexp.MustCompile(`^could not create (unique index|exclusion constraint) `)

func breaksKey(err error) bool {
	failure, ok := errors.AsType[*clientError](err)
	return ok && slices.ContainsFunc(failure.errors, brokenKey.MatchString)
}

// createIndexes creates the indexes and other objects that follow the rows. If s.duplicates is set, it first tries each unique index alone.
func (s *steps) createIndexes(ctx context.Context, entries archive.Entries) error {
	unique, rest := entries.Split(func(e *archive.Entry) bool {
		return s.duplicates && (e.Is("CONSTRAINT") || e.Is("INDEX") && strings.HasPrefix(e.SQL, "CREATE UNIQUE "))
	})
	for _, index := range unique {
		if err := s.restore(ctx, s.into.staged, archive.Entries{index}, 1, "--single-transaction"); breaksKey(err) {
			s.omit(ctx, index, "does not hold for its rows")
		} else if err != nil {
			rest = append(archive.Entries{index}, rest...) // create decides whether that fails the load
		}
	}
	return s.create(ctx, rest, s.jobs)
}

func (s *steps) omit(ctx context.Context, entry *archive.Entry, why string) {
	s.omitted[entry.ID] = true
	s.run.Warnf("%q lacks %s, which %s; remove the duplicate rows, and run %s", s.into.name,
		s.c.readable(ctx, strings.ToLower(entry.Kind)+" "+entry.Schema+"."+entry.Name), why, s.c.readable(ctx, strings.Join(strings.Fields(entry.SQL), " ")))
}

// describesOmitted reports whether an entry only adds to an index or a key that is left out.
func (s *steps) describesOmitted(e *archive.Entry) bool {
	return e.Is("COMMENT", "INDEX ATTACH") && slices.ContainsFunc(e.Needs, func(id int) bool { return s.omitted[id] })
}
