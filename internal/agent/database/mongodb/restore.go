package mongodb

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

// restore is one run of Server.Restore.
type restore struct {
	*server
	mongorestore string
	from         *streams.Reader
	source       database.Manifest
	// kept is what the backup or the restore excludes. It stays as it is on the server.
	kept []string
	// table is the one collection to restore, if there is one, and as is the name that it gets.
	table, as string
}

func (s *server) Restore(ctx context.Context, from *streams.Reader, source database.Manifest) (restored []string, err error) {
	r := &restore{server: s, from: from, source: source, kept: slices.Concat(source.Excluded, s.run.Options.Exclude)}
	if r.mongorestore, err = database.FindTool("mongorestore"); err != nil {
		return nil, err
	}
	stored, err := s.run.Stored(from, archiveSuffix)
	if err != nil {
		return nil, err
	}
	names, err := r.choose(slices.Sorted(maps.Keys(stored)))
	if err != nil {
		return nil, err
	}
	var occupied, lost []string
	for _, db := range names {
		live, err := r.catalog(ctx, db)
		if err != nil {
			return nil, fmt.Errorf("%w; %s", err, rightsCure)
		}
		occupied = append(occupied, r.occupied(db, live)...)
		lost = append(lost, r.lostSearchIndexes(ctx, db, live)...)
	}
	if err := s.run.Consent(occupied, lost); err != nil {
		return nil, err
	}
	if err := r.restoreAccounts(ctx); err != nil {
		return nil, err
	}
	return database.Each(ctx, names, s.run.Workers(), func(db string) error { return r.restoreDatabase(ctx, db, stored[db]) })
}

const rightsCure = "restore as a user with the role root"

// choose returns the databases to restore.
func (r *restore) choose(stored []string) ([]string, error) {
	if r.run.Options.Table == "" {
		return slices.DeleteFunc(stored, func(db string) bool { return slices.Contains(r.kept, db) }), nil
	}
	db, table, _ := strings.Cut(r.run.Options.Table, ".") // a database has no dot in its name
	r.table, r.as = table, table
	if r.run.Options.As != "" {
		r.as = r.run.Options.As
	}
	switch {
	case table == "":
		return nil, errs.New(errs.Invalid, "the option table is %q; write it as DATABASE.COLLECTION", r.run.Options.Table)
	case !slices.Contains(stored, db):
		return nil, errs.New(errs.NoMatch, "the backup has no database %q, so nothing was changed; write the option table as DATABASE.COLLECTION", db)
	case r.as != table && (strings.ContainsAny(r.as, "$\x00") || r.as[0] == '.' || strings.Contains("."+r.as, ".system.") || isStaged(r.as) || !fits(db, r.as)):
		return nil, errs.New(errs.Invalid, "%q cannot name a collection; give the option as another name", r.as)
	}
	return []string{db}, nil
}

// takes reports whether a member of the backup is restored.
func (r *restore) takes(db, name string) bool {
	if r.table != "" {
		return name == r.table
	}
	return !excludes(r.kept, db, name)
}

// replaces reports whether the restore replaces or drops a live collection.
func (r *restore) replaces(db, name string) bool {
	if r.table != "" {
		return name == r.as
	}
	return !isStaged(name) && !excludes(r.kept, db, name)
}

func (r *restore) occupied(db string, live []object) []string {
	switch {
	case !slices.ContainsFunc(live, func(o object) bool { return r.replaces(db, o.Name) }):
		return nil
	case r.table != "":
		return []string{fmt.Sprintf("the collection %q", db+"."+r.as)}
	}
	return []string{fmt.Sprintf("the database %q", db)}
}

func (r *restore) restoreDatabase(ctx context.Context, db, stream string) error {
	st := newStage(r, db)
	live, err := st.prepare(ctx, stream)
	if err == nil {
		err = r.run.Consent(r.occupied(db, live), nil)
	}
	if err == nil {
		err = r.run.Overwriting()
	}
	if err != nil {
		st.discard(ctx)
		return err
	}
	if err := st.swap(ctx, live); err != nil {
		return fmt.Errorf("%q has loaded, but is only partly in place (%w); the rest is in its collections %s.*, and `belay retry` finishes the restore",
			db, err, st.prefix)
	}
	r.run.Logf("Restored %q.", db)
	return nil
}
