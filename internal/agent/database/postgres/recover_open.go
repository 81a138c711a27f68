package postgres

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/redact"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/storage/streams"
)

// This file has the uses of a recovery that need a session in the recovered server, which lives in the scratch directory.

// open recovers the backup, and logs in to a server on it. run is what that server's actions get.
func (r *Recovery) open(ctx context.Context, run *database.Run) (*server, error) {
	if err := r.plan(ctx); err != nil {
		return nil, err
	}
	own := &ownServer{recovery: r, data: filepath.Join(r.Run.Scratch, "data"), work: filepath.Join(r.Run.Scratch, "run"), owner: ServerUser()}
	if err := r.recoverInto(ctx, own.data, own.owner); err != nil {
		return nil, err
	}
	if err := os.Mkdir(own.work, 0o700); err != nil {
		return nil, err
	}
	forgetRedirections()
	s := &server{run: run, address: address{"host": own.work, "port": drillPort, "user": r.base.User, "sslmode": "disable"}}
	private, err := own.start(ctx, own.promoted)
	if err != nil {
		return nil, err
	}
	s.stop = func() { private.Stop(syscall.SIGQUIT) }
	if err := s.logIn(ctx); err != nil {
		s.Close()
		return nil, fmt.Errorf("cannot log in to the recovered server as %s: %w", r.base.User, err)
	}
	if err := r.rollBackPrepared(ctx, s); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// rollBackPrepared ends the prepared transactions of the recovered server, since their locks would hold up the reading of its tables for ever.
func (r *Recovery) rollBackPrepared(ctx context.Context, s *server) error {
	var prepared [][]string
	err := s.inside(ctx, s.entrance, func(c conn) (err error) {
		prepared, err = c.query(ctx, "SELECT database, quote_literal(gid) FROM pg_prepared_xacts ORDER BY prepared")
		return err
	})
	for _, row := range prepared {
		if only := r.Run.Options.Database; r.Run.Action == database.Restore && (only == "" || only == row[0]) {
			r.Run.Warnf("the transaction %s in the database %q was prepared and not committed at that moment, so its changes are left out; "+
				"a recovery into a directory or a PVC keeps it", row[1], row[0])
		}
		err = errors.Join(err, s.inside(ctx, row[0], func(c conn) error {
			_, err := c.query(ctx, "ROLLBACK PREPARED "+row[1])
			return err
		}))
	}
	return err
}

// Drill recovers the backup, reads every table, and returns the answer to the query.
func (r *Recovery) Drill(ctx context.Context) (answer string, _ error) {
	s, err := r.open(ctx, r.Run)
	if err != nil {
		return "", err
	}
	defer s.Close()
	names, err := s.column(ctx, "SELECT datname FROM pg_database WHERE datallowconn AND datconnlimit <> -2 ORDER BY 1")
	if err != nil {
		return "", err
	}
	_, err = database.Each(ctx, names, r.Run.Workers(), func(name string) error {
		if _, err := s.Rows(ctx, name); err != nil {
			return fmt.Errorf("the server recovers, but the tables of %q cannot be read: %w", name, err)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return database.Answer(ctx, s, r.Run, names)
}

// recovered is an Engine whose one server is open already.
type recovered struct {
	Engine
	server *server
}

func (e recovered) Connect(context.Context, *database.Run, string) (database.Server, error) {
	return e.server, nil
}

// Load recovers the backup, dumps it, and restores that dump into the live server, which goes on running.
func (r *Recovery) Load(ctx context.Context, secrets redact.Redactor) error {
	source := &database.Run{
		Action: database.Backup, Options: database.Options{Database: r.Run.Options.Database, Exclude: r.Run.Options.Exclude},
		Hosts: []string{"recovered"}, Port: drillPort, Scratch: r.Run.Scratch, Log: r.Run.Log, Supervisor: r.Run.Supervisor,
	}
	s, err := r.open(ctx, source)
	if err != nil {
		return err
	}
	// The dump waits in a repository in the scratch directory, since that is where a restore reads from.
	client := *r.From.Client
	client.Repository = restic.Repository{URL: filepath.Join(r.Run.Scratch, "dump"), Password: rand.Text()}
	client.CacheDir = ""
	if _, err := client.Init(ctx); err != nil {
		s.Close()
		return err
	}
	to := &streams.Writer{Client: &client, Run: r.From.From.Run, Scratch: r.Run.Scratch, Report: func(int64, int64) {}}
	parts, err := database.RunBackup(ctx, recovered{server: s}, source, to, secrets)
	if err != nil {
		return fmt.Errorf("the server recovers, but cannot be dumped, so nothing was restored: %w", err)
	}
	from := &streams.Reader{Client: &client, From: backup.Backup{Run: to.Run, Parts: parts}, Scratch: r.Run.Scratch, Report: func(int64) {}}
	return database.RunRestore(ctx, Engine{}, r.Run, from)
}
