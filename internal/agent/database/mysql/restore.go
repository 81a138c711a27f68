package mysql

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

// restore is the state of one call of Server.Restore.
type restore struct {
	*server
	from     *streams.Reader
	source   database.Manifest
	contents *contents
	rights   rights
	// loads has an entry for each database that is restored, by its name in the backup.
	loads map[string]*load

	accounts []account
	created  map[string]bool
	// lenient is the SET statement that sets up each session that creates something.
	lenient string
	// packetLimit is set if the server may refuse a statement as too long.
	packetLimit int
	// swapping lets one database be swapped at a time, since foreign keys may lead from one into another.
	swapping sync.Mutex
	// spooling is held by the one database whose rows are being loaded through scratch files (see lanes).
	spooling sync.Mutex
	// views are those that have been restored, each after those that it uses.
	views []*object
}

func (s *server) Restore(ctx context.Context, from *streams.Reader, source database.Manifest) ([]string, error) {
	r := &restore{server: s, from: from, source: source, loads: map[string]*load{}, created: map[string]bool{}}
	if err := r.readBackup(ctx); err != nil {
		return nil, err
	}
	names := slices.Sorted(maps.Keys(r.loads))
	if err := r.askConsent(ctx, names); err != nil {
		return nil, err
	}
	if err := r.prepareServer(ctx); err != nil {
		return nil, err
	}
	// A database is replaced as soon as it is loaded, so that the server needs room for only a few. One that needs another's objects waits.
	_, _ = database.Each(ctx, names, s.run.Workers(), func(name string) error {
		l := r.loads[name]
		l.err = l.stage(ctx)
		if l.err != nil || !l.needsOthers() {
			r.replace(ctx, []*load{l})
		}
		return nil
	})
	var waiting []*load
	for _, name := range names {
		if l := r.loads[name]; l.staged && !l.ended {
			waiting = append(waiting, l)
		}
	}
	r.replace(ctx, waiting)
	restored, err := database.Each(ctx, names, 1, func(name string) error { return r.loads[name].err })
	if err != nil && len(restored) == 0 {
		return nil, err
	}
	if failure := r.giveGrants(ctx); err == nil {
		err = failure
	}
	return restored, err
}

func (r *restore) readBackup(ctx context.Context) (err error) {
	if _, found := r.from.Size(accountsStream); !found {
		return errs.New(errs.NoMatch, "the backup is not one of MySQL or MariaDB; restore it with the Blueprint that made it")
	}
	stored, err := r.run.Stored(r.from, dumpSuffix)
	if err != nil {
		return err
	}
	r.contents = &contents{LongestStatement: largestPacket}
	if err := database.ReadJSON(ctx, r.from, contentsStream, r.contents); err != nil {
		return err
	}
	if r.run.Options.Table != "" {
		return r.chooseTable(stored)
	}
	spellings := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		switch other, taken := spellings[r.key(name)]; {
		case r.run.Options.Excludes(name):
		case isSystem(name):
			r.run.Warnf("%s belongs to the server, so it is not restored", describe(kindDatabase, name))
		case taken:
			return errs.New(errs.Ambiguous, "the backup has the databases %q and %q, which this server takes for one, so nothing was changed; "+
				"leave one out with %s", other, name, r.run.Options.ExcludeOption(name))
		default:
			r.loads[name], spellings[r.key(name)] = r.newLoad(name, stored[name]), name
		}
	}
	script, err := r.from.Text(ctx, accountsStream)
	if err == nil {
		r.accounts, err = parseAccounts(script)
	}
	return err
}

// chooseTable narrows the restore to the options table and as.
func (r *restore) chooseTable(stored map[string]string) error {
	names := slices.Sorted(maps.Keys(stored))
	name, table, err := splitTable(r.run.Options.Table, names)
	if err != nil {
		return err
	}
	if isSystem(name) {
		return errs.New(errs.Invalid, "%s belongs to the server, so it is not restored; take its dump with --to", describe(kindDatabase, name))
	}
	l := r.newLoad(name, stored[name])
	l.table, l.target = table, table
	if as := r.run.Options.As; as != "" {
		l.target = strings.TrimPrefix(as, name+".")
	}
	r.loads[name] = l
	return nil
}

// splitTable reads DATABASE.TABLE, where either may have dots. With one database, the table's name is enough.
func splitTable(given string, databases []string) (name, table string, err error) {
	fitting := slices.DeleteFunc(slices.Clone(databases), func(name string) bool { return !strings.HasPrefix(given, name+".") })
	switch {
	case len(fitting) == 1:
		return fitting[0], strings.TrimPrefix(given, fitting[0]+"."), nil
	case len(fitting) > 1:
		return "", "", errs.New(errs.Ambiguous, "the table %q could be in any of %q, so nothing was changed; add --option database=NAME", given, fitting)
	case len(databases) == 1:
		return databases[0], given, nil
	}
	return "", "", errs.New(errs.NoMatch, "the option table is %q, so nothing was changed; write it as DATABASE.TABLE, with one of the backup's databases: %s",
		given, errs.Some(databases, ", "))
}

func (r *restore) askConsent(ctx context.Context, names []string) (err error) {
	if r.rights, err = r.server.rights(ctx); err != nil {
		return err
	}
	keys, err := r.foreignKeysInto(ctx, names...)
	if err != nil {
		return err
	}
	var occupied, lost []string
	for _, name := range names {
		l := r.loads[name]
		live, err := r.catalog(ctx, name)
		if err != nil {
			return fmt.Errorf("cannot look into %s: %w", describe(kindDatabase, name), err)
		}
		occupied, lost = append(occupied, l.occupied(live)...), append(lost, l.lost(live, keys)...)
	}
	return r.run.Consent(occupied, lost)
}

func (r *restore) prepareServer(ctx context.Context) (err error) {
	if err := r.undoLeftOverrides(ctx); err != nil {
		return err
	}
	if r.lenient, err = r.lenientSession(ctx, r.source.Settings); err != nil {
		return err
	}
	limit, err := r.value(ctx, "SELECT @@global."+packetLimit)
	if err != nil {
		return err
	}
	// A row that the server once took in pieces, or as bytes, may be too long for it as one statement.
	if bytes, _ := strconv.Atoi(limit); r.contents.LongestStatement > bytes-packetMargin {
		if err := r.override(ctx, packetLimit, strconv.Itoa(largestPacket)); refused(err) {
			r.packetLimit = bytes
		} else if err != nil {
			return err
		}
	}
	// The source had this setting on, so any of its tables without a primary key predate the setting, and load only with it off.
	if r.source.Settings[forcePrimaryKey] == "ON" {
		if err := r.override(ctx, forcePrimaryKey, "0"); err != nil && !refused(err) {
			return err
		}
	}
	return r.createAccounts(ctx)
}

// leftOut reports whether the backup or the restore has left out a table or a view by its name.
func (r *restore) leftOut(what reference) bool {
	return r.run.Options.Excludes(what.database, what.name) || database.Options{Exclude: r.source.Excluded}.Excludes(what.database, what.name) ||
		slices.Contains(r.contents.Gaps[database.Escape(what.database)].Tables, what.name)
}

// replace rehearses and swaps a group of loaded databases, and removes their working databases. It records each failure in that load's err.
func (r *restore) replace(ctx context.Context, group []*load) {
	views := rehearse(ctx, group)
	// From here on an interruption would cost more than waiting for the end.
	lasting := context.WithoutCancel(ctx)
	r.swapping.Lock()
	for _, l := range sound(group) {
		l.err = context.Cause(ctx)
		if l.err == nil {
			l.err = l.swap(lasting)
		}
	}
	finish(lasting, group, views)
	r.swapping.Unlock()
	for _, l := range group {
		l.end(lasting)
	}
}

// sound returns the loads that have not failed.
func sound(group []*load) []*load {
	return slices.DeleteFunc(slices.Clone(group), func(l *load) bool { return l.err != nil })
}
