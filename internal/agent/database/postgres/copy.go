package postgres

import (
	"context"
	"errors"
	"io"

	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/storage/streams"
)

// copySetup returns the statements with which a session reads a dump's rows as pg_restore would.
// The dump's text is in the encoding that the database had at the backup, which may differ from its encoding now.
func copySetup(d definition, n notes) string {
	setup := d.encoding + d.escapes + "SET row_security = off; SET xmloption = content; SET array_nulls = on;"
	if n.Monetary != "" {
		setup += "SET lc_monetary = " + literal(n.Monetary)
	}
	return setup
}

// storedRows reads the rows of one database in a backup, from its dump and from its full copies.
type storedRows struct {
	from       *streams.Reader
	db, stream string
	notes      notes
}

func (r *restore) storedRowsOf(db string) storedRows {
	return storedRows{from: r.from, db: db, stream: r.stored[db], notes: r.notesOf(db)}
}

// load streams rows into tables, in a transaction. targets has the table for each of the dump's data entries.
// With exact, it takes a table's full copy if there is one.
func (s storedRows) load(ctx context.Context, c conn, targets map[*archive.Entry]string, exact bool) error {
	dumped := map[int]string{}
	for data, target := range targets {
		if !exact || !s.hasCopy(data) {
			dumped[data.ID] = target
		} else if err := s.loadCopy(ctx, c, data, target); err != nil {
			return err
		}
	}
	return s.loadDumped(ctx, c, dumped)
}

// loadDumped streams some of a dump's data entries into tables. targets has the table for each, by the entry's ID.
func (s storedRows) loadDumped(ctx context.Context, c conn, targets map[int]string) error {
	left := len(targets)
	if left == 0 {
		return nil
	}
	allRead := errors.New("the rest of the dump is not needed")
	err := s.from.Read(ctx, s.stream, func(in io.Reader) error {
		dump, err := archive.Open(in)
		if err != nil {
			return err
		}
		return dump.Scan(func(data *archive.Entry, rows io.Reader) error {
			if targets[data.ID] == "" {
				return nil
			}
			_, columns, _ := match(tokenize(data.Copy), "COPY ? . ?")
			if _, err := c.CopyFrom(ctx, rows, "COPY "+targets[data.ID]+" "+data.Copy[columns[0].start:]); err != nil {
				return err
			}
			left--
			if left == 0 {
				return allRead
			}
			return nil
		})
	})
	if errors.Is(err, allRead) {
		return nil
	}
	return err
}
