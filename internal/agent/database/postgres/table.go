package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
)

// table is one table of a dump, for the option table.
type table struct {
	*archive.Entry
	db      string
	entries archive.Entries
	// members are the table and all of its partitions.
	members archive.Entries
}

func (t table) sql() string { return ident(t.Schema, t.Name) }

func isPartitioned(e *archive.Entry) bool {
	_, at := find(tokenize(e.SQL), "PARTITION BY")
	return at != nil
}

// restoreTable changes the live database in one transaction, and ends no session.
func (r *restore) restoreTable(ctx context.Context) ([]string, error) {
	t, err := r.findTable(ctx)
	if err != nil {
		return nil, err
	}
	c, err := r.open(ctx, t.db)
	if err != nil {
		return nil, fmt.Errorf("cannot restore a table into %q (%w); restore the whole database with --option database=NAME and no table", t.db, err)
	}
	defer c.close()
	d := definitionOf(t.entries)
	as := c.convert(ctx, r.run.Options.As, "UTF8", d.value("ENCODING"))
	if err := c.exec(ctx, copySetup(d, r.notesOf(t.db))); err != nil {
		return nil, err
	}
	exists, err := c.value(ctx, "SELECT to_regclass($1) IS NOT NULL", t.sql())
	switch {
	case err != nil:
	case as != "":
		err = r.copyTable(ctx, c, t, as)
	case exists == "t":
		err = r.refillTable(ctx, c, t)
	default:
		err = r.recreateTable(ctx, c, t)
	}
	if err != nil {
		return nil, prefixed(err, "%q is as it was", t.db)
	}
	if as == "" && exists != "t" {
		if err := r.completeTable(ctx, c, t); err != nil {
			return nil, prefixed(err, "the table is created, but has to be restored once more with --overwrite")
		}
	}
	if heirs := t.heirs(); len(heirs) > 0 {
		r.run.Warnf("the tables that inherit from it have rows of their own, which are not restored; restore each with the option table: %s",
			c.readable(ctx, errs.Some(heirs, ", ")))
	}
	return []string{t.db}, nil
}

// findTable finds the wanted table in the backup. It searches every database, unless the option database names one.
func (r *restore) findTable(ctx context.Context) (table, error) {
	var found []table
	var known, databases []string
	wanted := r.run.Options.Table
	for _, db := range r.names() {
		entries, err := r.readEntries(ctx, db)
		if err != nil {
			return table{}, err
		}
		encoding := definitionOf(entries).value("ENCODING")
		_ = r.outside(ctx, func(c conn) error { // without a session, no table is found
			for _, entry := range entries.OfKind("TABLE") {
				name := c.convert(ctx, entry.Schema+"."+entry.Name, encoding, "UTF8")
				quoted := c.convert(ctx, ident(entry.Schema, entry.Name), encoding, "UTF8")
				known = append(known, name)
				if name == wanted || quoted == wanted || name == "public."+wanted && !strings.Contains(wanted, ".") {
					found = append(found, table{Entry: entry, db: db, entries: entries, members: withPartitions(entries, entry)})
					databases = append(databases, db)
				}
			}
			return nil
		})
	}
	switch {
	case len(found) == 0:
		return table{}, errs.New(errs.NoMatch, "the backup has no table %q, so nothing was changed; %s", wanted, errs.Suggest(wanted, known))
	case len(found) > 1 && found[0].db == found[len(found)-1].db:
		return table{}, errs.New(errs.Ambiguous, `several tables are called %q; quote both parts of the name, as in --option 'table=%s'`, wanted, found[0].sql())
	case len(found) > 1:
		return table{}, errs.New(errs.Ambiguous, "several databases have a table %q (%s); name one with --option database=NAME",
			wanted, errs.Some(quoteAll(databases), ", "))
	}
	t := found[0]
	for _, member := range t.members {
		if t.entries.Find("TABLE DATA", member.Schema, member.Name) == nil && !isPartitioned(member) {
			return table{}, errs.New(errs.NoMatch, "the backup left out the rows of %s.%s, so nothing was changed; use another backup",
				member.Schema, member.Name)
		}
	}
	return t, nil
}

// withPartitions returns a table and its partitions at all levels. pg_dump attaches each in an entry of its own from version 14 on.
func withPartitions(entries archive.Entries, parent *archive.Entry) archive.Entries {
	members := archive.Entries{parent}
	if !isPartitioned(parent) {
		return members
	}
	for _, entry := range entries.OfKind("TABLE", "TABLE ATTACH") {
		if !slices.Contains(entry.Needs, parent.ID) {
			continue
		}
		if names, _ := find(tokenize(entry.SQL), "ALTER TABLE ONLY ? . ? ATTACH PARTITION"); slices.Equal(names, []string{parent.Schema, parent.Name}) {
			if child := entries.Find("TABLE", entry.Schema, entry.Name); child != nil {
				members = append(members, withPartitions(entries, child)...)
			}
		}
	}
	return members
}

// heirs names the tables that inherit from this one, at any depth, and are not its partitions.
func (t table) heirs() (names []string) {
	family := map[int]bool{t.ID: true}
	for _, entry := range t.entries.OfKind("TABLE") {
		_, inherits := find(tokenize(entry.SQL), "INHERITS (")
		if inherits != nil && slices.ContainsFunc(entry.Needs, func(id int) bool { return family[id] }) {
			family[entry.ID] = true
			names = append(names, entry.Schema+"."+entry.Name)
		}
	}
	return names
}

// belongings returns the table with all that DROP TABLE takes with it, and names what else depends on it.
func (t table) belongings() (own archive.Entries, dependents []string) {
	taken := map[int]bool{}
	for _, entry := range t.entries.Contents() {
		depends := slices.ContainsFunc(entry.Needs, func(id int) bool { return taken[id] })
		// pg_dump begins the name of a default, a constraint, a trigger, a rule or a policy with the name of its table.
		attached := slices.ContainsFunc(t.members, func(m *archive.Entry) bool {
			return entry.Schema == m.Schema && strings.HasPrefix(entry.Name, m.Name+" ")
		})
		switch {
		case slices.Contains(t.members, entry),
			depends && entry.Is("TABLE DATA", "TABLE ATTACH", "INDEX", "INDEX ATTACH", "STATISTICS", "SEQUENCE", "SEQUENCE SET", "SEQUENCE OWNED BY",
				"ROW SECURITY", "COMMENT", "ACL", "SECURITY LABEL"),
			depends && attached && entry.Is("DEFAULT", "CONSTRAINT", "CHECK CONSTRAINT", "FK CONSTRAINT", "TRIGGER", "RULE", "POLICY"):
			own = append(own, entry)
			taken[entry.ID] = true
		case depends && !entry.Is("MATERIALIZED VIEW DATA"):
			dependents = append(dependents, strings.ToLower(entry.Kind)+" "+entry.Name)
		}
	}
	return own, dependents
}

// recreateTable restores a table that has been dropped.
func (r *restore) recreateTable(ctx context.Context, c conn, t table) error {
	r.run.Logf("Creating the table %s in %q.", r.run.Options.Table, t.db)
	dump, err := r.fetch(ctx, t.db)
	if err != nil {
		return err
	}
	defer dump.remove()
	own, dependents := t.belongings()
	l := r.newLoader(replacement{name: t.db}, dump)
	l.entries = own
	if err := l.checkTablespaces(ctx, c); err != nil {
		return err
	}
	err = l.restore(ctx, t.db, own, 1, "--single-transaction")
	if mayLoadInSteps(err) && (isPartitioned(t.Entry) || l.rows.hasCopy(t.Entry)) {
		r.run.Logf("The table does not load as it is (%v), so it is created empty and then filled.", err)
		err = r.createAndFill(ctx, c, l, t)
	}
	if err != nil {
		return fmt.Errorf("%w; the table needs its schema, its roles, and the types, functions and rows that it refers to, and its rows have to meet "+
			"its constraints. Restore the whole database, or to get only its rows add --option as=NAME", err)
	}
	if len(dependents) > 0 {
		r.run.Warnf("the table is restored without what depended on it: %s", errs.Some(dependents, ", "))
	}
	_ = c.exec(ctx, "ANALYZE "+t.sql()) // autovacuum does it otherwise
	return r.warnIfPublished(ctx, c, t.Schema, t.Name, "on each subscriber, empty the table and run ALTER SUBSCRIPTION … REFRESH PUBLICATION")
}

// completeTable gives a table that pg_restore has created its large objects, and the stored values of its generated columns.
func (r *restore) completeTable(ctx context.Context, c conn, t table) error {
	if err := c.transaction(ctx, func() error { return r.restoreLargeObjects(ctx, c, t, t.sql(), false) }); err != nil {
		return err
	}
	exact, err := r.mayWriteGenerated(ctx, c, t)
	if err != nil {
		return err
	}
	if !exact {
		return r.checkComputed(ctx, c, t)
	}
	differing, err := r.storedRowsOf(t.db).differing(ctx, c, t.members)
	if len(differing) == 0 {
		return err
	}
	return r.refill(ctx, c, t, false)
}

// createAndFill loads a table as a live one is refilled, which takes the stored values of generated columns, and lets the server choose the partitions.
func (r *restore) createAndFill(ctx context.Context, c conn, l *loader, t table) error {
	_, definitions := l.entries.Split(func(e *archive.Entry) bool { return e.Is("TABLE DATA") })
	if err := l.restore(ctx, t.db, definitions, 1, "--single-transaction"); err != nil {
		return err
	}
	if err := r.refill(ctx, c, t, false); err != nil {
		return errors.Join(err, c.exec(ctx, "DROP TABLE "+t.sql()))
	}
	return nil
}
