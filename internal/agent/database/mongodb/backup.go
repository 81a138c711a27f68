package mongodb

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

const (
	archiveSuffix = ".archive"
	// mostTries is how often a database is dumped in the hope that nothing disturbs it.
	mostTries = 3
	// largestRetried is the size above which a database is not dumped again only because it was written to.
	largestRetried = 1 << 30

	settingCompatibility = "featureCompatibilityVersion"
)

var errDisturbed = errors.New("the dump is not of one moment")

// backup is one run of Server.Backup.
type backup struct {
	*server
	mongodump string
	to        *streams.Writer
	// useOplog means that the server has an oplog, and the user may read it.
	useOplog bool

	mu       sync.Mutex
	manifest *database.Manifest
}

func (s *server) Backup(ctx context.Context, to *streams.Writer, manifest *database.Manifest) (err error) {
	b := &backup{server: s, to: to, manifest: manifest}
	if b.mongodump, err = database.FindTool("mongodump"); err != nil {
		return err
	}
	if manifest.Version, err = s.version(ctx); err != nil {
		return err
	}
	if version := s.compatibility(ctx); version != "" {
		manifest.Settings = map[string]string{settingCompatibility: version}
	}
	if s.hello.Set != "" {
		_, err := s.lastEntry(ctx)
		b.useOplog = err == nil
		if err != nil && !hasCode(err, codeUnauthorized) {
			return err
		}
	}
	sizes, err := b.databases(ctx)
	if err != nil {
		return err
	}
	_, err = database.Each(ctx, slices.Sorted(maps.Keys(sizes)), s.run.Workers(), func(db string) error {
		if err := b.storeDatabase(ctx, db, sizes[db]); err != nil && ctx.Err() == nil {
			s.run.Missingf("the database %q could not be dumped (%v); "+
				"if the user lacks a right, give it the role backup, or else leave the database out with %s", db, err, s.run.Options.ExcludeOption(db))
		}
		return nil
	})
	if err != nil {
		return err
	}
	return b.storeAccounts(ctx)
}

func (s *server) version(ctx context.Context) (string, error) {
	var build struct{ Version string }
	err := s.ask(ctx, adminDatabase, doc("buildInfo", 1), &build)
	return build.Version, err
}

// compatibility returns the feature compatibility version, or nothing if the user may not see it.
func (s *server) compatibility(ctx context.Context) string {
	var stored struct{ Version string }
	_ = s.client.Database(adminDatabase).Collection("system.version").FindOne(ctx, doc("_id", settingCompatibility)).Decode(&stored)
	return stored.Version
}

// databases returns the size of each database that is to be stored.
func (b *backup) databases(ctx context.Context) (map[string]int64, error) {
	var reply struct {
		Databases []struct {
			Name string
			Size int64 `bson:"sizeOnDisk"`
		}
	}
	only := b.run.Options.Database
	// Left to itself, the server lists only what the user may read, and does not say so.
	err := b.ask(ctx, adminDatabase, doc("listDatabases", 1, "authorizedDatabases", false), &reply)
	if hasCode(err, codeUnauthorized) {
		if only == "" {
			b.run.Missingf("the user %s may not list all databases, so there may be others; give it the role backup, or name one with --option database=NAME",
				b.run.Login.User)
		}
		err = b.ask(ctx, adminDatabase, doc("listDatabases", 1, "authorizedDatabases", true), &reply)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list the databases: %w", err)
	}
	sizes := map[string]int64{}
	for _, db := range reply.Databases {
		if db.Name != "local" && db.Name != "config" && (only == "" || only == db.Name) && !b.run.Options.Excludes(db.Name) {
			sizes[db.Name] = db.Size
		}
	}
	if only != "" && len(sizes) == 0 {
		return nil, errs.New(errs.NoMatch, "the server has no database %q that the user may read and that can be backed up; "+
			"check the options database and exclude", only)
	}
	return sizes, nil
}

func (b *backup) storeDatabase(ctx context.Context, db string, size int64) error {
	if db == adminDatabase { // which has no stream unless an application keeps data in it
		if objects, err := b.catalog(ctx, db); err != nil || !slices.ContainsFunc(objects, func(o object) bool { return !isStaged(o.Name) }) {
			return err
		}
	}
	for try := 1; ; try++ {
		last := try == mostTries
		d := &dump{backup: b, db: db, keepDisturbed: last || !b.useOplog && (size > largestRetried || b.acceptsChanges())}
		err := b.to.Put(ctx, database.StreamName(db, archiveSuffix), size, func(ctx context.Context, out io.Writer) error { return d.write(ctx, out) })
		if err == nil {
			d.report(ctx)
			return nil
		}
		// mongodump also fails if a collection is dropped under it, or a capped one overtakes it.
		if last || ctx.Err() != nil || strings.Contains(err.Error(), "(Unauthorized)") {
			return err
		}
		b.run.Logf("Dumping %q again: %v", db, err)
	}
}

func (b *backup) acceptsChanges() bool { return b.run.Options.All[optionAcceptChanges] == "true" }

// report records what a stored dump holds in the manifest, and reports what the dump lacks.
func (d *dump) report(ctx context.Context) {
	if d.interrupted {
		d.run.Missingf("a restore of %q was interrupted, so its collections are partly old and partly restored; restore that database again", d.db)
	}
	for name, why := range d.lacks {
		d.run.Missingf("%s.%s %s; leave it out with %s", d.db, name, why, d.run.Options.ExcludeOption(d.db, name))
		// Mark the collection as excluded, so that a restore keeps the live collection.
		d.mu.Lock()
		d.manifest.Excluded = append(slices.Clip(d.manifest.Excluded), d.db+"."+name)
		d.mu.Unlock()
	}
	d.reportSearchIndexes(ctx)
	d.watch.correct(ctx, d.rows)
	d.manifest.SetRows(d.db, d.rows)
	d.run.Logf("Dumped %q.", d.db)
	if len(d.changes) == 0 {
		return
	}
	what := fmt.Sprintf("the dump of %q is not of one moment, because meanwhile %s", d.db, errs.Some(d.changes, ", "))
	cure := "run the server as a replica set, for which one member is enough, or stop the writers"
	switch {
	case d.acceptsChanges():
		d.run.Warnf("%s", what)
		return
	case d.useOplog:
		cure = "back up at a quieter time, or leave a collection out with --option exclude=DATABASE.COLLECTION"
	case d.hello.Set != "":
		cure = "give the user the role backup, so that it may read the oplog"
	}
	d.run.Missingf("%s; %s, or take it as it is with --option %s=true", what, cure, optionAcceptChanges)
}
