package postgres

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
)

// steps loads a dump whose objects existed on a server but cannot be created afresh in the usual order. The causes are:
//   - Functions that name objects without their schema, and are called by an index, a constraint or a materialized view.
//   - Functions that have been changed since an index, a generated column or a partition key came to use them.
//   - Rows that break a CHECK, a foreign key or a unique index.
//   - Objects whose owners may no longer create them, or get that right only from the dump's last statements.
//   - Objects that depend on a table which the backup left out.
//
// It relaxes the staged database for the load, and puts each thing back afterwards.
type steps struct {
	*loader
	// c is a session in the staged database.
	c conn
	// These statements undo what has been relaxed.
	unpin, revoke []string
	checks        []check
	failed        failedSteps
	// strays are the partitions that the load has added for rows that no other takes.
	strays []strayPartition
	// omitted has the IDs of the entries that are left out.
	omitted map[int]bool
}

// failedSteps says which steps have failed in some attempt. The next attempt takes a slower way through them, which accepts more.
type failedSteps struct{ rows, indexes bool }

// check is a CHECK constraint that has been taken off its table or domain.
type check struct{ name, add, comment string }

func (s *steps) load(ctx context.Context) error {
	section := func(wanted archive.Section) func(*archive.Entry) bool {
		return func(e *archive.Entry) bool { return e.Section == wanted }
	}
	// Event triggers come last, so that they see nothing of the load.
	triggers, rest := s.entries.SplitWithDependents(func(e *archive.Entry) bool { return e.Is("EVENT TRIGGER") })
	// An index is built as its table's owner, who may need the grants on any schema. An extension's schema does not exist yet.
	schemas, rest := rest.Split(func(e *archive.Entry) bool { return e.Is("SCHEMA") })
	schemaGrants, rest := rest.Split(func(e *archive.Entry) bool {
		name, _, ok := match(tokenize(e.Name), "SCHEMA ?")
		return ok && e.Is("ACL") && (name[0] == "public" || schemas.Find("SCHEMA", "", name[0]) != nil)
	})
	grants, rest := rest.Split((*archive.Entry).IsGrant)
	views, rest := rest.Split(func(e *archive.Entry) bool { return e.Is("MATERIALIZED VIEW DATA") })
	keys, rest := rest.SplitWithDependents(func(e *archive.Entry) bool { return e.Is("FK CONSTRAINT") })
	keys, keyComments := keys.Split(func(e *archive.Entry) bool { return e.Is("FK CONSTRAINT") })
	definitions, rest := rest.Split(section(archive.PreData))
	data, indexes := rest.Split(section(archive.Data))
	// Creating a table already calls the functions of its generated columns.
	firstTable := max(slices.IndexFunc(definitions, func(e *archive.Entry) bool { return e.Is("TABLE") }), 0)

	create := func(entries archive.Entries) func(context.Context) error {
		return func(ctx context.Context) error { return s.create(ctx, entries, 1) }
	}
	for _, step := range []func(context.Context) error{
		// A dump's functions are created without a check of their bodies too.
		func(ctx context.Context) error { return s.c.exec(ctx, "SET check_function_bodies = off") },
		create(append(schemas, schemaGrants...)), s.openSchemas,
		create(definitions[:firstTable]), s.pinSearchPaths,
		s.asImmutable(create(definitions[firstTable:])), s.pinSearchPaths, s.removeChecks,
		func(ctx context.Context) error { return s.loadRows(ctx, data) },
		s.addChecks,
		s.asImmutable(func(ctx context.Context) error { return s.createIndexes(ctx, indexes) }),
		s.attachStrays,
		func(ctx context.Context) error { return s.addForeignKeys(ctx, keys) },
		func(ctx context.Context) error { return s.c.exec(ctx, s.revoke...) },
		create(append(keyComments, grants...)),
		func(ctx context.Context) error { return s.refresh(ctx, views) },
		func(ctx context.Context) error { return s.c.exec(ctx, s.unpin...) },
		create(triggers),
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

var missingRelation = regexp.MustCompile(`^(relation|type|function) .* does not exist$`)

// create restores some entries, and skips those that need a table which the backup has left out.
// If a table is skipped that way, the load still fails when it reaches that table's rows.
func (s *steps) create(ctx context.Context, entries archive.Entries, jobs int) error {
	entries, err := s.omitDependents(ctx, entries)
	if err != nil {
		return err
	}
	if !s.rows.notes.Partial {
		return s.restore(ctx, s.into.staged, entries, jobs, exitOnError)
	}
	err = s.restore(ctx, s.into.staged, entries, 1)
	failure, ok := errors.AsType[*clientError](err)
	if !ok || failure.ignored == 0 || failure.ignored != len(failure.errors) ||
		slices.ContainsFunc(failure.errors, func(text string) bool { return !missingRelation.MatchString(text) }) {
		return err
	}
	s.run.Warnf("%q lacks objects that need a table which the backup left out: %s", s.into.name, errs.Some(slices.Compact(failure.errors), ", "))
	return nil
}

// openSchemas lets each owner use the schemas that it has objects in.
func (s *steps) openSchemas(ctx context.Context) error {
	seen := map[[2]string]bool{}
	for _, entry := range s.entries {
		pair := [2]string{entry.Schema, entry.Owner}
		if entry.Schema == "" || entry.Owner == "" || seen[pair] {
			continue
		}
		seen[pair] = true
		// An extension's schema does not exist yet.
		lacked, err := s.c.column(ctx, `SELECT privilege FROM pg_namespace, unnest('{USAGE, CREATE}'::text[]) privilege
			WHERE nspname = $1 AND nspname !~ '^pg_' AND NOT has_schema_privilege($2::name, oid, privilege)`, entry.Schema, entry.Owner)
		if len(lacked) > 0 {
			what := strings.Join(lacked, ", ") + " ON SCHEMA " + ident(entry.Schema)
			s.revoke = append(s.revoke, "REVOKE "+what+" FROM "+ident(entry.Owner))
			err = s.c.exec(ctx, "GRANT "+what+" TO "+ident(entry.Owner))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// listChecks lists the CHECK constraints, with the statements that drop, add and comment on each.
// The server cannot check a domain again once it is part of another type, so those of such a domain are listed only if $1 is true.
// An inherited constraint is listed only for its root table, since dropping and adding it there reaches the children.
const listChecks = `SELECT format('"%s" of %s', conname, holder), format('ALTER %s %s DROP CONSTRAINT %I', kind, holder, conname),
		format('ALTER %s %s ADD CONSTRAINT %I %s', kind, holder, conname, pg_get_constraintdef(c.oid)),
		format('COMMENT ON CONSTRAINT %I ON %s %s IS %L', conname, nullif(kind, 'TABLE'), holder, obj_description(c.oid, 'pg_constraint'))
	FROM pg_constraint c, LATERAL (SELECT CASE conrelid WHEN 0 THEN 'DOMAIN' ELSE 'TABLE' END kind,
		CASE conrelid WHEN 0 THEN contypid::regtype::text ELSE conrelid::regclass::text END holder) h
	WHERE c.oid >= 16384 AND contype = 'c' AND convalidated AND coninhcount = 0
		AND NOT EXISTS (SELECT FROM pg_class WHERE oid = conrelid AND relkind = 'f')
		AND NOT EXISTS (SELECT FROM pg_depend WHERE deptype = 'e' AND (classid, objid) IN (('pg_class'::regclass, conrelid), ('pg_type'::regclass, contypid)))
		AND ($1 OR NOT EXISTS (SELECT FROM pg_type t JOIN pg_attribute ON atttypid IN (t.oid, t.typarray) JOIN pg_class r ON r.oid = attrelid
			WHERE t.oid = contypid AND (atttypid = typarray OR relkind = 'c')))
	ORDER BY c.oid`

func (s *steps) removeChecks(ctx context.Context) error {
	rows, err := s.c.query(ctx, listChecks, strconv.FormatBool(s.failed.rows))
	for _, row := range rows {
		if err == nil {
			s.checks = append(s.checks, check{row[0], row[2], row[3]})
			err = s.c.exec(ctx, row[1])
		}
	}
	return err
}

func (s *steps) addChecks(ctx context.Context) error {
	for _, check := range s.checks {
		err := s.c.exec(ctx, check.add)
		if codeOf(err) == featureNotSupported {
			s.run.Warnf("the constraint %s in %q is restored as NOT VALID and holds for new values only, since the server cannot check "+
				"a domain inside an array or another type; some of its values may break it", s.c.readable(ctx, check.name), s.into.name)
			err = s.c.exec(ctx, check.add+" NOT VALID")
		} else if isRefusal(err) {
			err = s.addUnchecked(ctx, check.name, check.add)
		}
		if err == nil {
			err = s.c.exec(ctx, check.comment)
		}
		if err != nil {
			return fmt.Errorf("adding the constraint %s: %w", check.name, err)
		}
	}
	return nil
}

func (s *steps) addForeignKeys(ctx context.Context, keys archive.Entries) error {
	for _, key := range keys {
		name := key.Name
		if parts, _ := find(tokenize(key.SQL), "? . ? ADD CONSTRAINT ?"); parts != nil {
			name = fmt.Sprintf(`"%s" of %s.%s`, parts[2], parts[0], parts[1])
		}
		err := s.c.exec(ctx, key.SQL)
		switch {
		case codeOf(err) == foreignKeyViolation:
			err = s.addUnchecked(ctx, name, strings.TrimRight(key.SQL, ";\n"))
		case codeOf(err) == undefinedTable && s.rows.notes.Partial:
			s.run.Warnf("%q lacks the foreign key %s, whose table the backup left out", s.into.name, name)
			s.omitted[key.ID] = true
			err = nil
		case codeOf(err) == invalidForeignKey && s.failed.indexes:
			s.omit(ctx, key, "needs a unique index that is left out")
			continue
		}
		if err != nil {
			return fmt.Errorf("adding the foreign key %s: %w", name, err)
		}
	}
	return nil
}

func (s *steps) addUnchecked(ctx context.Context, name, add string) error {
	err := s.c.exec(ctx, add+" NOT VALID")
	if codeOf(err) == wrongObjectType { // a foreign key of a partitioned table, before version 18
		s.run.Warnf("rows of %q break the constraint %s, and the server cannot add it unchecked, so it is left out; correct those rows, and add it again",
			s.into.name, s.c.readable(ctx, name))
		return nil
	}
	if err == nil {
		s.run.Warnf("rows of %q break the constraint %s, so it is restored as NOT VALID and holds for new rows only; "+
			"correct those rows, and run %s", s.into.name, s.c.readable(ctx, name), s.c.readable(ctx, validation(add)))
	}
	return err
}

// validation turns the statement that adds a constraint into the one that validates it.
func validation(add string) string {
	_, at := find(tokenize(add), "ADD CONSTRAINT ?")
	if at == nil {
		return "VALIDATE CONSTRAINT"
	}
	return strings.TrimSpace(add[:at[0].start]) + " VALIDATE CONSTRAINT " + add[at[2].start:at[2].end] + ";"
}

// refresh leaves a materialized view empty if its query fails, since no dump has its rows.
func (s *steps) refresh(ctx context.Context, views archive.Entries) error {
	for _, view := range views {
		if err := s.c.exec(ctx, view.SQL); isRefusal(err) {
			s.run.Warnf("the materialized view %s.%s in %q is not filled, since its query fails (%v); correct that, and run %s",
				view.Schema, view.Name, s.into.name, err, s.c.readable(ctx, strings.TrimSpace(view.SQL)))
		} else if err != nil {
			return err
		}
	}
	return nil
}
