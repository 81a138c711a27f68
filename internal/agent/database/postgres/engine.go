// Package postgres is the database engine for PostgreSQL. pg_dump and pg_restore move the data.
// A restore loads each database under another name, and swaps it in with one transaction.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"strconv"
	"strings"
	"sync"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/storage/dbserver"
)

// Engine implements database.Engine.
type Engine struct{}

// Login prefers a superuser. The official image's POSTGRES_USER is one, and Bitnami's and Red Hat's is not.
func (Engine) Login(run *database.Run) database.Login {
	owner := cmp.Or(run.Getenv("POSTGRESQL_USERNAME", "POSTGRESQL_USER", "POSTGRES_USERNAME", "POSTGRES_USER"), "postgres")
	service := dbserver.Service(run.Env)
	login := run.ChooseLogin(
		database.Login{User: cmp.Or(service["user"], run.Env["PGUSER"]), Password: cmp.Or(service["password"], run.Env["PGPASSWORD"])},
		database.Login{User: "postgres", Password: run.Getenv("POSTGRES_POSTGRES_PASSWORD", "POSTGRESQL_POSTGRES_PASSWORD", "POSTGRESQL_ADMIN_PASSWORD")},
		database.Login{User: cmp.Or(run.Env["PGUSER_SUPERUSER"], "postgres"), Password: run.Env["PGPASSWORD_SUPERUSER"]},
		database.Login{User: owner, Password: run.Getenv("POSTGRESQL_PASSWORD", "POSTGRES_PASSWORD")},
	)
	login.User = cmp.Or(login.User, owner)
	return login
}

// Connect implements database.Engine.
func (Engine) Connect(ctx context.Context, run *database.Run, host string) (database.Server, error) {
	return connect(ctx, run, host)
}

func connect(ctx context.Context, run *database.Run, host string) (*server, error) {
	forgetRedirections()
	s := &server{run: run, address: addressOf(run, host), password: run.Login.Password}
	return s, s.logIn(ctx)
}

// forgetRedirections unsets the variables that the Go driver and libpq treat differently. addressOf carries over all that they say about the server.
func forgetRedirections() {
	for _, name := range []string{"PGSERVICE", "PGHOSTADDR", "PGCLIENTENCODING"} {
		_ = os.Unsetenv(name)
	}
}

func addressOf(run *database.Run, host string) address {
	a := address{"connect_timeout": cmp.Or(run.Env["PGCONNECT_TIMEOUT"], "10"), "options": run.Env["PGOPTIONS"], "hostaddr": run.Env["PGHOSTADDR"]}
	maps.Copy(a, dbserver.Service(run.Env))
	delete(a, "password")
	// The operator has made each address of a list a host of its own.
	if strings.Contains(a["hostaddr"], ",") {
		a["hostaddr"] = host
	}
	a["host"], a["port"], a["user"], a["application_name"] = host, run.Port, run.Login.User, "belay"
	a["sslmode"] = cmp.Or(string(run.Options.TLS), a["sslmode"])
	if run.Options.TLS == database.TLSVerify {
		a["sslmode"] = "verify-full"
	}
	a["sslrootcert"] = cmp.Or(run.Options.CAFile, a["sslrootcert"])
	return a
}

// server implements database.Server.
type server struct {
	// source describes the backup that Restore was last given.
	source   database.Manifest
	run      *database.Run
	address  address
	password string

	// version is the server's own version string, and major is its major version, such as 15.
	version            string
	major              int
	replica, superuser bool
	// programs are the client programs, which each action (such as a backup or a restore) looks up when it starts.
	programs programs
	// stop ends a drill's server.
	stop func()

	// entrance is the maintenance database, from which the others are created, renamed and dropped. idle holds unused sessions in it.
	entrance string
	mu       sync.Mutex
	idle     []conn
}

func (s *server) logIn(ctx context.Context) error {
	if err := s.enter(ctx, ""); codeOf(err) == cannotConnectNow {
		return fmt.Errorf("%w: %w", database.ErrStarting, err)
	} else if err != nil {
		return err
	}
	return s.outside(ctx, func(c conn) error {
		rows, err := c.query(ctx, "SELECT current_setting('server_version_num')::int / 10000, pg_is_in_recovery(), current_setting('is_superuser')")
		if err != nil {
			return err
		}
		s.version, s.replica, s.superuser = c.ParameterStatus("server_version"), rows[0][1] == "t", rows[0][2] == "on"
		s.major, err = strconv.Atoi(rows[0][0])
		return err
	})
}

// enter picks as the entrance the first candidate, other than except, that accepts a connection.
// If none does, it returns the first candidate's error. No session may be in use during the call.
func (s *server) enter(ctx context.Context, except string, more ...string) (first error) {
	s.closeIdle()
	for _, name := range append([]string{"postgres", "template1", s.run.Options.Database, s.address["dbname"], s.run.Env["PGDATABASE"]}, more...) {
		if name == "" || name == except {
			continue
		}
		c, err := s.open(ctx, name)
		if err == nil {
			s.entrance, s.idle = name, []conn{c}
			return nil
		}
		// A wrong password is not tried again, since that may lock the account.
		first = cmp.Or(first, err)
		if codeOf(err) == "" || codeOf(err) == wrongPassword || codeOf(err) == cannotConnectNow {
			break
		}
	}
	return first
}

// outside runs do in a session in the entrance database. Nothing else uses that session until do returns.
func (s *server) outside(ctx context.Context, do func(conn) error) (err error) {
	c, found := s.takeIdle()
	if !found {
		if c, err = s.open(ctx, s.entrance); err != nil {
			return err
		}
	}
	err = do(c)
	if c.IsClosed() {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, c)
	return err
}

func (s *server) takeIdle() (c conn, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found = len(s.idle) > 0
	if found {
		c, s.idle = s.idle[0], s.idle[1:]
	}
	return c, found
}

func (s *server) closeIdle() {
	for c, found := s.takeIdle(); found; c, found = s.takeIdle() {
		c.close()
	}
}

// column runs conn.column in the entrance database.
func (s *server) column(ctx context.Context, sql string) (values []string, err error) {
	err = s.outside(ctx, func(c conn) (err error) {
		values, err = c.column(ctx, sql)
		return err
	})
	return values, err
}

func (s *server) user() string { return s.address["user"] }

func (s *server) Replica() bool { return s.replica }

func (s *server) Close() {
	s.closeIdle()
	if s.stop != nil {
		s.stop()
	}
}
