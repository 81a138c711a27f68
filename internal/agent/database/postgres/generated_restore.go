package postgres

import (
	"context"
	"fmt"
	"io"
	"net/url"

	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
)

// hasCopy reports whether the backup has a full copy of an entry's table.
func (s storedRows) hasCopy(table *archive.Entry) bool {
	_, found := s.notes.FullCopies[rowsKey(table.Schema, table.Name)]
	return found
}

// copyOf returns the stream, the columns and the sum of a table's full copy.
func (s storedRows) copyOf(table *archive.Entry) (stream, columns string, sum uint64) {
	key := rowsKey(table.Schema, table.Name)
	columns, _ = url.PathUnescape(s.notes.FullCopies[key].Columns) // no statement is valid without columns
	return fullCopyStream(s.db, key), columns, s.notes.FullCopies[key].Sum
}

// differing returns those of the loaded tables whose rows are not as in their full copies. c has had copySetup.
func (s storedRows) differing(ctx context.Context, c conn, tables archive.Entries) (differing archive.Entries, err error) {
	tables, _ = tables.Split(s.hasCopy)
	if len(tables) == 0 {
		return nil, nil
	}
	if err := c.exec(ctx, readSetup); err != nil {
		return nil, err
	}
	for _, table := range tables {
		sum := newRowSum()
		_, columns, wanted := s.copyOf(table)
		// Planning the query fails if the function of an index does. The values are then not known to be right, and count as differing.
		_, err := c.CopyTo(ctx, sum, copyOut(columns, "ONLY "+ident(table.Schema, table.Name)))
		if err != nil && (!isRefusal(err) || c.TxStatus() != 'I') {
			return nil, err
		}
		if err != nil || sum.total != wanted {
			differing = append(differing, table)
		}
	}
	return differing, nil
}

// describeDiffering says what is lost if the generated columns of some tables stay as the load has computed them.
func (s storedRows) describeDiffering(ctx context.Context, c conn, tables archive.Entries) (lost []string) {
	if len(tables) == 0 {
		return nil
	}
	var names []string
	for _, table := range tables {
		names = append(names, c.readable(ctx, table.Schema+"."+table.Name))
	}
	return []string{fmt.Sprintf("the values of the generated columns of %s in %q, which their functions now compute differently "+
		"(--option table=%s --option as=NAME gives them in a plain table)",
		errs.Some(names, ", "), s.db, names[0])}
}

// ungenerate has the statements that make the generated columns of the table $1 and of its partitions plain ones, and generated again.
// The server has no statement for the second, so both change the catalog, which takes a superuser.
const ungenerate = withTree + `SELECT format(statement, '', attrelid, attnum), format(statement, 's', attrelid, attnum)
	FROM pg_attribute, concat('UPDATE pg_attribute SET attgenerated = %L WHERE attrelid = %s AND attnum = %s') statement
	WHERE attrelid IN (TABLE tree) AND attgenerated = 's'`

// loadCopy loads a table's full copy into target, which takes a superuser if that has generated columns.
// It has to run in a transaction, so that no other session sees the columns as plain ones.
func (s storedRows) loadCopy(ctx context.Context, c conn, table *archive.Entry, target string) error {
	stream, columns, _ := s.copyOf(table)
	return c.whileChanged(ctx, func() error {
		return s.from.Read(ctx, stream, func(in io.Reader) error {
			_, err := c.CopyFrom(ctx, in, "COPY "+target+" ("+columns+") FROM STDIN")
			return err
		})
	}, ungenerate, target)
}

// withRows runs do in a session in the staged database that reads and writes rows as the backup has them.
func (l *loader) withRows(ctx context.Context, do func(conn) error) error {
	return l.inside(ctx, l.into.staged, func(c conn) error {
		if err := c.exec(ctx, copySetup(l.into.definition, l.rows.notes)); err != nil {
			return err
		}
		return do(c)
	})
}

// correctGenerated loads the database again, from the full copies, if the load has computed other values than the source had.
func (l *loader) correctGenerated(ctx context.Context, c conn) error {
	err := l.withRows(ctx, func(c conn) error {
		differing, err := l.rows.differing(ctx, c, l.entries.OfKind("TABLE"))
		l.lost = l.rows.describeDiffering(ctx, c, differing)
		return err
	})
	if err != nil || len(l.lost) == 0 || !l.superuser {
		return err
	}
	l.lost = nil
	l.run.Logf("The functions of %q now compute other values for its generated columns, so it is loaded again with the stored ones.", l.into.name)
	if err := l.stage(ctx, c, l.into, !l.noTablespaces); err != nil {
		return err
	}
	return l.loadInSteps(ctx, c, failedSteps{})
}
