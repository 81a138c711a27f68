package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/safepipe"
)

// loader loads one dump with pg_restore.
type loader struct {
	*server
	rows storedRows
	dump *fetched
	into replacement
	// recorded has the rows of each table in the source, by rowsKey.
	recorded map[string]int64
	// entries are loaded into the staged database, and late holds pg_cron's entries, which are loaded after the swap.
	entries, late archive.Entries
	jobs          int
	// noTablespaces means that the server lacks a tablespace that the dump names.
	noTablespaces bool
	// exact means that the generated columns were loaded from the full copies, and not computed.
	exact bool
	// lost names the values that the load has not brought back.
	lost []string
}

func (r *restore) newLoader(p replacement, dump *fetched) *loader {
	l := &loader{server: r.server, rows: r.storedRowsOf(p.name), dump: dump, into: p, entries: dump.entries.Contents(), jobs: 1}
	l.recorded = r.source.RowsOf(p.name)
	if l.recorded == nil && dump.whole {
		l.recorded = rowsOf(dump.entries) // a backup of the first format has no manifest
	}
	if r.isLarge(p.name) {
		l.jobs = r.run.Workers()
	}
	return l
}

// planLoad returns a loader for a dump, or an error if the dump is known not to load into this server.
func (r *restore) planLoad(ctx context.Context, c conn, p replacement, dump *fetched) (*loader, error) {
	l := r.newLoader(p, dump)
	if dump.entries.Find("EXTENSION", "", "timescaledb") != nil {
		return nil, errors.New("it " + timescaleRefusal +
			"; take the dump with --to, and load it between timescaledb_pre_restore() and timescaledb_post_restore()")
	}
	if !r.superuser {
		// On a managed server an extension belongs to the provider, and comes with its comment.
		_, l.entries = l.entries.Split(func(e *archive.Entry) bool { return e.Is("COMMENT") && strings.HasPrefix(e.Name, "EXTENSION ") })
		if err := l.checkOwners(ctx, c); err != nil {
			return nil, err
		}
	}
	if err := l.checkExtensions(ctx, c); err != nil {
		return nil, err
	}
	l.late, l.entries = splitCron(l.entries)
	if len(l.late) > 0 {
		if err := checkCron(ctx, c, p.name); err != nil {
			return nil, err
		}
	}
	return l, l.checkTablespaces(ctx, c)
}

// lacking returns those of names that are missing from a query's result, sorted and without duplicates.
func lacking(ctx context.Context, c conn, sql string, names []string) ([]string, error) {
	names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return name == "" })
	if len(names) == 0 {
		return nil, nil
	}
	present, err := c.column(ctx, sql)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(present, name) }), nil
}

func (l *loader) checkOwners(ctx context.Context, c conn) error {
	owners := []string{l.into.definition.owner}
	for _, entry := range l.entries {
		if !entry.Is("ACL", "COMMENT", "TABLE DATA", "SEQUENCE SET") && entry.Owner != "pg_database_owner" && entry.Schema != "cron" {
			owners = append(owners, entry.Owner)
		}
	}
	foreign, err := lacking(ctx, c, "SELECT rolname FROM pg_roles WHERE pg_has_role(oid, 'USAGE')", owners)
	if len(foreign) > 0 {
		return fmt.Errorf("%s may not create objects for %s; "+
			"restore as a superuser, or run GRANT OWNER TO %s for each of those owners that is no superuser",
			l.user(), errs.Some(quoteAll(foreign), ", "), ident(l.user()))
	}
	return err
}

func (l *loader) checkExtensions(ctx context.Context, c conn) error {
	var names []string
	for _, extension := range l.entries.OfKind("EXTENSION") {
		names = append(names, extension.Name)
	}
	missing, err := lacking(ctx, c, "SELECT name FROM pg_available_extensions", names)
	if len(missing) > 0 {
		return fmt.Errorf("the server lacks extensions that the backup needs (%s); install them there", errs.Some(missing, ", "))
	}
	return err
}

func (l *loader) checkTablespaces(ctx context.Context, c conn) error {
	names := []string{l.into.definition.value("TABLESPACE")}
	for _, entry := range l.entries {
		names = append(names, entry.Tablespace)
	}
	missing, err := lacking(ctx, c, "SELECT spcname FROM pg_tablespace", names)
	l.noTablespaces = len(missing) > 0
	if l.noTablespaces && l.run.Action == database.Restore {
		l.run.Warnf("the server lacks tablespaces that %q used (%s), so all of it goes into the default one; to keep them, create them and restore again",
			l.into.name, errs.Some(missing, ", "))
	}
	return err
}

// serverTrouble matches the errors that a second attempt would meet again, at a cost.
var serverTrouble = regexp.MustCompile(`No space left|out of (shared )?memory|connection|unsupported version|transaction_timeout`)

// mayLoadInSteps reports whether pg_restore has failed because of what the dump holds.
func mayLoadInSteps(err error) bool {
	failure, ok := errors.AsType[*clientError](err)
	return ok && !serverTrouble.MatchString(failure.Error())
}

// load fills the staged database. Nearly every dump loads as it is, which is the fastest way. One that does not is loaded again, in steps.
func (l *loader) load(ctx context.Context, c conn) error {
	if err := l.stage(ctx, c, l.into, !l.noTablespaces); err != nil {
		return err
	}
	defer l.followGrowth(ctx)()
	// pg_restore creates event triggers before it fills materialized views, and they would record that.
	inSteps := l.rows.notes.Partial || len(l.entries.OfKind("EVENT TRIGGER")) > 0 && len(l.entries.OfKind("MATERIALIZED VIEW DATA")) > 0
	var err error
	if !inSteps {
		err = l.loadAtOnce(ctx)
		if mayLoadInSteps(err) && ctx.Err() == nil {
			l.run.Logf("%q does not load as it is (%v), so it is loaded again in steps.", l.into.name, err)
			inSteps = true
			err = l.stage(ctx, c, l.into, !l.noTablespaces)
		}
	}
	if err == nil && inSteps {
		err = l.loadInSteps(ctx, c, failedSteps{})
	}
	if err == nil && !l.exact && len(l.rows.notes.FullCopies) > 0 {
		err = l.correctGenerated(ctx, c)
	}
	if err == nil && len(l.entries.OfKind("EXTENSION")) > 0 {
		err = l.inside(ctx, l.into.staged, func(c conn) error { return advanceExtensionSequences(ctx, c) })
	}
	if err != nil {
		return l.withCure(err)
	}
	return l.analyze(ctx, l.into.staged, l.jobs)
}

// loadInSteps starts over each time that another of its steps turns out to need the slower way.
func (l *loader) loadInSteps(ctx context.Context, c conn, failed failedSteps) error {
	attempt := &steps{loader: l, failed: failed, omitted: map[int]bool{}}
	err := l.inside(ctx, l.into.staged, func(c conn) error {
		attempt.c = c
		return attempt.load(ctx)
	})
	if attempt.failed == failed || ctx.Err() != nil {
		return err
	}
	if err := l.stage(ctx, c, l.into, !l.noTablespaces); err != nil {
		return err
	}
	return l.loadInSteps(ctx, c, attempt.failed)
}

// advanceExtensionSequences moves the sequences of extensions' tables past the loaded rows.
// An extension may have its table dumped but not that table's sequence, as postgis_topology 3.3 does.
func advanceExtensionSequences(ctx context.Context, c conn) error {
	statements, err := c.column(ctx, `SELECT format('SELECT setval(%s, max(%I)) FROM %s HAVING max(%2$I) >= %4$s',
			seqrelid, attname, attrelid::regclass, seqstart)
		FROM pg_extension, pg_sequence JOIN pg_depend ON (classid, objid, deptype) = ('pg_class'::regclass, seqrelid, 'a')
			JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
		WHERE attrelid = ANY (extconfig) AND seqrelid <> ALL (extconfig) AND seqincrement > 0 AND has_sequence_privilege(seqrelid, 'UPDATE')`)
	if err != nil {
		return err
	}
	return c.exec(ctx, statements...)
}

func (l *loader) withCure(err error) error {
	if _, ok := errors.AsType[*clientError](err); !ok {
		return err
	}
	switch text := err.Error(); {
	case l.dump.dumpedBy > l.major:
		return fmt.Errorf("%w; pg_dump %d made the dump, so restore it into PostgreSQL %[2]d or later, with its programs", err, l.dump.dumpedBy)
	case l.programs.major != l.major:
		return fmt.Errorf("%w; %s", err, installCure(l.major))
	case strings.Contains(text, "No space left"):
		return fmt.Errorf("%w; the server needs room for a second copy, so enlarge its disk or drop the database first", err)
	case !l.superuser && (strings.Contains(text, "permission denied") || strings.Contains(text, "must be")):
		return fmt.Errorf("%w; give %s that right, or restore as a superuser", err, l.user())
	}
	return fmt.Errorf("%w; remove that cause, or take the dump with --to and load what pg_restore can", err)
}

func (l *loader) loadAtOnce(ctx context.Context) error {
	if l.dump.whole {
		return l.restore(ctx, l.into.staged, l.entries, l.jobs, exitOnError)
	}
	// A stream allows only one job, but indexes and constraints need no more than the table of contents.
	after, first := l.entries.Split(func(e *archive.Entry) bool { return e.Section == archive.PostData })
	if err := l.restore(ctx, l.into.staged, first, 1, exitOnError); err != nil {
		return err
	}
	return l.restore(ctx, l.into.staged, after, l.jobs, exitOnError)
}

const exitOnError = "--exit-on-error"

// restore runs pg_restore for some of the dump's entries.
func (l *loader) restore(ctx context.Context, db string, entries archive.Entries, jobs int, args ...string) error {
	if len(entries) == 0 {
		return nil
	}
	var ids strings.Builder
	for _, entry := range entries {
		ids.WriteString(strconv.Itoa(entry.ID) + ";\n")
	}
	list := l.dump.file + ".list"
	if err := os.WriteFile(list, []byte(ids.String()), 0o600); err != nil {
		return err
	}
	defer func() { _ = os.Remove(list) }()
	args = append(args, "--use-list", list)
	if l.noTablespaces {
		args = append(args, "--no-tablespaces")
	}
	if l.dump.whole || !entries.HaveData() {
		return terse(l.client(ctx, "pg_restore", db, l.settings(db), append(args, "--jobs", strconv.Itoa(jobs), l.dump.file)...).Run())
	}
	tool := l.client(ctx, "pg_restore", db, l.settings(db), args...)
	// pg_restore stops reading after the last entry that it wants.
	if err := l.rows.from.Feed(ctx, l.dump.stream, tool.Cmd, nil); !errors.Is(err, safepipe.ErrNotRead) {
		return terse(tool.Explain(err))
	}
	return nil
}

// settings returns the settings for pg_restore's sessions in db.
func (l *loader) settings(db string) []string {
	settings := []string{"default_transaction_read_only=off", "array_nulls=on"}
	if db == l.into.staged {
		settings = append(settings, "synchronous_commit=off") // the swap's commit waits for all that came before it
	}
	if l.rows.notes.Monetary != "" {
		settings = append(settings, "lc_monetary="+l.rows.notes.Monetary)
	}
	return settings
}

func (l *loader) reportSubscriptions() {
	if l.run.Action != database.Restore {
		return
	}
	for _, entry := range l.entries.OfKind("SUBSCRIPTION") {
		l.run.Warnf("the subscription %q in %q is disabled, since its tables lack what was published after the backup; "+
			"empty them, then run ALTER SUBSCRIPTION %s ENABLE and REFRESH PUBLICATION",
			entry.Name, l.into.name, ident(entry.Name))
	}
}
