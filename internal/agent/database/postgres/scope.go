package postgres

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/base/errs"
)

// dumpPlan says how to dump one database.
type dumpPlan struct {
	// args make pg_dump pass over what is excluded, and what would fail it.
	args []string
	// size is that of the tables, by the server's statistics.
	size  int64
	notes notes
	// computed means that some tables need a full copy.
	computed bool
}

// relation is a table or a sequence whose contents pg_dump would read.
type relation struct {
	// pattern names the relation to pg_dump, and schema and name are in UTF-8.
	pattern, schema, name string
	sequence              bool
	// parents has the oids of the tables that it is a partition or a sequence of, and bases has those that it inherits from.
	parents, bases []string
	// hidden means that row security keeps rows from the user.
	unreadable, hidden, unlogged bool
}

// listRelations lists the tables and sequences. Of an extension's tables it includes only those that the extension has marked to be dumped.
const listRelations = `SELECT c.oid, nspname, relname, relkind = 'S',
		array_to_string(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND c.relispartition UNION ALL
			SELECT refobjid FROM pg_depend WHERE relkind = 'S' AND (classid, objid, refclassid) = (c.tableoid, c.oid, c.tableoid)
				AND deptype IN ('a', 'i')), ' '),
		NOT (has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')),
		relkind = 'r' AND row_security_active(c.oid), relkind = 'r' AND relpersistence = 'u',
		array_to_string(ARRAY(SELECT inhparent FROM pg_inherits WHERE inhrelid = c.oid AND NOT c.relispartition), ' ')
	FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
	WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'S') AND relpersistence <> 't'
		AND NOT EXISTS (SELECT FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
			WHERE (classid, objid, deptype) = (c.tableoid, c.oid, 'e') AND NOT coalesce(c.oid = ANY (extconfig), false))
	ORDER BY 2, 3`

const databaseFacts = `SELECT (SELECT sum(relpages) * current_setting('block_size')::bigint FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 't')),
	CASE WHEN EXISTS (SELECT FROM pg_attribute WHERE attrelid >= 16384 AND atttypid IN ('money'::regtype, 'money[]'::regtype))
		OR EXISTS (SELECT FROM pg_type WHERE typbasetype IN ('money'::regtype, 'money[]'::regtype)) THEN current_setting('lc_monetary') END,
	EXISTS (SELECT FROM pg_extension WHERE extname = 'timescaledb'),
	EXISTS (SELECT FROM pg_largeobject_metadata WHERE NOT pg_has_role(lomowner, 'USAGE') AND NOT EXISTS (SELECT FROM aclexplode(lomacl)
		WHERE privilege_type = 'SELECT' AND CASE grantee WHEN 0 THEN true ELSE pg_has_role(grantee, 'USAGE') END)),
	(SELECT sum(relpages) * current_setting('block_size')::bigint FROM pg_class WHERE oid >= 16384),
	EXISTS (` + listComputed + `)`

// listHidden lists the subscriptions and user mappings that can hold a password, and that only a superuser can therefore dump.
const listHidden = `SELECT format('the subscription "%s"', subname) FROM pg_subscription
		WHERE subdbid = (SELECT oid FROM pg_database WHERE datname = current_database())
	UNION ALL SELECT format('the options of the user mapping for %s on "%s"', usename, srvname) FROM pg_user_mappings WHERE umoptions IS NULL ORDER BY 1`

// largeObjects stands for all of a database's large objects in the option exclude.
const largeObjects = "pg_catalog.pg_largeobject"

const timescaleRefusal = "has the extension timescaledb, whose restore procedure Belay does not follow"

// planDump decides how to dump a database, and reports what the dump will lack.
func (s *server) planDump(ctx context.Context, db string) (plan dumpPlan, err error) {
	options := s.run.Options
	err = s.inside(ctx, db, func(c conn) error {
		rows, err := c.query(ctx, databaseFacts)
		if err != nil {
			return err
		}
		size, monetary, timescale, closedObjects := rows[0][0], rows[0][1], rows[0][2] == "t", rows[0][3] == "t"
		plan.size, _ = strconv.ParseInt(size, 10, 64) // NULL without tables
		plan.notes.Size, _ = strconv.ParseInt(rows[0][4], 10, 64)
		plan.notes.Monetary = monetary
		plan.computed = rows[0][5] == "t" && !slices.Contains(options.Exclude, db+"."+generatedValues)
		if timescale {
			s.run.Missingf("%q %s, so its dump can be loaded only by hand; back up the server's volume instead, and leave the database out with %s",
				db, timescaleRefusal, options.ExcludeOption(db))
		}
		if excluded := slices.Contains(options.Exclude, db+"."+largeObjects); excluded || closedObjects {
			plan.args, plan.notes.WithoutRows = []string{"-B"}, []string{largeObjects}
			if !excluded {
				s.run.Missingf("%s may not read all large objects of %q, so none is stored; make it a member of their owners, or leave them out with %s",
					s.user(), db, options.ExcludeOption(db, largeObjects))
			}
		}
		if s.superuser && !s.replica && len(options.Exclude) == 0 {
			return nil
		}
		relations, err := readRelations(ctx, c)
		if err != nil {
			return err
		}
		s.leaveOut(db, relations, &plan)
		if s.superuser {
			return nil
		}
		hidden, err := c.column(ctx, listHidden)
		if len(hidden) > 0 {
			s.run.Warnf("%s is no superuser, so the dump of %q lacks %s; set that up again after a restore", s.user(), db, errs.Some(hidden, ", "))
		}
		return err
	})
	return plan, err
}

// relations holds a database's relations by oid.
type relations map[string]relation

func readRelations(ctx context.Context, c conn) (relations, error) {
	rows, err := c.query(ctx, listRelations)
	all := relations{}
	for _, row := range rows {
		all[row[0]] = relation{
			pattern: ident(row[1], row[2]), schema: c.readable(ctx, row[1]), name: c.readable(ctx, row[2]), sequence: row[3] == "t",
			parents: strings.Fields(row[4]), bases: strings.Fields(row[8]), unreadable: row[5] == "t", hidden: row[6] == "t", unlogged: row[7] == "t",
		}
	}
	return all, err
}

func (all relations) sorted() (sorted []relation) {
	for _, r := range all {
		sorted = append(sorted, r)
	}
	slices.SortFunc(sorted, func(a, b relation) int { return strings.Compare(a.pattern, b.pattern) })
	return sorted
}

// within reports whether a relation, or one that it is part of, matches.
func (all relations) within(r relation, matches func(relation) bool) bool {
	return matches(r) || slices.ContainsFunc(r.parents, func(oid string) bool { return all.within(all[oid], matches) })
}

// unreadable reports whether the user may not read a relation or a table that it inherits from, without whose definition it would not load.
func (all relations) unreadable(r relation) bool {
	return r.unreadable || slices.ContainsFunc(r.bases, func(oid string) bool { return all.unreadable(all[oid]) })
}

// leaveOut adds to the plan the arguments that skip excluded and unreadable relations. Where possible it keeps a table's definition
// and skips only the rows. pg_dump has to lock a table to dump its definition, which takes the right to read the table.
func (s *server) leaveOut(db string, all relations, plan *dumpPlan) {
	options := s.run.Options
	unmatched := slices.DeleteFunc(slices.Clone(options.Exclude), func(name string) bool {
		return !strings.HasPrefix(name, db+".") || name == db+"."+largeObjects || name == db+"."+generatedValues
	})
	var unreadable, hidden, unlogged []relation
	for _, r := range all.sorted() {
		unmatched = slices.DeleteFunc(unmatched, func(name string) bool { return name == db+"."+r.schema || name == db+"."+r.schema+"."+r.name })
		r.unreadable = all.unreadable(r)
		switch excluded := all.within(r, func(r relation) bool { return options.Excludes(db, r.schema, r.name) }); {
		case excluded && r.sequence && !r.unreadable:
			continue // so that new rows get new numbers
		case excluded:
		case r.unreadable:
			unreadable = append(unreadable, r)
		case r.hidden:
			hidden = append(hidden, r)
		case r.unlogged && s.replica:
			unlogged = append(unlogged, r)
		default:
			continue
		}
		if r.unreadable && !r.sequence {
			plan.args = append(plan.args, "--exclude-table="+r.pattern)
			plan.notes.Partial = true
		} else {
			plan.args = append(plan.args, "--exclude-table-data="+r.pattern)
		}
		if !r.sequence {
			plan.notes.WithoutRows = append(plan.notes.WithoutRows, r.schema+"."+r.name)
		}
	}
	s.reportLeftOut(db, unreadable, s.user()+" may not read them, or a table that they inherit from", "grant it pg_read_all_data or SELECT on them")
	s.reportLeftOut(db, hidden, "row security hides rows from "+s.user(), "give it BYPASSRLS")
	s.reportLeftOut(db, unlogged, "they are unlogged, and a replica has no rows of those", "back up the primary")
	for _, name := range unmatched {
		s.run.Warnf("the option exclude names %q, but %q has no such table and no such schema with tables", name, db)
	}
}

func (s *server) reportLeftOut(db string, tables []relation, cause, cure string) {
	if len(tables) == 0 {
		return
	}
	var names []string
	for _, table := range tables {
		names = append(names, table.schema+"."+table.name)
	}
	// The flag names them all, unless that would outgrow a message.
	const mostInFlag = 8
	options, how := s.run.Options, "leave them out with"
	options.Exclude = slices.Clone(options.Exclude)
	if len(names) > mostInFlag {
		how = "leave out each of them or its schema, as in"
	} else {
		for _, name := range names[:len(names)-1] {
			options.Exclude = append(options.Exclude, db+"."+name)
		}
	}
	s.run.Missingf("%q lacks the contents of %s, since %s; %s, or %s %s",
		db, errs.Some(names, ", "), cause, cure, how, options.ExcludeOption(db, names[len(names)-1]))
}
