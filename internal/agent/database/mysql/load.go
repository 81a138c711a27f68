package mysql

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// workingName matches the databases that a restore makes: the staging one, and that for the tables which it replaces.
var workingName = regexp.MustCompile(`^belay_(new|old)_[0-9a-f]{16}$`)

// loadingMark is a table in a database that is being loaded in place. It shows that all else there is a restore's unfinished work.
const loadingMark = "belay_loading"

// load restores one database, or one table of it.
type load struct {
	*restore
	name, stream string
	// staging is the database that the backup is loaded into, and old receives the replaced tables.
	// Each restore of a database uses the same two names, so it finds what an earlier one has left. For a load in place, staging equals name.
	staging, old string
	gaps         gaps
	// table is the only one to restore, and target the name that it gets.
	table, target string

	// options are those of the database, as in CREATE DATABASE.
	options string
	// tables are the tables and sequences in staging, and objects are the views, routines, triggers and events, which are not loaded with them.
	tables  []string
	objects []*object
	// holds has the names, as server.key spells them, of the loaded tables and of the views among the objects.
	holds    map[string]bool
	defaults []sequenceDefault

	// touched means that the live tables may have been replaced, and swapped that they have.
	staged, touched, swapped, ended bool
	// unlocked means that the live database was read-only until the swap.
	unlocked bool
	err      error
}

func (r *restore) newLoad(name, stream string) *load {
	sum := sha256.Sum256([]byte(r.key(name)))
	return &load{
		restore: r, name: name, stream: stream, gaps: r.contents.Gaps[database.Escape(name)], holds: map[string]bool{},
		staging: fmt.Sprintf("belay_new_%x", sum[:8]), old: fmt.Sprintf("belay_old_%x", sum[:8]),
	}
}

func (l *load) inPlace() bool { return l.staging == l.name }

// copies reports whether the one table is restored beside the live one.
func (l *load) copies() bool { return l.key(l.table) != l.key(l.target) }

// wants reports whether a table or a view of the dump is to be loaded.
func (l *load) wants(name string) bool {
	if l.table != "" {
		return name == l.table
	}
	return !l.run.Options.Excludes(l.name, name) && !slices.Contains(l.gaps.Tables, name)
}

// brings reports whether a table will be loaded.
// A backup of the first format lists no tables, so until its dump is read it is assumed to have every table.
func (l *load) brings(table string) bool {
	if l.staged {
		return l.holds[l.key(table)]
	}
	recorded := l.source.RowsOf(l.name)
	_, found := recorded[table]
	return l.wants(table) && (found || recorded == nil)
}

// replaces reports whether a live object has to go.
func (l *load) replaces(e entry) bool {
	class := e.kind.class()
	switch {
	case class == kindTrigger:
		return l.replaces(entry{kind: kindTable, name: e.table})
	case l.table != "":
		return (class == kindTable || class == kindView) && l.key(e.name) == l.key(l.target)
	case class == kindTable, class == kindView:
		return l.holds[l.key(e.name)] || !l.leftOut(reference{l.name, e.name}) && (!l.gaps.lacks(kindTable) || l.brings(e.name))
	}
	return !l.gaps.lacks(class) || slices.ContainsFunc(l.objects, func(o *object) bool { return o.kind == e.kind && strings.EqualFold(o.name.name(), e.name) })
}

// occupied names what needs consent. A database that the account cannot look into may hold data.
func (l *load) occupied(live catalog) []string {
	switch {
	case l.rights.on(l.name, "SELECT") && !slices.ContainsFunc(live, l.replaces):
		return nil
	case l.table != "":
		return []string{describe(kindTable, l.name, l.target)}
	}
	return []string{describe(kindDatabase, l.name)}
}

// lost names what the restore cannot keep, although the backup has nothing in its place.
func (l *load) lost(live catalog, keys []foreignKey) (lost []string) {
	if l.gaps.lacks(kindTrigger) {
		for _, trigger := range live.of(kindTrigger).where(l.replaces) {
			lost = append(lost, describe(kindTrigger, l.name, trigger.name)+", which the backup's user could not read")
		}
	}
	for _, k := range keys {
		parentGoes := l.key(k.parent.database) == l.key(l.name) && l.table == "" &&
			l.replaces(entry{kind: kindTable, name: k.parent.name}) && !l.brings(k.parent.name)
		if other := l.loads[k.child.database]; parentGoes && (other == nil || !other.replaces(entry{kind: kindTable, name: k.child.name})) {
			lost = append(lost, k.describe())
		}
	}
	return lost
}

// swapPrivileges are needed on the live database and on the working ones.
var swapPrivileges = []string{"SELECT", "INSERT", "CREATE", "DROP", "ALTER"}

// stage loads the tables, and reads the other objects.
func (l *load) stage(ctx context.Context) error {
	if lacking := l.rights.lacking(l.name, swapPrivileges...); len(lacking) > 0 {
		return l.lacksRights(lacking)
	}
	prepare := l.clearStaging
	if len(l.rights.lacking(l.staging, swapPrivileges...))+len(l.rights.lacking(l.old, swapPrivileges...)) > 0 {
		prepare = l.clearInPlace
	}
	if err := prepare(ctx); err != nil {
		return err
	}
	l.run.Logf("Loading %q.", l.name)
	if err := l.loadTables(ctx); err != nil {
		return l.failure(err, "")
	}
	if l.table != "" && len(l.tables) == 0 {
		return errs.New(errs.NoMatch, "the backup has no table %q in %q, so nothing was changed; "+
			"check the name, which has to be that of a table and not of a view", l.table, l.name)
	}
	l.staged = true
	return nil
}

func (l *load) client(ctx context.Context) *database.Tool {
	return l.tool(ctx, l.tools.client, "--comments", "--database="+l.staging)
}

func (l *load) loadTables(ctx context.Context) error {
	rows, err := l.openLanes()
	if err != nil {
		return err
	}
	if rows != nil {
		defer l.closeLanes(rows)
		l.run.Logf("The tables of %q are filled by %d clients.", l.name, len(rows.all))
	}
	client := l.client(ctx)
	err = l.from.Feed(ctx, l.stream, client.Cmd, func(out io.Writer, in io.Reader) error { return l.filter(ctx, out, rows, in) })
	if err = explainClient(client.Explain(err)); err != nil || rows == nil {
		return err
	}
	return l.loadLanes(ctx, rows)
}

func (l *load) lacksRights(privileges []string) error {
	return fmt.Errorf("%s may not replace %q, so nothing was changed there; restore as root, or run %s", l.account, l.name, l.grantCure(l.name, privileges...))
}

// failure explains an error from before the swap. It keeps the error's reason.
func (l *load) failure(err error, cure string) error {
	switch {
	case errs.IsPermanent(err), errors.Is(err, context.Canceled):
		return err
	case l.run.Action == database.Drill:
		return fmt.Errorf("%q does not load (%w)", l.name, err)
	case cure == "":
		cure = "remove that cause and restore again, or leave a table or a view out with the option exclude"
	}
	if l.inPlace() {
		return fmt.Errorf("%q, which was empty, does not load and is partly filled (%w); %s", l.name, err, cure)
	}
	return fmt.Errorf("%q does not load (%w), so nothing was changed there; %s", l.name, err, cure)
}

// clearStaging removes what a killed restore has left, and creates an empty staging database.
// That is safe because the live database has a whole set of tables, old or new, wherever the restore was killed.
func (l *load) clearStaging(ctx context.Context) error {
	err := l.endSessions(ctx, l.staging)
	if err == nil {
		err = l.exec(ctx, "DROP DATABASE IF EXISTS "+l.old, "DROP DATABASE IF EXISTS "+l.staging, "CREATE DATABASE "+l.staging)
	}
	if err != nil {
		return l.failure(err, "")
	}
	return nil
}

// clearInPlace prepares a load straight into the live database, for an account that has rights only there.
// It refuses unless the database has nothing to lose.
func (l *load) clearInPlace(ctx context.Context) error {
	live, err := l.catalog(ctx, l.name)
	if err != nil {
		return err
	}
	unfinished := slices.ContainsFunc(live, func(e entry) bool { return e.name == loadingMark })
	if l.table != "" || !unfinished && slices.ContainsFunc(live, l.replaces) {
		return fmt.Errorf("%s may not create the databases in which the backup of %q is tried first, so nothing was changed there; "+
			"restore as root, run %s, or drill the backup and then empty the database",
			l.account, l.name, l.workingGrants())
	}
	if err := l.run.Consent(l.occupied(live), nil); err != nil {
		return err
	}
	if err := l.run.Overwriting(); err != nil {
		return err
	}
	l.staging = l.name
	if err := l.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+identifier(l.name),
		"CREATE TABLE IF NOT EXISTS "+identifier(l.name, loadingMark)+" (id INT PRIMARY KEY)"); err != nil {
		return err
	}
	if err := l.endSessions(ctx, l.name); err != nil {
		return err
	}
	return l.drop(ctx, l.name, live.where(func(e entry) bool { return e.kind != kindTrigger && e.name != loadingMark && l.replaces(e) }))
}

// workingGrants is the SQL that lets the account use the working databases.
func (l *load) workingGrants() string {
	if slices.ContainsFunc(l.rights, func(g grant) bool { return g.literal }) {
		return l.grantCure(l.staging, "ALL") + " and " + l.grantCure(l.old, "ALL")
	}
	return l.grantCure(`belay\_%`, "ALL")
}

// endSessions kills the sessions whose default database is name.
// It ignores a refusal, since a session may have ended meanwhile, or belong to another account.
func (s *server) endSessions(ctx context.Context, name string) error {
	// MySQL cannot fill information_schema.processlist while any session's statement has an emoji.
	sessions, err := s.query(ctx, "SHOW PROCESSLIST")
	for _, row := range sessions {
		if s.key(row[3]) != s.key(name) {
			continue
		}
		if err := s.exec(ctx, "KILL "+row[0]); err != nil && !refused(err) {
			return err
		}
	}
	return err
}

func (s *server) drop(ctx context.Context, name string, entries catalog) error {
	for _, e := range entries {
		if err := s.dropOne(ctx, name, e); err != nil {
			return fmt.Errorf("dropping %s: %w", describe(e.kind, name, e.name), err)
		}
	}
	return nil
}

func (s *server) dropOne(ctx context.Context, name string, e entry) error {
	statement := fmt.Sprintf("DROP %s IF EXISTS %s", e.kind, identifier(name, e.name))
	if e.kind != kindPackage && e.kind != kindPackageBody {
		return s.exec(ctx, statement)
	}
	conn, err := s.session(ctx, "SET sql_mode = ORACLE", statement)
	if err != nil {
		return err
	}
	return conn.Close()
}

// end removes the working databases. After a swap that could not be finished it keeps them, and says where the former tables are.
func (l *load) end(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()
	l.ended = true
	var err error
	switch {
	case l.inPlace() && l.err == nil:
		err = l.exec(ctx, "DROP TABLE IF EXISTS "+identifier(l.name, pendingSequence)+", "+identifier(l.name, loadingMark))
	case l.inPlace():
	case l.touched && l.err != nil:
		l.err = fmt.Errorf("%q is restored only in part (%w); remove that cause and run `belay retry`. Until then its former tables are in the database %s",
			l.name, l.err, l.old)
	case len(l.rights.lacking(l.staging, "DROP")) == 0:
		if err = l.endSessions(ctx, l.staging); err == nil {
			err = l.exec(ctx, "DROP DATABASE IF EXISTS "+l.old, "DROP DATABASE IF EXISTS "+l.staging)
		}
	}
	if err != nil {
		l.run.Warnf("cannot remove the working databases of %q (%v); drop %s and %s", l.name, err, l.staging, l.old)
	}
	l.relock(ctx)
	if l.err == nil {
		l.run.Logf("Restored %q.", l.name)
	}
}
