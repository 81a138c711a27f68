package mysql

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// filter writes the part of a dump that creates and fills tables, for a client whose default database is the staging one.
// Nothing that names the live database gets through. The other objects are put aside, each with the settings that it was made under.
type filter struct {
	*load
	out *bufio.Writer
	// rows, if it is not nil, takes the rows in place of out.
	rows     *lanes
	settings map[string]string
	// collation is what the dump has altered the database to for the next object.
	collation string
}

func (l *load) filter(ctx context.Context, to io.Writer, rows *lanes, in io.Reader) error {
	f := &filter{load: l, out: bufio.NewWriterSize(to, streamBuffer), rows: rows, settings: map[string]string{}}
	f.writeToAll(l.lenient)
	if l.run.Action == database.Drill {
		f.writeToAll("SET sql_log_bin = 0") // the log would double the room that a drill needs
	}
	scan := newScanner(in)
	for scan.next() {
		s := scan.statement()
		if s.verb != "INSERT" {
			if err := f.pass(ctx, s); err != nil {
				return err
			}
		} else if l.wants(s.name.name()) {
			// The server would close the connection on such a statement without saying why.
			if l.packetLimit > 0 && len(scan.text()) >= l.packetLimit {
				return fmt.Errorf("%s has rows that are too long for the server until root has run SET GLOBAL %s = %d",
					describe(kindTable, l.name, s.name.name()), packetLimit, largestPacket)
			}
			if err := f.writeRows(s.name.name(), scan.data[scan.start:]); err != nil {
				return err
			}
		}
	}
	if scan.err != nil {
		return scan.err
	}
	f.writeToAll("COMMIT")
	return f.out.Flush()
}

// write buffers a statement. An error shows at the next write of rows, or at the final flush.
func (f *filter) write(statement string) { _, _ = f.out.WriteString(statement + ";\n") }

// writeToAll sends a statement that concerns the session to every client of the load.
func (f *filter) writeToAll(statement string) {
	f.write(statement)
	if f.rows != nil {
		f.rows.addToAll(statement + ";\n")
	}
}

func (f *filter) writeRows(table string, statement []byte) error {
	if f.rows != nil {
		return f.rows.add(table, statement)
	}
	_, err := f.out.Write(statement)
	return err
}

func (f *filter) pass(ctx context.Context, s statement) error {
	switch {
	case s.placeholder, slices.Contains([]string{"", "DROP", "USE", "LOCK", "UNLOCK"}, s.verb):
	case s.verb == "SET":
		f.set(s)
	case s.verb == "COMMIT":
		f.writeToAll(s.text)
	case s.creates(kindDatabase):
		f.options = s.tail()
		if f.table == "" && strings.TrimSpace(f.options) != "" {
			f.write("ALTER DATABASE " + identifier(f.staging) + f.options)
		}
	case s.kind == kindDatabase && f.collation == "":
		f.collation = s.tail()
	case s.kind == kindDatabase:
		f.collation = ""
	case s.kind.class() == kindTable && !f.wants(s.name.name()):
	case s.verb == "ANALYZE":
		return f.writeRows(s.name.name(), []byte(s.text+";\n"))
	case s.creates(kindTable):
		f.createTable(ctx, s)
	case s.verb == "CREATE" && s.kind != "":
		f.putAside(s)
	case s.kind.class() != kindTable && (s.verb == "CREATE" || s.verb == "ALTER"):
		return fmt.Errorf("the dump has a statement that this version of Belay does not know, %s %s; load the dump with the vendor's client",
			s.verb, s.tokens.at(1).text)
	default:
		f.write(s.text)
	}
	return nil
}

func (f *filter) set(s statement) {
	match := objectSetting.FindStringSubmatch(s.text)
	switch {
	case match == nil:
		f.writeToAll(strings.Replace(s.text, vendorsMode, loadingMode, 1))
	case strings.HasPrefix(match[1], "@"):
	case strings.HasPrefix(match[2], "@"):
		delete(f.settings, match[1])
	default:
		f.settings[match[1]] = match[2]
	}
}

func (f *filter) putAside(s statement) {
	wanted := f.table == ""
	switch s.kind {
	case kindTrigger:
		wanted = f.holds[f.key(s.table.name())] && !f.copies()
	case kindView:
		wanted = wanted && f.wants(s.name.name())
	}
	if !wanted {
		return
	}
	f.objects = append(f.objects, &object{statement: s, owner: f.load, settings: maps.Clone(f.settings), collation: f.collation})
	if s.kind == kindView {
		f.holds[f.key(s.name.name())] = true
	}
}

func (f *filter) createTable(ctx context.Context, s statement) {
	name := s.name.name()
	f.tables, f.holds[f.key(name)] = append(f.tables, name), true
	edits, defaults := postponeSequences(s, f.name, f.staging)
	if len(defaults) > 0 && len(f.defaults) == 0 {
		f.write("CREATE OR REPLACE SEQUENCE " + pendingSequence + " MAXVALUE 2")
		f.write("DO SETVAL(" + pendingSequence + ", 2)")
	}
	f.defaults = append(f.defaults, defaults...)
	if f.copies() {
		edits = append(edits, detach(s)...)
	}
	edits = append(edits, qualifyParents(s, f.name, f.brings)...)
	if clause, tablespace := generalTablespace(s); tablespace != "" {
		// If the account may not list the tablespaces, the load itself shows whether this one exists.
		if count, err := f.value(ctx, "SELECT COUNT(*) FROM information_schema.innodb_tablespaces WHERE name = ?", tablespace); err == nil && count == "0" {
			f.run.Warnf("the server has no tablespace %q, so its tables get files of their own", tablespace)
			edits = append(edits, clause)
		}
	}
	f.write(apply(s.text, edits))
}
