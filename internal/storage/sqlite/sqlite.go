// Package sqlite copies SQLite databases that are in use, and checks copies of them.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"net/url"
	"os"
	"strings"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// lockPatience is how long Copy tries for a read lock. A busy writer leaves only short gaps, so the tries follow each other closely.
const (
	lockPatience = 10 * time.Second
	lockPause    = time.Millisecond
)

// Library is SQLite itself. It is a type so that only the programs which need the library have to link it.
type Library struct{}

func uri(path, query string) string {
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String()
}

// Copy writes the database at from, as of one moment, to a new file. It creates and changes nothing beside the database.
// Unless the database has a write-ahead log, its writers wait while it is read.
func (Library) Copy(ctx context.Context, from, to string) error {
	for giveUp := time.Now().Add(lockPatience); ; time.Sleep(lockPause) {
		err := copyOnce(from, to)
		switch code := codeOf(err); {
		case err == nil:
			return check(ctx, uri(to, "immutable=1"), "quick_check")
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Now().After(giveUp), code == sqlite3.SQLITE_CORRUPT, code == sqlite3.SQLITE_NOTADB, code == sqlite3.SQLITE_FULL:
			return err
		}
	}
}

func copyOnce(from, to string) error {
	// A reader would create the log of a database that has none open, and the application may not be able to write to that file.
	if _, err := os.Lstat(from + "-shm"); err != nil && usesLog(from) {
		return errors.New("no program keeps its write-ahead log open")
	}
	conn, err := (&sqlite.Driver{}).Open(uri(from, "mode=ro&readonly_shm=1"))
	if err != nil {
		return err
	}
	defer conn.Close()
	source, _ := conn.(interface {
		NewBackup(string) (*sqlite.Backup, error)
	})
	backup, err := source.NewBackup(uri(to, "_pragma=journal_mode(OFF)&_pragma=synchronous(OFF)"))
	if err != nil {
		return err
	}
	// All pages go in one step, since a backup in several steps starts over after each write.
	_, err = backup.Step(-1)
	return cmp.Or(err, backup.Finish())
}

// usesLog reports whether the header of a database says that it has a write-ahead log.
func usesLog(path string) bool {
	const readVersion, withLog = 19, 2
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	version := make([]byte, 1)
	_, _ = file.ReadAt(version, readVersion)
	return version[0] == withLog
}

// Check recovers a disposable copy of a database from its log or journal, and then checks its pages and indexes.
func (Library) Check(ctx context.Context, path string) error {
	return check(ctx, uri(path, "mode=rw"), "integrity_check", "quick_check")
}

// check runs the first of the pragmas that can be run. One cannot if the schema needs a collation or a function of the application's.
func check(ctx context.Context, name string, pragmas ...string) error {
	db, err := sql.Open("sqlite", name)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, pragma := range pragmas {
		var verdict string
		err := db.QueryRowContext(ctx, "PRAGMA "+pragma+"(1)").Scan(&verdict)
		switch {
		case codeOf(err) == sqlite3.SQLITE_ERROR:
			continue
		case err == nil && verdict != "ok":
			return errors.New(strings.Join(strings.Fields(verdict), " "))
		}
		return err
	}
	return nil
}

// codeOf returns SQLite's primary result code for an error, or 0.
func codeOf(err error) int {
	if failure, is := errors.AsType[*sqlite.Error](err); is {
		return failure.Code() & 0xff
	}
	return 0
}
