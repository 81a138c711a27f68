// Package database backs up, restores and drills database servers. It holds what all engines share:
// the options, the choice of a server, the user's consent to overwrite data, and whether a backup or a drill (a test restore) has passed.
// Each subpackage is one Engine, and test/databases has the one suite that they all pass.
package database

import (
	"context"
	"errors"

	"belay.dev/belay/internal/storage/streams"
)

// Engine is one kind of database server.
type Engine interface {
	// Login returns who logs in, from the options and the variables. See Run.ChooseLogin.
	Login(run *Run) Login
	// Connect logs in to the server at a host, on run.Port. It changes nothing.
	// Its error wraps ErrStarting or syscall.ECONNREFUSED if the server may not be listening yet.
	Connect(ctx context.Context, run *Run, host string) (Server, error)
	// StartDrill starts an empty server in run.Scratch that nobody else can reach, set up as the manifest says that the source was.
	// The manifest is empty for a backup that has none. Closing the server stops it.
	StartDrill(ctx context.Context, run *Run, source Manifest) (Server, error)
}

// Server is a server that has been logged in to.
type Server interface {
	// Replica reports whether the server follows another, or is read-only.
	Replica() bool

	// Backup stores each database as of one moment, and describes the source in the manifest.
	// It reports whatever it has to leave out with Run.Missingf and goes on, so that the intact parts are stored.
	// It returns an error only if nothing more can be stored.
	Backup(ctx context.Context, to *streams.Writer, manifest *Manifest) error

	// Restore replaces databases with the backup's, and returns the names of those that it has restored. It must keep these rules:
	//   - It calls Run.Consent before it changes anything, and again before it replaces what a client may have written since.
	//   - It touches no live data before the replacement has been read whole, and has been loaded beside it or rehearsed.
	//   - It calls Run.Overwriting before it first touches live data.
	//   - After a kill at any point the server has one whole copy of each database, and another Restore finishes the work.
	//   - The failure of one database does not stop the others.
	Restore(ctx context.Context, from *streams.Reader, source Manifest) (restored []string, err error)

	// Rows counts the rows in each table of a database, under the names that Backup gave to Manifest.SetRows.
	// It is called from several goroutines at once.
	Rows(ctx context.Context, database string) (map[string]int64, error)
	// Answer runs the option query in a drill, or without it a query of its own, and returns the first row with | between its columns.
	Answer(ctx context.Context, restored []string) (string, error)

	// Close ends the connections, and undoes any change to the server's settings.
	Close()
}

// ErrStarting means that a server is there, and does not take connections yet.
var ErrStarting = errors.New("the server is starting")
