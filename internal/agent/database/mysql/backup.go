package mysql

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

// attempts is how often a database is dumped before it counts as missing.
const attempts = 3

// backup is the state of one call of Server.Backup.
type backup struct {
	*server
	to       *streams.Writer
	manifest *database.Manifest
	contents contents
	rights   rights
	// transactional lists the engines that have snapshots.
	transactional []string
}

func (s *server) Backup(ctx context.Context, to *streams.Writer, manifest *database.Manifest) (err error) {
	b := &backup{server: s, to: to, manifest: manifest, contents: contents{Gaps: map[string]gaps{}}}
	manifest.Version = s.version
	if manifest.Settings, err = s.settings(ctx); err != nil {
		return err
	}
	if b.rights, err = s.rights(ctx); err != nil {
		return err
	}
	if b.transactional, err = s.list(ctx, "SELECT engine FROM information_schema.engines WHERE transactions = 'YES'"); err != nil {
		return err
	}
	names, err := b.scope(ctx)
	if err != nil {
		return err
	}
	var stored atomic.Int64
	_, failures := database.Each(ctx, names, s.run.Workers(), func(name string) error {
		err := b.database(ctx, name)
		if err == nil {
			stored.Add(1)
			return nil
		}
		err = fmt.Errorf("%s cannot be dumped (%w); remove that cause, or leave it out with %s",
			describe(kindDatabase, name), err, s.run.Options.ExcludeOption(name))
		s.run.Missingf("%v", err)
		return err
	})
	if failures != nil && stored.Load() == 0 {
		return failures
	}
	if err := b.accounts(ctx, len(names)); err != nil {
		return err
	}
	return database.PutJSON(ctx, to, contentsStream, &b.contents)
}

// scope returns the databases to dump, and reports those that the account or a replica does not show.
func (b *backup) scope(ctx context.Context) ([]string, error) {
	options := b.run.Options
	all, err := b.databases(ctx)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, isSystem)
	if b.channelsHidden {
		b.reportHiddenChannels()
	}
	for _, channel := range b.channels {
		if filters := harmfulFilters(channel, options); len(filters) > 0 {
			b.run.Missingf("the replica does not get all of its source's rows (%s); "+
				"back up the primary, or leave out what is filtered with the option exclude or database", strings.Join(filters, ", "))
		}
	}
	if options.Database != "" {
		if !slices.ContainsFunc(all, func(name string) bool { return b.key(name) == b.key(options.Database) }) {
			return nil, errs.New(errs.NoMatch, "%s sees no database %q that can be backed up; it sees: %s",
				b.account, options.Database, errs.Some(all, ", "))
		}
		all = []string{options.Database}
	} else if !b.rights.global("SHOW DATABASES") && !b.rights.global("SELECT") {
		if len(all) == 0 {
			return nil, fmt.Errorf("%s sees no database; use a user who does, with --option user=NAME", b.account)
		}
		b.run.Missingf("any database that %s may not see is left out; "+
			"name the one that is meant with --option database=NAME, back up as root, or run GRANT SHOW DATABASES ON *.* TO %[1]s", b.account)
	}
	return slices.DeleteFunc(all, func(name string) bool { return options.Excludes(name) }), nil
}

// errChanged means that what was planned no longer fits the database.
var errChanged = errors.New("its tables were created or altered during the dump")

// database dumps one database, and tries again after a failure. A retry looks for tables that cannot be read, and reads the rows itself,
// since the vendor's program cannot raise the time for which the server waits for a slow repository.
func (b *backup) database(ctx context.Context, name string) (err error) {
	careful := false
	for attempt := 1; ; attempt++ {
		var d *dump
		if d, err = b.plan(ctx, name, careful); err == nil {
			err = d.store(ctx)
		}
		if err == nil || attempt == attempts || ctx.Err() != nil {
			return err
		}
		b.run.Logf("Dumping %q again, after: %v", name, err)
		careful = true
	}
}

func (b *backup) accounts(ctx context.Context, databases int) error {
	script, err := b.dumpAccounts(ctx)
	switch {
	case denied(err):
		b.run.Warnf("%s may not read the accounts, so the backup has none; back up as root, or run GRANT SELECT ON mysql.* TO %[1]s", b.account)
	case err != nil:
		b.run.Missingf("the accounts cannot be read (%v); remove that cause, and back up again", err)
	case databases == 0:
		b.run.Warnf("the server has no database, so the backup holds only accounts")
	}
	return database.PutText(ctx, b.to, accountsStream, "-- Accounts and their grants.\n"+script)
}
