package mysql

import (
	"bufio"
	"context"
	sqldriver "database/sql/driver"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The vendors' programs read values as text in one character set. That rounds a FLOAT to six digits, drops the sign of a zero,
// and changes characters that Unicode does not map one to one. This file writes the rows of such databases from their stored values.

const (
	// insertSize is where an INSERT is ended. It is below the max_allowed_packet of any server.
	insertSize = 512 << 10
	// insertTables also ends an INSERT, since each call of JSON_TABLE takes about 100 kB of the server's memory until then.
	insertTables = 100
	rowStart     = "ROW START"
	rowEnd       = "ROW END"
)

// losslessCharsets survive the way to utf8mb4 and back.
var losslessCharsets = []string{"", "binary", "latin1", "utf8", "utf8mb3", "utf8mb4"}

// needsOwnRows reports whether the vendor's program could change a value in one of the tables.
func needsOwnRows(tables catalog, columns map[string][]column) bool {
	lossy := func(c column) bool {
		// As text, a member that is empty cannot be told from an invalid value, or from an empty set.
		emptyMember := c.hasMembers() && strings.Contains(c.fullType, "''")
		return slices.Contains([]string{"float", "double", "json"}, c.dataType) || emptyMember || !slices.Contains(losslessCharsets, c.charset)
	}
	return slices.ContainsFunc(tables, func(e entry) bool {
		return e.holdsRows() && (e.versioned || slices.ContainsFunc(columns[e.name], lossy))
	})
}

func (c column) hasMembers() bool { return c.dataType == "enum" || c.dataType == "set" }

// style is how a column's bytes are written.
type style int

const (
	asHex style = iota
	asText
	asTextIfASCII
	asNumber
	// asJSON is for a column that is selected after the types in it.
	asJSON
)

func (c column) style() style {
	switch {
	case c.hasMembers(), strings.HasSuffix(c.dataType, "int") && !strings.HasSuffix(c.dataType, "point"), c.dataType == "decimal":
		return asNumber
	case strings.HasPrefix(c.charset, "utf8"), slices.Contains([]string{"date", "time", "datetime", "timestamp", "uuid", "inet4", "inet6"}, c.dataType):
		return asText
	case c.charset == "latin1", c.charset == "ascii":
		return asTextIfASCII
	}
	return asHex
}

// storedColumns returns the columns that an INSERT has to give values for.
func storedColumns(all []column, history bool) []column {
	stored := slices.DeleteFunc(slices.Clone(all), func(c column) bool {
		return c.generated != "" && (!history || c.generated != rowStart && c.generated != rowEnd)
	})
	if history && !slices.ContainsFunc(stored, func(c column) bool { return c.generated == rowStart }) {
		stored = append(stored, column{name: "row_start", dataType: "timestamp"}, column{name: "row_end", dataType: "timestamp"})
	}
	return stored
}

func (d *dump) writeRows(ctx context.Context, snapshot session, out *bufio.Writer, table string) error {
	var names, selected []string
	var styles []style
	inJSON := map[int]*documents{}
	for i, c := range storedColumns(d.columnsOf[table], d.histories[table]) {
		name, how := identifier(c.name), c.style()
		if c.dataType == "json" {
			column, err := d.documents(ctx, snapshot, table, c.name)
			if err != nil {
				return fmt.Errorf("reading %s: %w", describe(kindTable, d.name, table), err)
			}
			defer d.reportLostTypes(table, c.name, column)
			selected, how, inJSON[i] = append(selected, column.types), asJSON, column
		}
		names, styles = append(names, name), append(styles, how)
		if c.hasMembers() {
			name = "CAST(" + name + " AS UNSIGNED)"
		}
		selected = append(selected, name)
	}
	// The constant is for a table that has only generated columns.
	query := "SELECT " + strings.Join(append(selected, "0"), ", ") + " FROM " + identifier(d.name, table)
	// Older dump programs have just chosen utf8mb3 for the table's definition, in which an emoji loads as question marks.
	fmt.Fprintln(out, "SET character_set_client = utf8mb4;")
	if d.histories[table] {
		query += " FOR SYSTEM_TIME ALL"
		fmt.Fprintln(out, "SET system_versioning_insert_history = 1;")
		defer fmt.Fprintln(out, "SET system_versioning_insert_history = 0;")
	}
	insert := &inserts{out: out, head: "INSERT INTO " + identifier(table) + " (" + strings.Join(names, ", ") + ") VALUES\n", styles: styles, inJSON: inJSON}
	err := snapshot.Raw(func(conn any) error { return eachRow(ctx, conn.(sqldriver.ConnPrepareContext), query, insert.add) })
	if err == nil {
		err = insert.flush()
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", describe(kindTable, d.name, table), err)
	}
	d.rows[table] = insert.rows
	d.noteLength(table, insert.longest)
	return nil
}

// eachRow visits each row of a query. It prepares the query, since only then does the server send floating-point numbers as they are stored.
func eachRow(ctx context.Context, conn sqldriver.ConnPrepareContext, query string, do func([]sqldriver.Value) error) error {
	prepared, err := conn.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer prepared.Close()
	rows, err := prepared.(sqldriver.StmtQueryContext).QueryContext(ctx, nil)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make([]sqldriver.Value, len(rows.Columns()))
	for {
		if err := rows.Next(row); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := do(row); err != nil {
			// Closing the rows would read all that are left.
			return errors.Join(err, conn.(io.Closer).Close())
		}
	}
}

// inserts writes the rows of one table, each on a line.
type inserts struct {
	out    io.Writer
	head   string
	styles []style
	inJSON map[int]*documents

	pending []byte
	// tables counts the calls of JSON_TABLE in pending.
	tables  int
	rows    int64
	longest int
}

func (w *inserts) add(row []sqldriver.Value) error {
	if len(w.pending) == 0 {
		w.pending = append(w.pending, w.head...)
	} else {
		w.pending = append(w.pending, ",\n"...)
	}
	w.pending = append(w.pending, '(')
	for i, style := range w.styles {
		if i > 0 {
			w.pending = append(w.pending, ',')
		}
		var types []byte
		if style == asJSON {
			types, _ = row[0].([]byte)
			row = row[1:]
		}
		if text, given := row[0].([]byte); given && style == asJSON {
			var tables int
			w.pending, tables = w.inJSON[i].append(w.pending, text, string(types))
			w.tables += tables
		} else {
			w.pending = appendValue(w.pending, row[0], style)
		}
		row = row[1:]
	}
	w.pending = append(w.pending, ')')
	w.rows++
	if len(w.pending) < insertSize && w.tables < insertTables {
		return nil
	}
	return w.flush()
}

func (w *inserts) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	w.longest = max(w.longest, len(w.pending))
	_, err := w.out.Write(append(w.pending, ";\n"...))
	w.pending, w.tables = w.pending[:0], 0
	return err
}

func appendValue(out []byte, value sqldriver.Value, how style) []byte {
	switch value := value.(type) {
	case nil:
		return append(out, "NULL"...)
	case int64:
		return strconv.AppendInt(out, value, 10)
	case float32:
		// The server reads a double and rounds that, so the shortest form of the float could be rounded twice.
		return strconv.AppendFloat(out, float64(value), 'e', -1, 64)
	case float64:
		return strconv.AppendFloat(out, value, 'e', -1, 64)
	case []byte:
		switch {
		case how == asNumber:
			return append(out, value...)
		case how == asText, len(value) == 0, how == asTextIfASCII && isASCII(value):
			return appendLiteral(out, value, true)
		}
		return hex.AppendEncode(append(out, "0x"...), value)
	}
	return fmt.Append(out, value) // an unsigned number
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

// escapes has the letter that follows the backslash, for each byte that needs one.
var escapes = [256]byte{0: '0', '\n': 'n', '\r': 'r', 0x1a: 'Z', '\'': '\'', '\\': '\\'}

func appendLiteral(out, text []byte, oneLine bool) []byte {
	out = append(out, '\'')
	done := 0
	for i, c := range text {
		if escapes[c] != 0 && (oneLine || c != '\n' && c != '\r') {
			out, done = append(append(out, text[done:i]...), '\\', escapes[c]), i+1
		}
	}
	return append(append(out, text[done:]...), '\'')
}
