package postgres

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/proc"
	"belay.dev/belay/internal/storage/streams"
)

const (
	dumpSuffix        = ".dump"
	rolesStream       = "roles.sql"
	definitionsStream = "definitions.txt"
	pipeBuffer        = 256 << 10
)

// listDatabases lists the databases to back up. It skips the templates, the cloud providers' own databases, and those left by a restore.
// A connection limit of -2 marks a database that is half dropped.
const listDatabases = `SELECT datname FROM pg_database WHERE datconnlimit <> -2
	AND datname !~ '^(template[01]|rdsadmin|cloudsqladmin|alloydbadmin|azure_maintenance|azure_sys|belay_(new|old)_[0-9a-f]{32})$' ORDER BY 1`

// dumping is one run of Server.Backup.
type dumping struct {
	*server
	to       *streams.Writer
	manifest *database.Manifest

	results     sync.Mutex
	notes       map[string]notes
	definitions map[string]string
	// extensions maps each dumped extension to a database that has it.
	extensions map[string]string
}

func (s *server) Backup(ctx context.Context, to *streams.Writer, manifest *database.Manifest) (err error) {
	if s.programs, err = findPrograms(ctx, "pg_dump", s.major); err != nil {
		return err
	}
	switch other := s.programs.major; {
	case other > s.major:
		s.run.Missingf("the dumps do not load into PostgreSQL %d, which the server runs, since pg_dump is of version %d; %s",
			s.major, other, installCure(s.major))
	case other < s.major && other > 0:
		return errs.New(errs.ToolUnusable, "pg_dump %d cannot dump PostgreSQL %d; %s", other, s.major, installCure(s.major))
	}
	names, err := s.chooseDatabases(ctx)
	if err != nil {
		return err
	}
	b := &dumping{server: s, to: to, manifest: manifest, notes: map[string]notes{}, definitions: map[string]string{}, extensions: map[string]string{}}
	dumped, err := database.Each(ctx, names, s.run.Workers(), func(name string) error {
		err := b.dump(ctx, name)
		if err != nil && ctx.Err() == nil {
			err = fmt.Errorf("cannot dump %q (%w); %s, or leave it out with %s", name, err, dumpCure(err), s.run.Options.ExcludeOption(name))
			s.run.Missingf("%v", err)
		}
		return err
	})
	if len(dumped) == 0 || ctx.Err() != nil {
		return err
	}
	return b.describeServer(ctx)
}

func dumpCure(err error) string {
	if errors.Is(err, errAltered) {
		return "back up again"
	}
	switch codeOf(err) {
	case "55000":
		return "open it with ALTER DATABASE … ALLOW_CONNECTIONS true"
	case insufficientPrivilege:
		return "grant the user CONNECT on it"
	}
	return "remove that cause"
}

func (s *server) chooseDatabases(ctx context.Context) ([]string, error) {
	options := s.run.Options
	names, err := s.column(ctx, listDatabases)
	if err != nil {
		return nil, err
	}
	for _, excluded := range options.Exclude {
		if !slices.ContainsFunc(append(names, "template1"), func(name string) bool { return strings.HasPrefix(excluded+".", name+".") }) {
			s.run.Warnf("the option exclude names %q, but the server has no such database; write DATABASE, DATABASE.SCHEMA or DATABASE.SCHEMA.TABLE", excluded)
		}
	}
	if options.Database != "" {
		names = []string{options.Database}
	} else if s.templateIsCustomized(ctx) {
		names = append(names, "template1")
	}
	names = slices.DeleteFunc(names, func(name string) bool { return options.Excludes(name) })
	if len(names) == 0 {
		return nil, errs.New(errs.NothingStored, "the server has no database but its templates and those that are excluded; "+
			"check the options host, port and exclude")
	}
	return names, nil
}

// templateIsCustomized reports whether a user has created objects in template1.
// A failure to connect counts as no, since cloud providers close template1 to their customers.
func (s *server) templateIsCustomized(ctx context.Context) bool {
	var answer string
	err := s.inside(ctx, "template1", func(c conn) (err error) {
		answer, err = c.value(ctx, "SELECT "+hasOwnObjects)
		return err
	})
	return err == nil && answer == "t"
}

func (b *dumping) dump(ctx context.Context, name string) error {
	b.run.Logf("Dumping %q.", name)
	plan, err := b.planDump(ctx, name)
	if err != nil {
		return err
	}
	var entries archive.Entries
	if plan.computed {
		entries, err = b.dumpWithCopies(ctx, name, &plan)
	} else {
		entries, err = b.storeDump(ctx, name, &plan, nil)
	}
	if err != nil {
		return err
	}
	b.manifest.SetRows(name, rowsOf(entries))
	b.results.Lock()
	defer b.results.Unlock()
	b.notes[database.Escape(name)], b.definitions[name] = plan.notes, definitionOf(entries).script()
	for _, extension := range entries.OfKind("EXTENSION") {
		b.extensions[extension.Name] = name
	}
	return nil
}

// storeDump stores a dump. If locked is not nil, it is called with the table of contents, by when pg_dump has locked the tables.
func (b *dumping) storeDump(ctx context.Context, name string, plan *dumpPlan, locked func(archive.Entries) error) (entries archive.Entries, err error) {
	err = b.to.Put(ctx, database.StreamName(name, dumpSuffix), plan.size, func(ctx context.Context, out io.Writer) (err error) {
		entries, err = b.runDump(ctx, name, plan.args, out, locked)
		return err
	})
	return entries, err
}

// runDump runs pg_dump into out. It parses the dump on the way, and so fails if the dump is incomplete.
func (s *server) runDump(ctx context.Context, name string, args []string, out io.Writer, locked func(archive.Entries) error) (archive.Entries, error) {
	// Uncompressed, so that restic stores only what has changed.
	tool := s.client(ctx, "pg_dump", name, nil, append([]string{"--format=custom", "--compress=0", "--create"}, args...)...)
	pipe, err := tool.StdoutPipe()
	if err == nil {
		proc.WidenPipe(pipe)
		err = tool.Start()
	}
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(out, pipeBuffer)
	dump, unreadable := archive.Open(io.TeeReader(pipe, buffered))
	if unreadable == nil && locked != nil {
		if err := locked(dump.Entries); err != nil {
			_ = pipe.Close()
			_ = tool.Wait()
			return nil, err
		}
	}
	if unreadable == nil {
		unreadable = dump.Scan(nil)
	}
	_ = pipe.Close() // closing the pipe ends a pg_dump that is still writing
	err = tool.Explain(tool.Wait())
	if unreadable != nil && (err == nil || tool.Messages() == "") {
		return nil, fmt.Errorf("reading the output of pg_dump: %w", unreadable)
	}
	return dump.Entries, cmp.Or(terse(err), buffered.Flush())
}

// rowsOf returns the row count of each table in a dump. It skips the tables of extensions, since a dump has only the rows that were added to them.
func rowsOf(entries archive.Entries) map[string]int64 {
	own, rows := map[string]bool{}, map[string]int64{}
	for _, entry := range entries.OfKind("TABLE", "TABLE DATA") {
		if key := rowsKey(entry.Schema, entry.Name); entry.Is("TABLE") {
			own[key] = true
		} else if own[key] {
			rows[key] = entry.Rows
		}
	}
	return rows
}

func rowsKey(schema, table string) string {
	return strings.ReplaceAll(database.Escape(schema), ".", "%2E") + "." + database.Escape(table)
}

// describeServer stores everything other than the dumps: roles, settings, database definitions and notes.
// The roles are read after the dumps, so that they include every role that a dump names.
func (b *dumping) describeServer(ctx context.Context) error {
	var definitions strings.Builder
	for _, name := range slices.Sorted(maps.Keys(b.definitions)) {
		for line := range strings.Lines(b.definitions[name]) {
			definitions.WriteString(database.Escape(name) + "/" + line)
		}
	}
	var all roles
	b.closeIdle() // idle sessions may have been cut during a long dump
	err := b.outside(ctx, func(c conn) (err error) {
		b.manifest.Version = b.version
		if b.manifest.Settings, err = readSettings(ctx, c, b.extensions); err != nil {
			return err
		}
		hashes, err := c.value(ctx, "SELECT has_table_privilege('pg_authid', 'SELECT')")
		if err != nil {
			return err
		}
		if hashes != "t" {
			b.run.Warnf("%s is no superuser, so roles are stored without their passwords; set those again after a restore into a new server", b.user())
		}
		all, err = b.readRoles(ctx, c, hashes == "t")
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot read the server's roles and settings: %w", err)
	}
	return cmp.Or(database.PutText(ctx, b.to, rolesStream, all.script()), database.PutText(ctx, b.to, definitionsStream, definitions.String()),
		database.PutJSON(ctx, b.to, notesStream, b.notes))
}
