package mysql

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A table that is restored in place goes back in time, while the tables around it do not.

// replacesOneTable reports whether the restore is of one table, over a live one.
func (l *load) replacesOneTable(live catalog) bool {
	return l.table != "" && !l.copies() && slices.ContainsFunc(live.of(kindTable), l.replaces)
}

// newerColumns names the live table's columns that the backup lacks.
func (l *load) newerColumns(ctx context.Context) (lost []string, err error) {
	live, err := l.columns(ctx, l.name)
	if err != nil {
		return nil, err
	}
	staged, err := l.columns(ctx, l.staging)
	for _, c := range live[l.table] {
		if !slices.ContainsFunc(staged[l.table], func(other column) bool { return strings.EqualFold(other.name, c.name) }) {
			lost = append(lost, describe("column", l.name, l.table, c.name)+", which the backup lacks")
		}
	}
	return lost, err
}

// keepCounter gives the staged table the live one's AUTO_INCREMENT if that is higher, since other tables may still hold the ids in between.
func (l *load) keepCounter(ctx context.Context) error {
	live, err := l.counter(ctx, l.name)
	if err != nil {
		return err
	}
	staged, err := l.counter(ctx, l.staging)
	if err != nil || live <= staged {
		return err
	}
	conn, err := l.session(ctx, l.lenient, fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", identifier(l.staging, l.table), live))
	if err != nil {
		return err
	}
	return conn.Close()
}

// counter returns the table's AUTO_INCREMENT, or 0 if it has none.
// It reads the table's definition, since MySQL answers from a cache in information_schema.
func (l *load) counter(ctx context.Context, database string) (uint64, error) {
	rows, err := l.query(ctx, "SHOW CREATE TABLE "+identifier(database, l.table))
	if err != nil {
		return 0, err
	}
	words := tokenize(rows[0][1], quoting{})
	for i, word := range words {
		if word.is("AUTO_INCREMENT") && words.at(i+1).is("=") {
			return strconv.ParseUint(words.at(i+2).text, 10, 64)
		}
	}
	return 0, nil
}

// listKeyColumns has a row for each column of the foreign keys from or to a table.
const listKeyColumns = `SELECT constraint_name, table_schema, table_name, column_name, referenced_table_schema, referenced_table_name, referenced_column_name
	FROM information_schema.key_column_usage WHERE table_schema NOT IN ('mysql', 'sys', 'performance_schema', 'information_schema', ?)
	AND referenced_table_name IS NOT NULL AND (table_schema = ? AND table_name = ? OR referenced_table_schema = ? AND referenced_table_name = ?)`

// warnOfOrphans names each foreign key from or to the restored table that has rows with no parent.
func (l *load) warnOfOrphans(ctx context.Context) {
	type key struct{ name, child, parent string }
	filled, equal := map[key][]string{}, map[key][]string{}
	rows, err := l.query(ctx, listKeyColumns, l.old, l.name, l.table, l.name, l.table)
	for _, row := range rows {
		k := key{row[0], identifier(row[1], row[2]), identifier(row[4], row[5])}
		filled[k] = append(filled[k], "c."+identifier(row[3])+" IS NOT NULL")
		equal[k] = append(equal[k], "p."+identifier(row[6])+" = c."+identifier(row[3]))
	}
	for k := range filled {
		orphans := fmt.Sprintf("FROM %s c WHERE %s AND NOT EXISTS (SELECT 1 FROM %s p WHERE %s)",
			k.child, strings.Join(filled[k], " AND "), k.parent, strings.Join(equal[k], " AND "))
		count, failure := l.value(ctx, "SELECT COUNT(*) "+orphans)
		if failure != nil {
			err = failure
		} else if count != "0" {
			l.run.Warnf("%s rows now break the foreign key %q; find them with SELECT * %s", count, k.name, orphans)
		}
	}
	if err != nil {
		l.run.Warnf("cannot check the table's foreign keys (%v); look for rows that have lost their parent", err)
	}
}
