package postgres

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

// largeDump is the size from which a database is loaded alone, with several jobs. Smaller ones are loaded side by side.
const largeDump = 16 << 20

// restore is one run of Server.Restore.
type restore struct {
	*server
	from *streams.Reader
	// stored has the stream of each database to restore.
	stored map[string]string
	notes  map[string]notes
	// stakes records, by database, what the user was asked to consent to.
	stakes map[string]stakes
}

func (s *server) Restore(ctx context.Context, from *streams.Reader, source database.Manifest) (restored []string, err error) {
	s.source = source
	r := &restore{server: s, from: from, stakes: map[string]stakes{}}
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	if s.run.Options.Table != "" {
		return r.restoreTable(ctx)
	}
	if err := r.checkRights(ctx); err != nil {
		return nil, err
	}
	if err := r.askConsent(ctx); err != nil {
		return nil, err
	}
	if err := r.restoreRoles(ctx); err != nil {
		return nil, err
	}
	return r.replaceAll(ctx)
}

func (r *restore) names() []string { return slices.Sorted(maps.Keys(r.stored)) }

func (r *restore) notesOf(db string) notes { return r.notes[database.Escape(db)] }

func (r *restore) isLarge(db string) bool {
	size, _ := r.from.Size(r.stored[db])
	return size >= largeDump
}

func (r *restore) prepare(ctx context.Context) (err error) {
	if r.programs, err = findPrograms(ctx, "pg_restore", r.major); err != nil {
		return err
	}
	if r.stored, err = r.run.Stored(r.from, dumpSuffix); err != nil {
		return err
	}
	if len(r.stored) == 0 {
		return errs.New(errs.NoMatch, "the backup has no PostgreSQL database; restore it with the Blueprint that made it")
	}
	for _, excluded := range r.run.Options.Exclude {
		isPart := r.stored[excluded] == "" && slices.ContainsFunc(r.names(), func(db string) bool { return strings.HasPrefix(excluded, db+".") })
		if isPart && !slices.Contains(r.source.Excluded, excluded) {
			return errs.New(errs.Invalid, "a restore can exclude only whole databases, and %q is part of one; "+
				"restore single tables with --option table=SCHEMA.NAME", excluded)
		}
	}
	maps.DeleteFunc(r.stored, func(db, _ string) bool { return r.run.Options.Excludes(db) })
	if len(r.stored) == 0 {
		return errs.New(errs.NoMatch, "the option exclude leaves no database to restore")
	}
	return database.ReadJSON(ctx, r.from, notesStream, &r.notes)
}

// checkRights refuses the whole restore if the user may not replace one database. It passes over one that is empty
// in the backup and on the server, as the database postgres is where a provider owns it.
func (r *restore) checkRights(ctx context.Context) error {
	forbidden, err := r.column(ctx, listForbidden)
	if err != nil {
		return err
	}
	for _, db := range r.names() {
		if !slices.Contains(forbidden, db) && !slices.Contains(forbidden, "") {
			continue
		}
		if slices.Contains(forbidden, "") || !r.emptyOnBothSides(ctx, db) {
			return fmt.Errorf("%s may not replace %q, so nothing was changed; use a superuser, or its owner with CREATEDB, or leave it out with %s",
				r.user(), db, r.run.Options.ExcludeOption(db))
		}
		r.run.Logf("Leaving %q as it is: it is empty here and in the backup, and %s may not replace it.", db, r.user())
		delete(r.stored, db)
	}
	return nil
}

func (r *restore) emptyOnBothSides(ctx context.Context, db string) bool {
	entries, err := r.readEntries(ctx, db)
	if err != nil || len(entries.Contents().OfKind("SCHEMA", "ACL", "COMMENT")) < len(entries.Contents()) {
		return false
	}
	var answer string
	err = r.inside(ctx, db, func(c conn) (err error) {
		answer, err = c.value(ctx, holdsData)
		return err
	})
	return err == nil && answer == "f"
}

func (r *restore) askConsent(ctx context.Context) error {
	if r.run.Action == database.Drill {
		return nil
	}
	var mu sync.Mutex
	_, err := database.Each(ctx, r.names(), r.run.Workers(), func(db string) error {
		return r.outside(ctx, func(c conn) error {
			found, err := r.stakesOf(ctx, c, db, stakes{})
			mu.Lock()
			defer mu.Unlock()
			r.stakes[db] = found
			return err
		})
	})
	if err != nil {
		return err
	}
	var all stakes
	for _, db := range r.names() {
		all.occupied, all.lost = append(all.occupied, r.stakes[db].occupied...), append(all.lost, r.stakes[db].lost...)
	}
	return r.run.Consent(all.occupied, all.lost)
}

// replaceAll replaces each database. The entrance database comes last, when no other work has sessions in it.
func (r *restore) replaceAll(ctx context.Context) ([]string, error) {
	var small, alone []string
	entrance := r.entrance
	for _, db := range r.names() {
		switch {
		case db == entrance:
		case r.isLarge(db):
			alone = append(alone, db)
		default:
			small = append(small, db)
		}
	}
	if r.stored[entrance] != "" {
		alone = append(alone, entrance)
	}
	restored, first := database.Each(ctx, small, r.run.Workers(), func(db string) error { return r.replace(ctx, db) })
	more, second := database.Each(ctx, alone, 1, func(db string) error {
		if db == entrance {
			if err := r.enter(ctx, db, restored...); err != nil {
				return fmt.Errorf("cannot replace %q from inside it (%w); let %s connect to postgres and template1", db, err, r.user())
			}
		}
		return r.replace(ctx, db)
	})
	restored = slices.Sorted(slices.Values(append(restored, more...)))
	err := errors.Join(first, second)
	if err == nil {
		return restored, nil
	}
	message := strings.ReplaceAll(err.Error(), "\n", ". ")
	if len(restored) > 0 && r.run.Action == database.Restore {
		message += ". These are restored: " + errs.Some(quoteAll(restored), ", ")
	}
	return restored, errs.New(errs.From(err).Reason, "%s", message)
}
