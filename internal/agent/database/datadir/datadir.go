// Package datadir checks the files of a database server that a drill has restored from a volume backup.
// It starts the real server on them, so that crash recovery runs as it would after a restore, and then runs the engine's own check.
//
// The live server may be on the same machine. A check therefore opens no port, and first removes every way from the copy to the live files.
package datadir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// Copy is a restored, disposable copy of a database server's files.
type Copy struct {
	// Engine is "postgres", "mysql" (MySQL or MariaDB), "mongodb" or "redis" (or Valkey).
	Engine string
	// Path is the data directory. For Redis it is a dump.rdb file, a single *.aof file, or the directory that has *.aof.manifest.
	Path string
	// Related are other restored directories of the same engine, from any volume of the backup:
	// PostgreSQL's WAL directories and tablespace locations, and MySQL's redo log directories.
	Related []string
}

// Settings say how to run the server.
type Settings struct {
	// Scratch is a private, empty directory.
	Scratch string
	// ServerArgs is the drill's option serverArgs.
	ServerArgs string
	// Env has the PATH on which to look for the server.
	Env map[string]string
	Log io.Writer
}

// ErrCannotOpen is wrapped by an error that says nothing about the data,
// such as that the server's programs are not installed or are of another major version.
var ErrCannotOpen = errors.New("cannot open the database")

// engines has each engine's check, which returns damage if the data is at fault, and any other error if it cannot tell.
var engines = map[string]func(*check, context.Context) error{
	"postgres": (*check).postgres,
	"mysql":    (*check).mysql,
	"mongodb":  (*check).mongodb,
	"redis":    (*check).redis,
}

// Check starts a server on the copy, checks every database in it, and stops the server. It changes the copy and the related directories that it uses.
// Damage is an error with the reason errs.CommandFailed. Any other error wraps ErrCannotOpen, unless the context has ended.
func Check(ctx context.Context, c Copy, s Settings) error {
	err := (&check{Copy: c, Settings: s}).run(ctx)
	switch found, damaged := errors.AsType[damage](err); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case damaged:
		return errs.New(errs.CommandFailed, "the %s data in %s fails its check (%s); do not rely on this backup, and drill another, "+
			"or if the server only needs a setting, give it with --option serverArgs=ARGUMENTS", c.Engine, c.Path, found)
	}
	return fmt.Errorf("%w in %s: %s", ErrCannotOpen, c.Path, err.Error())
}

// check is one call of Check. Its paths are absolute, and lead through no symbolic link.
type check struct {
	Copy
	Settings
	find database.Finder
	// socket is where the server listens.
	socket string
	// used has the related directories that belong to this copy.
	used []string
}

func (c *check) run(ctx context.Context) (err error) {
	engine := engines[c.Engine]
	if engine == nil {
		return fmt.Errorf("the engine %q is not known", c.Engine)
	}
	if c.Path, err = realPath(c.Path); err != nil {
		return err
	}
	related := make([]string, len(c.Related))
	for i, path := range c.Related {
		if related[i], err = realPath(path); err != nil {
			return err
		}
	}
	if c.Scratch, err = filepath.Abs(c.Scratch); err != nil {
		return err
	}
	scratch, err := os.Open(c.Scratch)
	if err != nil {
		return err
	}
	defer scratch.Close()
	c.Related, c.find, c.socket = related, database.OnPath(c.Env["PATH"]), database.SocketPath(scratch, "server.sock")
	return engine(c, ctx)
}

// realPath resolves the directories above a restored path. The path itself must not be a link, which could lead to the live files.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if target, err := os.Readlink(path); err == nil {
		return "", notRestored(path, target)
	}
	return filepath.EvalSymlinks(path)
}

// inherited are the variables that a server may need in order to run. Others, such as PGDATA, could lead it to the live files.
var inherited = []string{"PATH", "LD_LIBRARY_PATH", "LD_PRELOAD", "NSS_WRAPPER_PASSWD", "NSS_WRAPPER_GROUP", "LOCPATH", "GLIBC_TUNABLES"}

// tool prepares a server that runs in the scratch directory.
func (c *check) tool(ctx context.Context, program string, args ...string) *database.Tool {
	tool := database.NewTool(ctx, program, args...)
	tool.Dir, tool.Env = c.Scratch, []string{"HOME=" + c.Scratch, "TMPDIR=" + c.Scratch}
	for _, name := range inherited {
		if value, set := c.Env[name]; set {
			tool.Env = append(tool.Env, name+"="+value)
		}
	}
	return tool
}

func (c *check) logf(format string, args ...any) {
	fmt.Fprintf(cmp.Or(c.Log, io.Discard), format+"\n", args...)
}

// remove deletes the files at the top of the copy whose names match a pattern.
func (c *check) remove(patterns ...string) (err error) {
	for _, pattern := range patterns {
		for _, path := range matching(c.Path, pattern) {
			err = cmp.Or(err, os.Remove(path))
		}
	}
	return err
}

// matching returns the paths of a directory's entries whose names match a pattern, in order.
func matching(directory, pattern string) (paths []string) {
	entries, _ := os.ReadDir(directory) // what cannot be read has no match
	for _, entry := range entries {
		if matched, _ := filepath.Match(pattern, entry.Name()); matched {
			paths = append(paths, filepath.Join(directory, entry.Name()))
		}
	}
	return paths
}

func has(directory, pattern string) bool { return len(matching(directory, pattern)) > 0 }

// readAt returns some bytes of a regular file, with zeros for those that it cannot read.
func readAt(path string, offset int64, size int) []byte {
	data := make([]byte, size)
	if info, err := os.Lstat(path); err != nil || info.Mode()&fs.ModeType != 0 {
		return data
	}
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		_, _ = file.ReadAt(data, offset)
	}
	return data
}

// damage is what is wrong with the data, in the server's own words.
type damage string

func (d damage) Error() string { return string(d) }

// machineFault matches the complaints of any server that are about the machine.
var machineFault = regexp.MustCompile(`(?i)no space left|disk quota|permission denied|read-only file system|too many open files|cannot allocate memory|` +
	`out of memory|error while loading shared libraries`)

// judge turns a server's complaints into damage, unless they are about the machine or match unfit, which means that this server cannot read such data.
func judge(complaints []string, unfit *regexp.Regexp) error {
	for _, complaint := range complaints {
		if machineFault.MatchString(complaint) || unfit.MatchString(complaint) {
			return fmt.Errorf("%s; drill with the programs and settings of the server that wrote the files (see the options image and serverArgs), "+
				"on a machine with room for it", complaint)
		}
	}
	if len(complaints) == 0 {
		return nil
	}
	return damage(errs.Some(complaints, "; "))
}

// linesOf returns what the pattern's first group matches in a log.
func linesOf(log string, pattern *regexp.Regexp) (lines []string) {
	for _, match := range pattern.FindAllStringSubmatch(log, -1) {
		lines = append(lines, strings.Join(strings.Fields(match[1]), " "))
	}
	return lines
}

// findings collects the results of the parts of a check, so that a part which cannot be checked hides no damage in another.
type findings struct {
	damaged []string
	other   error
}

func (f *findings) add(part string, err error) {
	if found, is := errors.AsType[damage](err); is {
		f.damaged = append(f.damaged, part+": "+string(found))
	} else if err != nil && f.other == nil {
		f.other = fmt.Errorf("%s: %w", part, err)
	}
}

func (f *findings) err() error {
	if len(f.damaged) > 0 {
		return damage(errs.Some(f.damaged, "; "))
	}
	return f.other
}
