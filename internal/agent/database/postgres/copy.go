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

// copyData streams some of a dump's data entries into tables. targets has the table for each, by the entry's ID.
func copyData(ctx context.Context, c conn, from *streams.Reader, stream string, targets map[int]string) error {
	left := len(targets)
	if left == 0 {
		return nil
	}
	allRead := errors.New("the rest of the dump is not needed")
	err := from.Read(ctx, stream, func(in io.Reader) error {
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
