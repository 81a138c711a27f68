package mysql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// object is a view, a routine, a trigger or an event.
type object struct {
	statement
	owner *load
	// settings are the session's variables that the object remembers, with their values in SQL.
	settings map[string]string
	// collation is how its database has to be altered meanwhile, if that had another collation when the object was made.
	collation string
}

func (o *object) describe() string { return describe(o.kind, o.owner.name, o.name.name()) }

func (l *load) objectsOf(classes ...kind) []*object {
	return slices.DeleteFunc(slices.Clone(l.objects), func(o *object) bool { return !slices.Contains(classes, o.kind.class()) })
}

// creator creates objects over one connection, which it opens when it is first needed.
type creator struct {
	*restore
	conn session
	// database is the connection's default.
	database string
}

func (c *creator) close() {
	if c.conn.Conn != nil {
		_ = c.conn.Close()
	}
}

func (c *creator) use(ctx context.Context, database string) (err error) {
	if c.conn.Conn == nil {
		if c.conn, err = c.session(ctx, c.lenient); err != nil {
			return err
		}
	}
	if c.database != database {
		if err := c.conn.exec(ctx, "USE "+identifier(database)); err != nil {
			return err
		}
	}
	c.database = database
	return nil
}

// create makes an object in a database, under the settings that it had.
func (c *creator) create(ctx context.Context, database string, o *object, edits ...edit) (err error) {
	if err := c.use(ctx, database); err != nil {
		return err
	}
	undo := []string{"SET NAMES utf8mb4, sql_mode = '', time_zone = '+00:00'"}
	defer func() {
		if failure := c.conn.exec(ctx, undo...); err == nil {
			err = failure
		}
	}()
	if o.collation != "" {
		former, err := c.conn.value(ctx, "SELECT @@collation_database")
		if err != nil {
			return err
		}
		undo = append(undo, "ALTER DATABASE "+identifier(database)+" COLLATE "+former)
		if err := c.conn.exec(ctx, "ALTER DATABASE "+identifier(database)+o.collation); err != nil {
			return err
		}
	}
	settings := []string{"foreign_key_checks = 0"}
	for _, name := range slices.Sorted(maps.Keys(o.settings)) {
		if name != "character_set_results" { // the server's messages stay in UTF-8
			settings = append(settings, name+" = "+o.settings[name])
		}
	}
	text := apply(o.text, edits)
	err = c.conn.exec(ctx, "SET "+strings.Join(settings, ", "), text)
	if refused(err, errUnsafeFunction, errUntrustedCreator) && c.override(ctx, trustCreators, "1") == nil {
		c.run.Warnf("a function that is not declared deterministic could be created only with %s on, which was set meanwhile; "+
			"a replica with its binary log on needs that too", trustCreators)
		err = c.conn.exec(ctx, text)
	}
	return err
}

// createAll makes a load's objects of some classes in its live database. It goes on after a failure, and keeps the first.
func (c *creator) createAll(ctx context.Context, l *load, classes ...kind) {
	for _, o := range l.objectsOf(classes...) {
		if err := c.create(ctx, l.name, o); err != nil {
			l.fail(fmt.Errorf("creating %s: %w", o.describe(), err))
		}
	}
}

// fail keeps the first error that is not nil.
func (l *load) fail(err error) {
	if l.err == nil {
		l.err = err
	}
}

// liveTrigger reads a trigger's definition from the server, so that the trigger can be put back.
func (l *load) liveTrigger(ctx context.Context, name string) (*object, error) {
	conn, err := l.session(ctx, "SET character_set_results = binary")
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	rows, err := conn.query(ctx, "SHOW CREATE TRIGGER "+identifier(l.name, name))
	if err != nil {
		return nil, err
	}
	mode, text, charset, collation := rows[0][1], rows[0][2], rows[0][3], rows[0][4]
	settings := map[string]string{"sql_mode": literal(mode), "character_set_client": charset, "collation_connection": collation}
	return &object{statement: parse(text, quotingOf(mode)), owner: l, settings: settings}, nil
}
