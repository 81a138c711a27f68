package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/storage/streams"
)

// notesStream has the notes of each database, by its escaped name. Backups of the first format lack it.
const notesStream = "databases.json"

// notes are what a restore has to know about a dump, and cannot read from it.
type notes struct {
	// WithoutRows names the tables whose rows the dump lacks, as SCHEMA.TABLE.
	WithoutRows []string `json:"withoutRows,omitempty"`
	// Partial means that the dump also lacks some tables' definitions, on which other objects may depend.
	Partial bool `json:"partial,omitempty"`
	// Size is that of the tables and indexes in the source, by its statistics. Progress is measured against it.
	Size int64 `json:"size,omitempty"`
	// Monetary is the lc_monetary in which values of the type money are written, if there are any.
	Monetary string `json:"monetary,omitempty"`
	// FullCopies describes each table that is also stored with its generated columns, by its rowsKey.
	FullCopies map[string]fullCopy `json:"fullCopies,omitempty"`
}

func storeNotes(ctx context.Context, to *streams.Writer, all map[string]notes) error {
	text, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	return database.PutText(ctx, to, notesStream, string(text)+"\n")
}

func readNotes(ctx context.Context, from *streams.Reader) (all map[string]notes, err error) {
	if _, stored := from.Size(notesStream); !stored {
		return nil, nil
	}
	text, err := from.Text(ctx, notesStream)
	if err == nil {
		err = json.Unmarshal([]byte(text), &all)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the backup's %s: %w", notesStream, err)
	}
	return all, nil
}
