package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// hasOwnObjects is true if a schema holds anything that no extension has made.
const hasOwnObjects = `EXISTS (SELECT FROM pg_depend d JOIN pg_namespace n ON refclassid = n.tableoid AND refobjid = n.oid
	WHERE objid >= 16384 AND nspname !~ '^pg_' AND classid <> 'pg_extension'::regclass
	AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (d.classid, d.objid, 'e')))`

// holdsData is false for a database that has only what CREATE DATABASE and CREATE EXTENSION make, and no table.
const holdsData = `SELECT EXISTS (SELECT FROM pg_largeobject_metadata)
	OR EXISTS (SELECT FROM pg_class WHERE oid >= 16384 AND relkind = 'r' AND relpersistence <> 't') OR ` + hasOwnObjects

// listAttached lists a database's replication slots and subscription positions. They are kept outside the database, so a copy cannot take them over.
const listAttached = `SELECT format('the replication slot "%s" of "%s"', slot_name, database) FROM pg_replication_slots WHERE database = $1
	UNION ALL SELECT format('the position of the subscription "%s" in "%s"', subname, datname)
		FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = $1
	ORDER BY 1`

// listObstacles lists what would keep a database from being renamed or dropped.
const listObstacles = `SELECT format('it has the prepared transaction %L; end that with COMMIT PREPARED or ROLLBACK PREPARED', gid)
		FROM pg_prepared_xacts WHERE database = $1
	UNION ALL SELECT format('%s may not drop its subscription "%s"; drop that first, or restore as a superuser', current_user, subname)
		FROM pg_subscription JOIN pg_database d ON d.oid = subdbid WHERE datname = $1 AND NOT pg_has_role(subowner, 'USAGE')`

// listForbidden lists the databases that the user may not replace, and "" if the user may not create databases at all.
const listForbidden = `SELECT datname FROM pg_database WHERE NOT pg_has_role(datdba, 'USAGE')
	UNION ALL SELECT '' FROM pg_roles WHERE rolname = current_user AND NOT rolsuper AND NOT rolcreatedb`

// stakes describe what replacing a database destroys, for the consent check.
// occupied names the database if it holds data, and lost names what the restore cannot bring back.
type stakes struct{ occupied, lost []string }

// stakesOf finds out what replacing db would destroy. It does not connect to db if an earlier check has already found data there.
func (r *restore) stakesOf(ctx context.Context, c conn, db string, earlier stakes) (now stakes, err error) {
	if oid, err := oidOf(ctx, c, db); oid == "" {
		return now, err
	}
	if now.lost, err = c.column(ctx, listAttached, db); err != nil {
		return now, err
	}
	now.occupied = earlier.occupied
	if len(now.occupied) > 0 {
		return now, nil
	}
	var answer string
	// A database that cannot be read may hold data.
	err = r.inside(ctx, db, func(c conn) (err error) {
		if answer, err = c.value(ctx, holdsData); answer != "t" {
			return err
		}
		tables, err := r.tablesNotStored(ctx, c, db)
		if len(tables) > 0 {
			now.lost = append(now.lost, fmt.Sprintf("the rows of %s in %q, which the backup left out", errs.Some(tables, ", "), db))
		}
		return err
	})
	if err != nil || answer == "t" {
		now.occupied = []string{fmt.Sprintf("the database %q", db)}
	}
	return now, context.Cause(ctx)
}

// tablesNotStored names the live tables whose rows the backup has left out.
func (r *restore) tablesNotStored(ctx context.Context, c conn, db string) (names []string, err error) {
	withoutRows, backup := r.notesOf(db).WithoutRows, database.Options{Exclude: r.source.Excluded}
	if len(withoutRows)+len(backup.Exclude) == 0 {
		return nil, nil
	}
	live, err := readRelations(ctx, c)
	for _, table := range live.sorted() {
		if name := table.schema + "." + table.name; !table.sequence && (slices.Contains(withoutRows, name) || backup.Excludes(db, table.schema, table.name)) {
			names = append(names, name)
		}
	}
	if slices.Contains(withoutRows, largeObjects) {
		names = append(names, largeObjects)
	}
	return names, err
}

func oidOf(ctx context.Context, c conn, db string) (string, error) {
	return c.value(ctx, "SELECT oid FROM pg_database WHERE datname = $1", db)
}

func checkObstacles(ctx context.Context, c conn, db string) error {
	obstacles, err := c.column(ctx, listObstacles, db)
	if len(obstacles) > 0 {
		return fmt.Errorf("%s", strings.Join(obstacles, ", and "))
	}
	return err
}
