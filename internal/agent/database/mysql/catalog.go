package mysql

import (
	"context"
	"slices"
	"strings"
)

// entry is an object that a database has.
type entry struct {
	kind kind
	name string
	// table is the table that a trigger belongs to.
	table string
	// engine is a table's storage engine. It is empty if the server cannot open the table.
	engine    string
	versioned bool
	// hidden means that the account may not read a routine's definition.
	hidden bool
}

// catalog lists what the account can see in a database.
type catalog []entry

// catalog lists the objects of a database. It compares the database's name again, since information_schema partly ignores case and accents.
func (s *server) catalog(ctx context.Context, database string) (catalog, error) {
	var all catalog
	for _, query := range []string{
		"SELECT table_schema, table_type, table_name, engine FROM information_schema.tables WHERE table_schema = ?",
		"SELECT event_object_schema, 'TRIGGER', trigger_name, event_object_table FROM information_schema.triggers " +
			"WHERE event_object_schema = ? ORDER BY action_order",
		"SELECT routine_schema, routine_type, routine_name, LENGTH(routine_definition) > 0 FROM information_schema.routines WHERE routine_schema = ?",
		"SELECT event_schema, 'EVENT', event_name, '' FROM information_schema.events WHERE event_schema = ?",
	} {
		rows, err := s.query(ctx, query, s.key(database))
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if s.key(row[0]) == s.key(database) {
				all = append(all, newEntry(kind(row[1]), row[2], row[3]))
			}
		}
	}
	return all, nil
}

func newEntry(what kind, name, detail string) entry {
	switch {
	case what == kindTrigger:
		return entry{kind: what, name: name, table: detail}
	case what.class() == kindRoutine:
		return entry{kind: what, name: name, hidden: detail != "1"}
	case what == kindView, what == kindEvent, what == kindSequence:
		return entry{kind: what, name: name, engine: detail}
	}
	return entry{kind: kindTable, name: name, engine: detail, versioned: what == "SYSTEM VERSIONED"}
}

// of returns the entries of these classes.
func (c catalog) of(classes ...kind) catalog {
	return c.where(func(e entry) bool { return slices.Contains(classes, e.kind.class()) })
}

func (c catalog) where(wanted func(entry) bool) catalog {
	return slices.DeleteFunc(slices.Clone(c), func(e entry) bool { return !wanted(e) })
}

// foreignEngines show rows that are stored elsewhere. The vendors' programs dump only the definitions of their tables.
var foreignEngines = []string{"MRG_MYISAM", "FEDERATED", "CONNECT", "OQGRAPH", "SPIDER", "VP"}

func (e entry) holdsRows() bool {
	return e.kind == kindTable && !slices.Contains(foreignEngines, strings.ToUpper(e.engine))
}

// column describes one column of a table.
type column struct {
	name string
	// dataType is the type's name, such as enum, and fullType is its whole definition, such as enum('a','b').
	dataType, fullType string
	charset, byDefault string
	// generated is the expression of a generated column, or ROW START or ROW END.
	generated string
}

// columns returns the columns of each table and view in a database.
func (s *server) columns(ctx context.Context, database string) (map[string][]column, error) {
	rows, err := s.query(ctx, `SELECT table_schema, table_name, column_name, data_type, column_type, character_set_name, column_default, generation_expression
		FROM information_schema.columns WHERE table_schema = ? ORDER BY ordinal_position`, s.key(database))
	all := map[string][]column{}
	for _, row := range rows {
		if s.key(row[0]) == s.key(database) {
			all[row[1]] = append(all[row[1]], column{row[2], strings.ToLower(row[3]), row[4], row[5], row[6], row[7]})
		}
	}
	return all, err
}

func (s *server) databases(ctx context.Context) ([]string, error) {
	names, err := s.list(ctx, "SHOW DATABASES")
	slices.Sort(names)
	return names, err
}

// isSystem reports whether a database belongs to the server or to a restore, or is only a subdirectory of the data directory.
// The metadata of an InnoDB Cluster describes the members that it has now.
func isSystem(name string) bool {
	own := []string{"mysql", "sys", "information_schema", "performance_schema", "ndbinfo", "lost+found", "#mysql50#lost+found"}
	return slices.Contains(own, name) || strings.HasPrefix(name, "#mysql50#.") || strings.HasPrefix(name, "mysql_innodb_cluster_metadata") ||
		workingName.MatchString(name) || undoName.MatchString(name)
}
