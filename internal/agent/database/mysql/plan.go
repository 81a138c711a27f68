package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// plan finds out what of a database can be dumped, and how.
func (b *backup) plan(ctx context.Context, name string, careful bool) (*dump, error) {
	d := &dump{
		backup: b, name: name, ownRows: careful || b.tools.outdated,
		histories: map[string]bool{}, rows: map[string]int64{}, seen: map[entry]bool{}, oversized: map[string]bool{},
	}
	all, err := b.catalog(ctx, name)
	if err != nil {
		return nil, err
	}
	if d.columnsOf, err = b.columns(ctx, name); err != nil {
		return nil, err
	}
	d.checkRights(all)
	for _, e := range all.of(kindTable, kindView) {
		if err := d.checkTable(ctx, e, careful); err != nil {
			return nil, err
		}
	}
	d.planned = all.where(d.includes)
	d.locks, d.ownRows = d.needsLock(d.planned), d.ownRows || needsOwnRows(d.planned, d.columnsOf)
	for _, table := range d.planned.where(func(e entry) bool { return e.versioned }) {
		if err := d.checkHistory(ctx, table.name); err != nil {
			return nil, err
		}
	}
	if err := d.findHiddenCharacters(ctx); err != nil {
		return nil, err
	}
	size, err := b.value(ctx, "SELECT SUM(data_length) FROM information_schema.tables WHERE table_schema = ?", name)
	d.size, _ = strconv.ParseInt(size, 10, 64)
	return d, err
}

func (d *dump) missf(format string, args ...any) {
	d.missing = append(d.missing, fmt.Sprintf(format, args...))
}

func (d *dump) includes(e entry) bool {
	switch e.kind.class() {
	case kindTable, kindView:
		return !slices.Contains(d.gaps.Tables, e.name) && !d.run.Options.Excludes(d.name, e.name)
	case kindTrigger:
		return !d.gaps.lacks(kindTrigger) && d.includes(entry{kind: kindTable, name: e.table})
	}
	return !d.gaps.lacks(e.kind.class())
}

// checkRights notes the kinds of object that the account may not read in full.
// It goes by the grants, since the server hides an object that the account may not see.
func (d *dump) checkRights(all catalog) {
	lack := func(what kind, cure string) {
		d.gaps.Kinds = append(d.gaps.Kinds, what)
		d.missf("%s may not read all %ss of %q, so any that exist are left out; back up as root, or run %s",
			d.account, strings.ToLower(string(what)), d.name, cure)
	}
	if !d.rights.on(d.name, "SELECT") {
		lack(kindTable, d.grantCure(d.name, "SELECT"))
	}
	if slices.ContainsFunc(all.of(kindTable), func(e entry) bool { return d.includes(e) && !d.rights.onTable(d.name, e.name, "TRIGGER") }) {
		lack(kindTrigger, d.grantCure(d.name, "TRIGGER"))
	}
	if !d.rights.on(d.name, "EVENT") {
		lack(kindEvent, d.grantCure(d.name, "EVENT"))
	}
	listed := len(d.rights.lacking(d.name, "EXECUTE", "ALTER ROUTINE", "CREATE ROUTINE")) < 3
	cure := "GRANT SELECT ON mysql.proc TO " + d.account
	if d.flavor == mySQL && d.atLeast(8, 0) {
		cure, listed = "GRANT SHOW_ROUTINE ON *.* TO "+d.account, listed || d.rights.global("SHOW_ROUTINE") || d.rights.global("SELECT")
	} else {
		listed = listed || d.rights.onTable("mysql", "proc", "SELECT")
	}
	if !listed || slices.ContainsFunc(all, func(e entry) bool { return e.hidden }) {
		lack(kindRoutine, cure)
	}
}

// checkTable leaves out a table or a view that is excluded, or that would stop the vendor's program.
func (d *dump) checkTable(ctx context.Context, e entry, careful bool) error {
	if d.run.Options.Excludes(d.name, e.name) {
		d.gaps.Tables = append(d.gaps.Tables, e.name)
		return nil
	}
	if e.kind != kindView && e.engine != "" && !careful && !d.gaps.lacks(kindTable) {
		return nil
	}
	name := identifier(d.name, e.name)
	probes := []string{"SHOW CREATE TABLE " + name, "SHOW FIELDS FROM " + name}
	if e.holdsRows() {
		probes = append(probes, "SELECT * FROM "+name+" LIMIT 1")
	}
	err := d.exec(ctx, probes...)
	if !refused(err) {
		return err
	}
	cure := "repair or drop it"
	if denied(err) {
		cure = "run " + d.grantCure(d.name, "SELECT", "SHOW VIEW")
	}
	d.gaps.Tables = append(d.gaps.Tables, e.name)
	d.missf("%s cannot be read (%v); %s, or leave it out with %s", describe(e.kind, d.name, e.name), err, cure, d.run.Options.ExcludeOption(d.name, e.name))
	return nil
}

func (d *dump) needsLock(tables catalog) bool {
	return slices.ContainsFunc(tables, func(e entry) bool { return e.kind == kindTable && !slices.Contains(d.transactional, e.engine) })
}

// checkHistory decides whether the old rows of a system-versioned table are stored. MariaDB loads them from 10.11 on, and only by time.
func (d *dump) checkHistory(ctx context.Context, table string) error {
	if d.run.Options.Excludes(d.name, table, "history") {
		return nil
	}
	byTransaction := slices.ContainsFunc(d.columnsOf[table], func(c column) bool { return c.generated == rowStart && c.dataType == "bigint" })
	if d.atLeast(10, 11) && !byTransaction {
		d.histories[table] = true
		return nil
	}
	name := identifier(d.name, table)
	old, err := d.value(ctx, "SELECT (SELECT COUNT(*) FROM "+name+" FOR SYSTEM_TIME ALL) - (SELECT COUNT(*) FROM "+name+")")
	if err == nil && old != "0" {
		d.missf("the history of %s is left out, since the server could not load it again; accept that with %s",
			describe(kindTable, d.name, table), d.run.Options.ExcludeOption(d.name, table, "history"))
	}
	return err
}
