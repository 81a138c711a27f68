// Package redis is the engine for Redis and Valkey.
//
// A backup is the snapshot that the server gives to a replica. A restore sends each of its keys back with RESTORE,
// into spare databases that are then swapped in or, where the server has no room for that, after a rehearsal with every key.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

const (
	snapshotStream = "dump.rdb"
	defaultUser    = "default"
	loginTimeout   = 15 * time.Second
)

// Engine implements database.Engine.
type Engine struct{}

// Login leaves the default user unnamed, as a server without ACLs wants it.
func (Engine) Login(run *database.Run) database.Login {
	login := run.ChooseLogin(
		database.Login{Password: run.Getenv("REDISCLI_AUTH", "VALKEYCLI_AUTH")},
		database.Login{User: defaultUser, Password: run.Getenv("REDIS_PASSWORD", "VALKEY_PASSWORD")},
	)
	if login.User == defaultUser {
		login.User = ""
	}
	return login
}

// Connect logs in, and reads what the server says about itself.
func (Engine) Connect(ctx context.Context, run *database.Run, host string) (database.Server, error) {
	if err := checkOptions(run.Options); err != nil {
		return nil, err
	}
	secure, err := tlsConfig(run)
	if err != nil {
		return nil, err
	}
	opened, err := open(ctx, run, endpoint{network: "tcp", address: net.JoinHostPort(host, run.Port), login: run.Login, tls: secure})
	if err != nil {
		return nil, explainTLS(err, secure)
	}
	return opened, nil
}

func checkOptions(options database.Options) error {
	if options.Database != "" && !isNumber(options.Database) {
		return errs.New(errs.Invalid, "the option database is %q; Redis numbers its databases, so give one such as 0", options.Database)
	}
	for _, name := range options.Exclude {
		if !isNumber(name) {
			return errs.New(errs.Invalid, "the option exclude has %q; Redis numbers its databases, so give a list such as 1,2", name)
		}
	}
	return nil
}

func isNumber(text string) bool {
	number, err := strconv.Atoi(text)
	return err == nil && number >= 0 && strconv.Itoa(number) == text
}

// server implements database.Server.
type server struct {
	*conn
	run      *database.Run
	endpoint endpoint
	// about is the server's INFO from the login.
	about info
	// changed has each setting that was raised.
	changed map[string]raised
	// noted is the spare database whose marker notes them for the restore after a kill, or 0.
	noted int
	// private is set if the server is the run's own.
	private *database.PrivateServer
	// restored is what the last Restore has loaded.
	restored *contents
	// counting serialises the calls of Rows, which share the connection.
	counting sync.Mutex
}

func open(ctx context.Context, run *database.Run, at endpoint) (*server, error) {
	c, err := at.dial(ctx)
	if err != nil {
		return nil, err
	}
	about, err := parseInfo(c.doBriefly("INFO"))
	switch {
	case refusedWith(err, "NOPERM"):
		err = errs.New(errs.CommandFailed, "the user has logged in, and lacks a right (%v); "+
			"allow it +info +sync +replconf for a backup, or ~* +info +select +restore +flushdb +function for a restore", err)
	case err != nil:
	case about["loading"] == "1":
		err = fmt.Errorf("%w: it is loading its data", database.ErrStarting)
	case about["role"] == "":
		err = errors.New("it is a Sentinel or a proxy, and holds no data itself")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return &server{conn: c, run: run, endpoint: at, about: about, changed: map[string]raised{}}, nil
}

func (s *server) Replica() bool { return s.about["role"] != "master" }

func (s *server) clustered() bool { return s.about["cluster_enabled"] == "1" }

func (s *server) version() string {
	if version := s.about["valkey_version"]; version != "" {
		return "Valkey " + version
	}
	return "Redis " + s.about["redis_version"]
}

// checkNamed refuses a node of a cluster unless the user has named it, so that one node is not mistaken for the whole cluster.
func (s *server) checkNamed() error {
	if s.clustered() && cmp.Or(s.run.Options.All["pod"], s.run.Env["OPT_HOST"]) == "" {
		return errs.New(errs.CommandFailed, "this is one node of a Redis Cluster, which holds only a part of the keys; "+
			"take each primary by itself with --option pod=NAME or --option host=HOST")
	}
	return nil
}

func (s *server) Close() {
	s.close()
	if s.private != nil {
		s.stopPrivate()
		return
	}
	s.undoSettings()
}
