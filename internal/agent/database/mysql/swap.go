package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// kindPrivileges are needed to drop and create the objects of each class.
var kindPrivileges = map[kind][]string{
	kindView: {"CREATE VIEW"}, kindRoutine: {"CREATE ROUTINE", "ALTER ROUTINE"}, kindTrigger: {"TRIGGER"}, kindEvent: {"EVENT"},
}

// liveName is the name that a staged table gets.
func (l *load) liveName(table string) string {
	if l.table != "" {
		return l.target
	}
	return table
}

// swap puts the staged tables in place of the live ones, and gives them their triggers.
// If it fails before touched is set, the live database is as it was.
func (l *load) swap(ctx context.Context) error {
	c := &creator{restore: l.restore}
	defer c.close()
	if !l.inPlace() {
		live, err := l.catalog(ctx, l.name)
		if err != nil {
			return l.failure(err, "")
		}
		if err := l.checkLive(ctx, live); err != nil {
			return err
		}
		if err := l.beginOverwriting(ctx); err != nil {
			return err
		}
		if err := l.exchange(ctx, c, live.where(l.replaces)); refused(err, errLockTimeout) {
			return l.failure(err, "another session holds one of its tables, so stop its clients and run `belay retry`")
		} else if err != nil && l.touched {
			return err
		} else if err != nil {
			return l.failure(err, "")
		}
		l.touched = true
		l.fail(l.relink(ctx))
	}
	l.swapped = true
	if l.table == "" {
		l.fail(l.alterDatabase(ctx))
	}
	c.createAll(ctx, l, kindTrigger)
	if l.table != "" && !l.copies() && l.run.Action == database.Restore {
		l.warnOfOrphans(ctx)
	}
	return l.err
}

// checkLive finds what the rehearsal cannot, and asks for consent again, since a client may have written meanwhile.
func (l *load) checkLive(ctx context.Context, live catalog) error {
	var needed []string
	for _, class := range []kind{kindView, kindRoutine, kindTrigger, kindEvent} {
		if len(l.objectsOf(class)) > 0 || slices.ContainsFunc(live.of(class), l.replaces) {
			needed = append(needed, kindPrivileges[class]...)
		}
	}
	if lacking := l.rights.lacking(l.name, needed...); len(lacking) > 0 {
		return l.lacksRights(lacking)
	}
	for _, kept := range live.of(kindTrigger) {
		if !l.replaces(kept) && slices.ContainsFunc(l.objectsOf(kindTrigger), func(o *object) bool { return strings.EqualFold(o.name.name(), kept.name) }) {
			return l.failure(fmt.Errorf("%s now belongs to the table %q, which stays", describe(kindTrigger, l.name, kept.name), kept.table),
				"drop that trigger, and restore again")
		}
	}
	if !l.replacesOneTable(live) {
		return l.run.Consent(l.occupied(live), l.lost(live, nil))
	}
	columns, err := l.newerColumns(ctx)
	if err == nil {
		err = l.keepCounter(ctx)
	}
	if err != nil {
		return l.failure(err, "")
	}
	return l.run.Consent(l.occupied(live), append(l.lost(live, nil), columns...))
}

// exchange renames all tables in one statement, which takes effect as a whole or not at all.
func (l *load) exchange(ctx context.Context, c *creator, outgoing catalog) (err error) {
	var moves []string
	for _, table := range outgoing.of(kindTable) {
		moves = append(moves, identifier(l.name, table.name)+" TO "+identifier(l.old, table.name))
	}
	// A view cannot leave its database, so one that is in a table's way gets another name until it is dropped.
	for i, view := range outgoing.of(kindView) {
		if slices.ContainsFunc(l.tables, func(table string) bool { return l.key(l.liveName(table)) == l.key(view.name) }) {
			moves = append(moves, identifier(l.name, view.name)+" TO "+identifier(l.name, fmt.Sprintf("%s_%d", l.old, i)))
		}
	}
	for _, table := range l.tables {
		moves = append(moves, identifier(l.staging, table)+" TO "+identifier(l.name, l.liveName(table)))
	}
	if err := l.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+identifier(l.name)+l.options, "CREATE DATABASE "+l.old); err != nil || len(moves) == 0 {
		return err
	}
	// An open transaction would hold up the swap, so the database's sessions are ended. A restore of one table leaves them running.
	if l.table == "" {
		if err := l.endSessions(ctx, l.name); err != nil {
			return err
		}
	}
	// Make staging the session's default database, so that the next restore ends the session if this restore is killed while the session waits.
	if err := c.use(ctx, l.staging); err != nil {
		return err
	}
	var dropped []*object
	defer func() {
		if err != nil {
			l.putBack(ctx, dropped)
		}
	}()
	for _, e := range outgoing.of(kindTrigger) {
		trigger, err := l.liveTrigger(ctx, e.name)
		if err != nil {
			return err
		}
		if err := c.conn.exec(ctx, "DROP TRIGGER "+identifier(l.name, e.name)); err != nil {
			return err
		}
		dropped = append(dropped, trigger)
	}
	err = c.conn.exec(ctx, "RENAME TABLE "+strings.Join(moves, ", "))
	if err != nil && !refused(err) {
		// The answer is lost, so the tables may have moved. Nothing may be dropped on a guess.
		l.touched, dropped = true, nil
	}
	return err
}

func (l *load) putBack(ctx context.Context, triggers []*object) {
	c := &creator{restore: l.restore}
	defer c.close()
	for _, trigger := range triggers {
		if err := c.create(ctx, l.name, trigger); err != nil {
			l.run.Warnf("cannot put %s back (%v), so it is missing until a restore succeeds", trigger.describe(), err)
		}
	}
}

func (l *load) alterDatabase(ctx context.Context) error {
	options := l.options
	if l.flavor == mariaDB && l.atLeast(10, 5) && !strings.Contains(options, " COMMENT ") {
		options += " COMMENT ''"
	}
	if strings.TrimSpace(options) == "" {
		return nil
	}
	return l.exec(ctx, "ALTER DATABASE "+identifier(l.name)+options)
}

// finish replaces what a RENAME cannot move: defaults from sequences, routines, views and events.
func finish(ctx context.Context, group []*load, views []*object) {
	group = slices.DeleteFunc(slices.Clone(group), func(l *load) bool { return !l.swapped })
	if len(group) == 0 {
		return
	}
	c := &creator{restore: group[0].restore}
	defer c.close()
	for _, l := range group {
		l.fail(l.setDefaults(ctx, c))
		l.fail(l.replaceRoutines(ctx, c))
	}
	c.createViews(ctx, slices.DeleteFunc(views, func(view *object) bool { return !slices.Contains(group, view.owner) }))
	for _, l := range group {
		c.createAll(ctx, l, kindEvent)
	}
}

func (l *load) setDefaults(ctx context.Context, c *creator) error {
	for _, column := range l.defaults {
		if err := c.use(ctx, l.name); err != nil {
			return err
		}
		if err := c.conn.exec(ctx, "ALTER TABLE "+identifier(l.liveName(column.table))+" MODIFY "+column.definition); err != nil {
			return fmt.Errorf("giving %s its default from a sequence: %w", describe(kindTable, l.name, column.table), err)
		}
	}
	return nil
}

// replaceRoutines drops the live views, routines and events, and creates the backup's routines.
func (l *load) replaceRoutines(ctx context.Context, c *creator) error {
	live, err := l.catalog(ctx, l.name)
	if err != nil {
		return err
	}
	outgoing := live.of(kindView, kindRoutine, kindEvent).where(func(e entry) bool { return l.replaces(e) || strings.HasPrefix(e.name, l.old) })
	var grants []string
	if len(outgoing.of(kindRoutine)) > 0 {
		if grants, err = l.routineGrants(ctx, l.name); err != nil {
			return err
		}
	}
	// The catalog does not list MySQL's libraries.
	for _, o := range l.objects {
		if o.kind == kindLibrary {
			outgoing = append(outgoing, entry{kind: kindLibrary, name: o.name.name()})
		}
	}
	if err := l.drop(ctx, l.name, outgoing); err != nil {
		return err
	}
	c.createAll(ctx, l, kindRoutine)
	for _, grant := range grants {
		// The server refuses a grant on a routine that the backup lacks.
		if err := l.exec(ctx, grant); err != nil && !refused(err) {
			return err
		}
	}
	return nil
}
