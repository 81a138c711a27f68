package postgres

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// Only a query shows the values of generated columns, and planning one can run the code of the table's indexes.
// So another user's table is read by a temporary function that has only that user's rights.

// source returns the statements that prepare the reading of a table, and what to select from. schemas, if set, are the search_path for planning.
func (t computedTable) source(schemas []string) (prepare, from string) {
	if t.owner == "" && schemas == nil {
		return "", "ONLY " + t.sql()
	}
	prepare = "CREATE FUNCTION pg_temp.belay_rows() RETURNS SETOF " + t.sql() + " LANGUAGE sql STABLE SECURITY DEFINER AS " + literal("TABLE ONLY "+t.sql())
	var path []string
	for _, schema := range schemas {
		path = append(path, ident(schema))
	}
	if path != nil {
		prepare += " SET search_path = " + strings.Join(path, ", ")
	}
	if t.owner != "" {
		prepare += "; ALTER FUNCTION pg_temp.belay_rows() OWNER TO " + ident(t.owner)
	}
	// In a FROM clause, the function would first write all rows to a temporary file.
	return prepare + ";", "(SELECT (whole).* FROM (SELECT pg_temp.belay_rows() whole OFFSET 0) wrapped) unwrapped"
}

// lacksName reports whether a statement has failed on a name that the search_path does not lead to.
func lacksName(err error) bool {
	return slices.Contains([]string{undefinedTable, undefinedFunction, undefinedObject}, codeOf(err))
}

// storeCopy stores a table, which has to have as many rows as in the dump.
func (b *dumping) storeCopy(ctx context.Context, c conn, stream string, table computedTable, rows int64) (fullCopy, error) {
	stored, err := b.tryCopy(ctx, c, stream, table, rows, nil)
	if !lacksName(err) {
		return stored, err
	}
	// The function of an index names objects without their schema, so it needs the database's own search_path.
	var schemas []string
	err = c.undone(ctx, "SET LOCAL search_path TO DEFAULT", func() (err error) {
		schemas, err = c.column(ctx, "SELECT pg_catalog.unnest(pg_catalog.current_schemas(false))")
		return err
	})
	if err != nil {
		return fullCopy{}, err
	}
	return b.tryCopy(ctx, c, stream, table, rows, append(schemas, table.schema))
}

func (b *dumping) tryCopy(ctx context.Context, c conn, stream string, table computedTable, rows int64, schemas []string) (fullCopy, error) {
	prepare, from := table.source(schemas)
	sum := newRowSum()
	err := c.undone(ctx, prepare+"SET TRANSACTION READ ONLY", func() error {
		return b.to.Put(ctx, stream, table.size, func(ctx context.Context, out io.Writer) error {
			buffered := bufio.NewWriterSize(io.MultiWriter(out, sum), pipeBuffer)
			done, err := c.CopyTo(ctx, buffered, copyOut(table.columns, from))
			if err == nil && done.RowsAffected() != rows {
				return errAltered
			}
			return cmp.Or(err, buffered.Flush())
		})
	})
	return fullCopy{Columns: database.Escape(table.columns), Sum: sum.total}, err
}

// undone runs a script and then do, and rolls the enclosing transaction back to where it was.
func (c conn) undone(ctx context.Context, script string, do func() error) error {
	err := c.exec(ctx, "SAVEPOINT undone", script)
	if err == nil {
		err = do()
	}
	return cmp.Or(err, c.exec(ctx, "ROLLBACK TO undone; RELEASE undone"))
}
