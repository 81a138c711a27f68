package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// foreignKey leads from a child table to its parent.
type foreignKey struct {
	name          string
	child, parent reference
}

func (k foreignKey) describe() string {
	return fmt.Sprintf("the foreign key %q of %s, whose parent %q is not in the backup",
		k.name, describe(kindTable, k.child.database, k.child.name), k.parent.name)
}

// foreignKeysInto lists the foreign keys whose parent is in one of the databases, except those of the tables that a restore has replaced.
func (s *server) foreignKeysInto(ctx context.Context, databases ...string) (keys []foreignKey, err error) {
	// MariaDB opens each table that the condition does not rule out by its database.
	rows, err := s.query(ctx, `SELECT constraint_name, constraint_schema, table_name, unique_constraint_schema, referenced_table_name
		FROM information_schema.referential_constraints WHERE constraint_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema')`)
	for _, row := range rows {
		if slices.ContainsFunc(databases, func(name string) bool { return s.key(name) == s.key(row[3]) }) && !strings.HasPrefix(row[1], "belay_old_") {
			keys = append(keys, foreignKey{row[0], reference{row[1], row[2]}, reference{row[3], row[4]}})
		}
	}
	return keys, err
}

// relink points foreign keys at the restored tables. A foreign key follows its parent when the swap moves that table into the old database,
// and keeps that name when the table is dropped.
// Renaming the restored table to that name and back makes the key follow it, without altering any child table.
// It also mends what a killed restore has left, since the next one uses the same old database.
func (l *load) relink(ctx context.Context) error {
	keys, err := l.foreignKeysInto(ctx, l.old)
	if err != nil {
		return err
	}
	done := map[string]bool{}
	for _, k := range keys {
		live, old := identifier(l.name, k.parent.name), identifier(l.old, k.parent.name)
		var err error
		switch {
		case done[k.parent.name]:
		case slices.ContainsFunc(l.tables, func(table string) bool { return l.key(l.liveName(table)) == l.key(k.parent.name) }):
			done[k.parent.name] = true
			err = l.exec(ctx, "DROP TABLE IF EXISTS "+old, fmt.Sprintf("RENAME TABLE %s TO %s, %[2]s TO %[1]s", live, old))
		case l.table == "":
			if other := l.loads[k.child.database]; other == nil || other == l {
				l.run.Warnf("the restore does not keep %s", k.describe())
			}
			err = l.exec(ctx, "ALTER TABLE "+identifier(k.child.database, k.child.name)+" DROP FOREIGN KEY "+identifier(k.name))
		}
		if err != nil {
			return fmt.Errorf("pointing the foreign key %q of %s at the restored table: %w", k.name, describe(kindTable, k.child.database, k.child.name), err)
		}
	}
	return nil
}
