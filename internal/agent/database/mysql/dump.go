package mysql

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
)

// dump is one attempt to store one database.
type dump struct {
	*backup
	name string
	size int64

	planned   catalog
	columnsOf map[string][]column
	gaps      gaps
	// missing is reported only if the attempt succeeds.
	missing []string
	// locks means that writers have to wait, because a table has no transactions.
	locks bool
	// ownRows means that the vendor's program dumps only the definitions.
	ownRows bool
	// histories has the system-versioned tables whose old rows are stored.
	histories map[string]bool
	spellings map[string]map[string]spelling

	rows    map[string]int64
	seen    map[entry]bool
	longest int
	// oversized has the tables with a statement that is too long for any server.
	oversized map[string]bool
}

func (d *dump) store(ctx context.Context) error {
	if d.locks {
		d.run.Logf("Dumping %q. Writers wait meanwhile, since it has tables without transactions.", d.name)
	} else {
		d.run.Logf("Dumping %q.", d.name)
	}
	err := d.to.Put(ctx, database.StreamName(d.name, dumpSuffix), d.size, func(ctx context.Context, to io.Writer) error {
		out, write := bufio.NewWriterSize(to, streamBuffer), d.writeVendors
		if d.ownRows {
			write = d.writeWithOwnRows
		}
		if err := write(ctx, out); err != nil {
			return err
		}
		if err := d.writeEvents(ctx, out); err != nil {
			return err
		}
		if err := d.verify(ctx); err != nil {
			return err
		}
		return out.Flush()
	})
	if denied(err) && d.locks {
		return fmt.Errorf("%w; its tables without transactions need %s", err, d.grantCure(d.name, "LOCK TABLES"))
	}
	if err != nil {
		return err
	}
	for _, text := range d.missing {
		d.run.Missingf("%s", text)
	}
	if len(d.channels) > 0 && len(d.planned.of(kindEvent)) > 0 {
		d.run.Warnf("a replica has its source's events disabled, so enable those of %q after a restore with ALTER EVENT", d.name)
	}
	d.manifest.SetRows(d.name, d.rows)
	d.contents.add(d.name, d.gaps, d.longest)
	return nil
}

func (d *dump) dumper(ctx context.Context, args ...string) *database.Tool {
	// Percona XtraDB Cluster refuses LOCK TABLES in a load.
	args = append(args, "--hex-blob", "--no-tablespaces", "--skip-add-locks", "--skip-dump-date")
	for _, what := range []kind{kindRoutine, kindTrigger, kindEvent} {
		if plural := strings.ToLower(string(what)) + "s"; d.gaps.lacks(what) || what == kindEvent && d.ownEvents() {
			args = append(args, "--skip-"+plural)
		} else {
			args = append(args, "--"+plural)
		}
	}
	for _, table := range d.gaps.Tables {
		args = append(args, "--ignore-table="+d.name+"."+table)
	}
	if d.gaps.none() {
		args = append(args, "--add-drop-database")
	}
	if d.flavor == mySQL {
		// With GTIDs the dump would load only into a server with no history, and bypass its replicas.
		args = append(args, "--set-gtid-purged=OFF")
		if !d.atLeast(8, 0) {
			args = append(args, "--loose-column-statistics=0")
		}
	}
	return d.tool(ctx, d.tools.dumper, append(args, "--databases", "--", d.name)...)
}

func (d *dump) writeVendors(ctx context.Context, out *bufio.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	consistency := "--single-transaction"
	if d.locks {
		consistency = "--lock-tables"
	}
	tool := d.dumper(ctx, consistency)
	in, err := tool.StdoutPipe()
	if err != nil {
		return err
	}
	if err := tool.Start(); err != nil {
		return err
	}
	if err = d.copy(out, in, func(string) error { return nil }); err != nil {
		stop()
	}
	// A program that has failed by itself explains why its output broke off.
	if failure := tool.Explain(tool.Wait()); failure != nil && (err == nil || tool.ProcessState.Exited()) {
		return failure
	}
	return err
}

// writeWithOwnRows writes the vendor's definitions with rows that it reads itself.
// It takes its snapshot first, so that no counter or sequence in the definitions is behind the rows.
func (d *dump) writeWithOwnRows(ctx context.Context, out *bufio.Writer) error {
	tables, begin := map[string]bool{}, []string{"START TRANSACTION WITH CONSISTENT SNAPSHOT"}
	var locks []string
	for _, e := range d.planned.of(kindTable) {
		tables[e.name] = e.holdsRows()
		if e.holdsRows() {
			locks = append(locks, identifier(d.name, e.name)+" READ")
		}
	}
	if d.locks && len(locks) > 0 {
		begin = []string{"SET autocommit = 0", "LOCK TABLES " + strings.Join(locks, ", ")}
	}
	snapshot, err := d.session(ctx, append([]string{
		"SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
		"SET character_set_results = binary, group_concat_max_len = 1 << 30",
	}, begin...)...)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	tool := d.dumper(ctx, "--no-data", "--skip-lock-tables")
	definitions, err := tool.Output()
	if err != nil {
		return tool.Explain(err)
	}
	return d.copy(out, bytes.NewReader(definitions), func(table string) error {
		holdsRows, planned := tables[table]
		switch {
		case !planned:
			return errChanged
		case !holdsRows:
			return nil
		}
		return d.writeRows(ctx, snapshot, out, table)
	})
}

// The dump programs set the first mode. Without the second, a date such as February 30 would silently load as zeros.
const (
	vendorsMode = "SQL_MODE='NO_AUTO_VALUE_ON_ZERO'"
	loadingMode = "SQL_MODE='NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'"
)

// copy passes on the vendor's dump, notes what it holds, and calls created after each table's definition.
func (d *dump) copy(out *bufio.Writer, in io.Reader, created func(table string) error) error {
	scan := newScanner(in)
	for scan.next() {
		s, data := scan.statement(), scan.data
		if s.verb != "INSERT" {
			d.longest = max(d.longest, len(scan.text()))
		}
		switch {
		case s.verb == "INSERT":
			d.noteLength(s.name.name(), len(scan.text()))
			d.rows[s.name.name()] += s.rows
		case s.verb == "SET":
			data = bytes.Replace(data, []byte(vendorsMode), []byte(loadingMode), 1)
		case s.creates(kindTable):
			data = slices.Concat(scan.lead(), []byte(respell(s, d.spellings[s.name.name()])), []byte(";\n"))
		}
		if _, err := out.Write(data); err != nil {
			return err
		}
		if s.verb == "CREATE" && !s.placeholder {
			d.seen[entry{kind: s.kind, name: s.name.name()}] = true
		}
		if s.creates(kindTable) {
			if err := created(s.name.name()); err != nil {
				return err
			}
		}
	}
	if scan.err != nil {
		return scan.err
	}
	_, err := out.Write(scan.lead())
	return err
}

// verify checks that the plan has held until the end, and that the dump has each object that was there all along.
func (d *dump) verify(ctx context.Context) error {
	now, err := d.catalog(ctx, d.name)
	if err != nil {
		return err
	}
	columns, err := d.columns(ctx, d.name)
	if err != nil {
		return err
	}
	wasDumped := func(e entry) bool { return d.seen[entry{kind: e.kind, name: e.name}] }
	dumped := now.where(wasDumped)
	altered := slices.ContainsFunc(dumped.of(kindTable), func(e entry) bool { return !slices.Equal(columns[e.name], d.columnsOf[e.name]) })
	if d.ownRows && altered || !d.ownRows && needsOwnRows(dumped, columns) || !d.locks && d.needsLock(dumped) {
		return errChanged
	}
	for _, e := range d.planned {
		switch {
		case wasDumped(e) && e.holdsRows():
			d.rows[e.name] += 0
		case !wasDumped(e) && slices.Contains(now, e):
			d.passedOver(e)
		}
	}
	for _, table := range slices.Sorted(maps.Keys(d.oversized)) {
		d.gaps.Tables = append(d.gaps.Tables, table) // so a restore skips it, and loads the rest
		delete(d.rows, table)
		d.missf("%s has a row that takes more than 1 GiB as SQL, which no server loads; shorten it, or leave the table out with %s",
			describe(kindTable, d.name, table), d.run.Options.ExcludeOption(d.name, table))
	}
	return nil
}

// noteLength records the length of an INSERT into a table.
func (d *dump) noteLength(table string, length int) {
	if length > largestPacket-packetMargin {
		d.oversized[table] = true
	} else {
		d.longest = max(d.longest, length)
	}
}

func (d *dump) passedOver(e entry) {
	cure := "use the programs of the server's own version"
	if class := e.kind.class(); class == kindTable || class == kindView {
		d.gaps.Tables = append(d.gaps.Tables, e.name)
		cure += ", or leave it out with " + d.run.Options.ExcludeOption(d.name, e.name)
	} else if !d.gaps.lacks(class) {
		d.gaps.Kinds = append(d.gaps.Kinds, class)
	}
	d.missf("the dump program has passed over %s; %s", describe(e.kind, d.name, e.name), cure)
}
