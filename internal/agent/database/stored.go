package database

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

const (
	manifestStream = "manifest.json"
	databaseDir    = "databases/"
)

// Manifest describes the source of a backup. It is stored as the stream manifest.json, which backups of the first format lack.
type Manifest struct {
	// Version is the server's, as it states it.
	Version string `json:"version,omitempty"`
	// Settings are those of the server that decide whether a backup loads. They hold no secret.
	Settings map[string]string `json:"settings,omitempty"`
	// Excluded is the option exclude of the backup.
	Excluded []string `json:"excluded,omitempty"`
	// Rows has, by database and table, how many rows the dump holds. Use SetRows and RowsOf.
	Rows map[string]map[string]int64 `json:"rows,omitempty"`
}

var manifestLock sync.Mutex

// SetRows notes the rows of each table that a database's dump holds. It may be called from several goroutines.
func (m *Manifest) SetRows(database string, rows map[string]int64) {
	manifestLock.Lock()
	defer manifestLock.Unlock()
	if m.Rows == nil {
		m.Rows = map[string]map[string]int64{}
	}
	m.Rows[Escape(database)] = rows
}

// RowsOf returns what SetRows noted, or nil.
func (m *Manifest) RowsOf(database string) map[string]int64 { return m.Rows[Escape(database)] }

// PutJSON stores a value as a stream.
func PutJSON(ctx context.Context, to *streams.Writer, name string, value any) error {
	return to.Put(ctx, name, 0, func(_ context.Context, out io.Writer) error {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

// ReadJSON reads what PutJSON has stored. It leaves value as it is if the backup lacks the stream, as one of the first format does.
func ReadJSON(ctx context.Context, from *streams.Reader, name string, value any) error {
	if _, stored := from.Size(name); !stored {
		return nil
	}
	if err := from.Read(ctx, name, func(in io.Reader) error { return json.NewDecoder(in).Decode(value) }); err != nil {
		return fmt.Errorf("reading the backup's %s: %w", name, err)
	}
	return nil
}

// PutText stores a stream that is in memory.
func PutText(ctx context.Context, to *streams.Writer, name, text string) error {
	return to.Put(ctx, name, 0, func(_ context.Context, out io.Writer) error {
		_, err := io.WriteString(out, text)
		return err
	})
}

// Escape makes a database's name one part of a path, in valid UTF-8.
func Escape(name string) string {
	var out strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if r == '%' || r == '/' || r == utf8.RuneError || r < utf8.RuneSelf && unicode.IsControl(r) {
			for _, b := range []byte(name[:size]) {
				fmt.Fprintf(&out, "%%%02X", b)
			}
		} else {
			out.WriteRune(r)
		}
		name = name[size:]
	}
	return out.String()
}

// StreamName names the dump of a database, as in databases/shop.sql for the suffix .sql.
func StreamName(database, suffix string) string { return databaseDir + Escape(database) + suffix }

// Stored returns the name of each database's stream, by database. With the option database it returns only that one.
func (r *Run) Stored(from *streams.Reader, suffix string) (map[string]string, error) {
	stored := map[string]string{}
	var quoted []string
	for _, stream := range from.Names() {
		escaped, inDir := strings.CutPrefix(stream, databaseDir)
		escaped, fits := strings.CutSuffix(escaped, suffix)
		if name, err := url.PathUnescape(escaped); inDir && fits && err == nil {
			stored[name], quoted = stream, append(quoted, strconv.Quote(name))
		}
	}
	wanted := r.Options.Database
	switch {
	case wanted == "":
		return stored, nil
	case stored[wanted] == "":
		return nil, errs.New(errs.NoMatch, "the backup has no database %q, so nothing was changed; it has: %s", wanted, errs.Some(quoted, ", "))
	}
	return map[string]string{wanted: stored[wanted]}, nil
}

// QueryDatabase returns the database that a drill's query is for. It skips the server's own databases, such as postgres.
func (r *Run) QueryDatabase(restored []string, own ...string) (string, error) {
	if r.Options.QueryDatabase != "" || len(restored) == 0 {
		return r.Options.QueryDatabase, nil
	}
	candidates := slices.DeleteFunc(slices.Clone(restored), func(name string) bool { return slices.Contains(own, name) })
	if len(candidates) > 1 && r.Options.Query != "" {
		return "", errs.New(errs.Ambiguous, "the backup has several databases; say which the query is for with --option queryDatabase=NAME")
	}
	return append(candidates, restored...)[0], nil
}
