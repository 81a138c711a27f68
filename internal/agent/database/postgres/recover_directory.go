package postgres

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/wal"
)

const (
	// reserve is the room that a recovery leaves to a server which runs on the same file system.
	reserve     = 64 << 20
	reservePoll = 100 * time.Millisecond
)

// Directory is a data directory that a recovery is to fill, or to replace.
type Directory struct {
	Path string
	// RunID tells the recovered files of this restore from those that an earlier one has left.
	RunID string
	// Rehearsed means that the same recovery has succeeded elsewhere, so that the old data may make room for it.
	Rehearsed bool
	// Local means that a server which runs on the directory is among this machine's processes.
	Local bool
}

// staging holds the recovered directory, the proof that it is complete, and the old files during the swap.
func (d Directory) staging(names ...string) string {
	return filepath.Join(d.Path, files.StagingPrefix+"recovery", filepath.Join(names...))
}

// isServers reports whether a top entry of a data directory is one of the server's data. The others, such as its configuration, are kept.
func isServers(entry fs.DirEntry) bool {
	name := entry.Name()
	return strings.HasPrefix(name, "pg_") && !entry.Type().IsRegular() || strings.HasSuffix(name, ".signal") ||
		slices.Contains([]string{"base", "global", "postmaster.pid", "postmaster.opts", "backup_label", "tablespace_map"}, name)
}

func (d Directory) has(name string) bool {
	_, err := os.Lstat(filepath.Join(d.Path, name))
	return err == nil
}

// check refuses a directory that must not be replaced.
func (d Directory) check(r *Recovery) error {
	entries, _ := os.ReadDir(d.Path) // one that cannot be read cannot be written either
	if !slices.ContainsFunc(entries, isServers) {
		return nil
	}
	version, _ := os.ReadFile(filepath.Join(d.Path, "PG_VERSION"))
	lock, _ := os.ReadFile(filepath.Join(d.Path, "postmaster.pid"))
	switch pid := majorOf(string(lock)); {
	case majorOf(string(version)) == 0:
		return errs.New(errs.NotEmpty, "%s holds other files than a PostgreSQL server's; choose an empty directory", d.Path)
	case majorOf(string(version)) != r.base.Major:
		return errs.New(errs.Invalid, "the data directory is of PostgreSQL %d, and the backup of %d; restore to another destination",
			majorOf(string(version)), r.base.Major)
	case d.Local && pid > 0 && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH):
		return errs.New(errs.InUse, "the server with the process id %d runs on %s; stop it, or choose another directory", pid, d.Path)
	}
	return r.Run.Consent([]string{"a PostgreSQL server's files"}, nil)
}

// owner returns the user of the recovered files, or nil for the current one. The server refuses to run as root.
func (d Directory) owner() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	if info, err := os.Stat(d.Path); err == nil {
		if stat, _ := info.Sys().(*syscall.Stat_t); stat.Uid != 0 {
			return &syscall.Credential{Uid: stat.Uid, Gid: stat.Gid}
		}
	}
	if known, err := user.Lookup("postgres"); err == nil {
		id, _ := strconv.ParseUint(known.Uid, 10, 32)
		group, _ := strconv.ParseUint(known.Gid, 10, 32)
		return &syscall.Credential{Uid: uint32(id), Gid: uint32(group)}
	}
	return ServerUser()
}

// Prepare recovers the backup beside the data in a directory, on which a server may be running. It fails as DiskFull if there is no room.
func (r *Recovery) Prepare(ctx context.Context, d Directory) error {
	if err := r.plan(ctx); err != nil {
		return err
	}
	if err := d.check(r); err != nil {
		return err
	}
	return r.stage(ctx, d)
}

func (r *Recovery) stage(ctx context.Context, d Directory) error {
	// Only the data directory is private, and the server's user has to reach it.
	previous := syscall.Umask(0o022)
	err := os.MkdirAll(filepath.Dir(d.Path), 0o755)
	syscall.Umask(previous)
	if err := errors.Join(err, atomicfile.RemoveTree(d.staging()), os.MkdirAll(d.staging(), 0o700)); err != nil {
		return err
	}
	noRoom := errs.New(errs.DiskFull, "the file system of the data directory has no room for the recovered files, of about %d MB; "+
		"enlarge it, or restore to another destination", r.From.From.Bytes>>20)
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	if atomicfile.Room(d.Path) < r.From.From.Bytes+reserve {
		abort(noRoom)
	}
	go func() {
		for sleep(ctx, reservePoll) {
			if atomicfile.Room(d.Path) < reserve {
				abort(noRoom)
			}
		}
	}()
	if ctx.Err() == nil {
		err = r.recoverInto(ctx, d.staging("new"), d.owner())
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = files.Flush(d.Path)
	}
	if err == nil {
		err = atomicfile.Write(d.staging(d.RunID), []byte(wal.FormatMoment(r.Moment)), atomicfile.Durable)
	}
	if err != nil {
		_ = atomicfile.RemoveTree(d.staging()) // the next restore removes what is left
	}
	return err
}

// Replace makes a directory, on which no server runs, the recovered one. It takes what Prepare has left there.
func (r *Recovery) Replace(ctx context.Context, d Directory) error {
	if moment, err := os.ReadFile(d.staging(d.RunID)); err == nil {
		r.Moment, _ = wal.ParseMoment(string(moment)) // stage has written it
		return d.swap(r)
	}
	err := r.Prepare(ctx, d)
	if errs.Is(err, errs.DiskFull) && d.Rehearsed {
		r.Run.Logf("Removing the old data first, since there is no room beside it.")
		if err = d.setAside(r); err == nil {
			err = r.stage(ctx, d)
		}
	}
	if err != nil {
		return err
	}
	return d.swap(r)
}

// setAside moves the server's data into the staging directory. The control file goes first, since no server starts without it.
// PG_VERSION stays, so that no image sets up an empty server in the meantime.
func (d Directory) setAside(r *Recovery) error {
	entries, err := os.ReadDir(d.Path)
	if err := errors.Join(err, r.Run.Overwriting(), os.MkdirAll(d.staging("old"), 0o700)); err != nil {
		return err
	}
	if d.has(controlFile) {
		err = errors.Join(os.Remove(filepath.Join(d.Path, controlFile)), files.Flush(d.Path))
	}
	for _, entry := range entries {
		if entry.Name() == "pg_wal" && !entry.IsDir() {
			r.Run.Warnf("pg_wal was a link, and is now a directory in the data directory")
		}
		if err == nil && isServers(entry) {
			err = os.Rename(filepath.Join(d.Path, entry.Name()), d.staging("old", entry.Name()))
		}
	}
	return err
}

// swap puts the recovered files in place, and the directory with the control file last. So a swap that is cut short leaves no server that opens.
func (d Directory) swap(r *Recovery) error {
	owner := d.owner()
	if err := d.setAside(r); err != nil {
		return err
	}
	entries, err := os.ReadDir(d.staging("new"))
	move := func(name string) {
		if err == nil && !d.has(name) {
			err = os.Rename(d.staging("new", name), filepath.Join(d.Path, name))
		}
	}
	for _, entry := range entries {
		if entry.Name() != "global" {
			move(entry.Name())
		}
	}
	err = errors.Join(err, files.Flush(d.Path))
	move("global")
	if err != nil {
		return err
	}
	if owner != nil {
		err = os.Chown(d.Path, int(owner.Uid), int(owner.Gid))
	}
	_ = os.Chmod(d.Path, 0o700) // A mount point may belong to the storage.
	return errors.Join(err, atomicfile.RemoveTree(d.staging()), files.Flush(d.Path))
}
