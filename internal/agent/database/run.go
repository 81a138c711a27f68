package database

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/base/errs"
)

// Action is what a run does.
type Action string

// The actions, named as in the Blueprints.
const (
	Backup  Action = "backup"
	Restore Action = "restore"
	Drill   Action = "verify"

	// Collect copies a server's log into an archive, and Release undoes what that has set up on the server.
	Collect Action = "collect"
	Release Action = "release"
	// Clone stores the files of a base backup from the clone of its snapshot.
	Clone Action = "clone"
	// Recover makes a data directory from a base backup, and Prepare does the part of that which leaves a running server alone.
	Recover Action = "recover"
	Prepare Action = "prepare"
)

// Supervisor is how a run talks to the operator.
type Supervisor interface {
	// CheckConsent fails if the restore would replace or lose something, and the user has not agreed to that.
	CheckConsent(occupied, lost []string) error
	// Overwriting records that live data is about to change, so that a failure from then on holds the server.
	Overwriting() error
	// Warn puts a warning into the status and, during a backup, into the backup's record.
	Warn(warning string)
}

// Run is one action on one server. Its methods may be called from several goroutines.
type Run struct {
	Action  Action
	Options Options
	// Env has the worker's variables, among them the application's.
	Env map[string]string
	// Hosts are the candidates for the server, and Port is the port of each.
	Hosts []string
	Port  string
	// Login is set before Engine.Connect is called.
	Login Login
	// Scratch is a private directory. It is removed when the worker has ended, even if the worker was killed.
	Scratch    string
	Log        io.Writer
	Supervisor Supervisor

	mu                sync.Mutex
	missing, warnings []string
}

// Logf writes one line to the log.
func (r *Run) Logf(format string, args ...any) { fmt.Fprintf(r.Log, format+"\n", args...) }

// Warnf reports, once, something that a restore can do without.
func (r *Run) Warnf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); r.addOnce(&r.warnings, text) {
		r.Logf("Warning: %s", text)
		r.Supervisor.Warn(text)
	}
}

// Missingf marks the backup as incomplete. The text names what is left out and, after a semicolon, how to fix that.
func (r *Run) Missingf(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); r.addOnce(&r.missing, text) {
		r.Logf("Missing: %s", text)
	}
}

func (r *Run) addOnce(list *[]string, text string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if slices.Contains(*list, text) {
		return false
	}
	*list = append(*list, text)
	return true
}

// Consent fails unless the restore may replace what is occupied, such as `the database "shop"`, and may
// remove what it cannot keep, such as `the replication slot "cdc"`. A drill needs no consent, since it has a private server.
func (r *Run) Consent(occupied, lost []string) error {
	if r.Action == Drill {
		return nil
	}
	if err := r.Supervisor.CheckConsent(occupied, lost); err != nil {
		return err
	}
	for _, item := range lost {
		r.Warnf("the restore does not keep %s", item)
	}
	return nil
}

// Overwriting has to succeed before a restore first touches live data.
func (r *Run) Overwriting() error {
	if r.Action == Drill {
		return nil
	}
	return r.Supervisor.Overwriting()
}

// mostWorkers bounds the connections that a run opens, since a worker with no CPU limit sees all of its node's cores.
const mostWorkers = 4

// Workers is how many dumps or loads should run at once.
func (r *Run) Workers() int { return min(max(runtime.GOMAXPROCS(0), 2), mostWorkers) }

// Each calls do for each name, up to workers at once, and goes on after a failure.
// It returns the names for which do succeeded, and one error with all failures and the reason of the first.
func Each(ctx context.Context, names []string, workers int, do func(name string) error) (done []string, err error) {
	var group errgroup.Group
	group.SetLimit(workers)
	results := make([]error, len(names))
	for i, name := range names {
		group.Go(func() error {
			results[i] = context.Cause(ctx)
			if results[i] == nil {
				results[i] = do(name)
			}
			return nil
		})
	}
	_ = group.Wait() // the failures are in results
	var messages []string
	for i, result := range results {
		if result == nil {
			done = append(done, names[i])
		} else if !slices.Contains(messages, result.Error()) {
			messages = append(messages, result.Error())
		}
	}
	switch {
	case len(messages) == 0:
		return done, nil
	case ctx.Err() != nil:
		return done, context.Cause(ctx)
	}
	return done, errs.New(reasonOf(errors.Join(results...)), "%s", errs.Some(messages, ". "))
}

// reasonOf returns the reason of a permanent error. Any other error counts as a failure of the server or of one of its tools.
func reasonOf(err error) errs.Reason {
	if errs.IsPermanent(err) {
		return errs.From(err).Reason
	}
	return errs.CommandFailed
}

// Login is a user and a password. An empty field is not known.
type Login struct{ User, Password string }

// Getenv returns the value of the first of the variables that is not empty.
func (r *Run) Getenv(names ...string) string {
	for _, name := range names {
		if r.Env[name] != "" {
			return r.Env[name]
		}
	}
	return ""
}

// ChooseLogin takes the user and the password from the options, then from the client's variables, and then from the first of the application's
// logins that has a password and does not name another user. One user's password is never sent for another.
func (r *Run) ChooseLogin(client Login, application ...Login) Login {
	login := client
	if r.Options.User != "" {
		login.User = r.Options.User
	}
	if r.Options.Password != "" {
		login.Password = r.Options.Password
	}
	for _, known := range application {
		if known.Password != "" && (login.User == "" || login.User == known.User) {
			login.User = known.User
			if login.Password == "" {
				login.Password = known.Password
			}
			break
		}
	}
	// A Secret that was made with echo ends in a newline, which the images drop too.
	login.Password = strings.TrimRight(login.Password, "\n")
	return login
}
