package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
)

// programs is one installation of PostgreSQL's programs.
type programs struct {
	dir   string
	major int
}

// distributionDirs are where Debian and Red Hat keep each major version, off PATH.
var distributionDirs = []string{"/usr/lib/postgresql/[1-9][0-9]/bin", "/usr/pgsql-[1-9][0-9]/bin"}

var number = regexp.MustCompile(`\d+`)

// majorOf returns the first number in a text, or 0.
func majorOf(version string) int {
	major, _ := strconv.Atoi(number.FindString(version))
	return major
}

// findPrograms returns the installation that has a program and best fits a major version, which is 0 if it is not known.
func findPrograms(ctx context.Context, name string, major int) (programs, error) {
	return findProgramsWith(ctx, database.FindTool, name, major)
}

// FindServer returns the path of the server of exactly one major version, since no other can open that version's files.
func FindServer(ctx context.Context, find database.Finder, major int) (string, error) {
	installed, err := findProgramsWith(ctx, find, "postgres", major)
	if err == nil && installed.major != major {
		err = errs.New(errs.ToolUnusable, "the installed server is PostgreSQL %d; %s", installed.major, installCure(major))
	}
	return filepath.Join(installed.dir, "postgres"), err
}

func findProgramsWith(ctx context.Context, find database.Finder, name string, major int) (programs, error) {
	var found []programs
	path, err := find(name)
	// Debian's wrapper is a Perl script that takes longer than a small dump, and runs one of the programs below.
	if target, _ := filepath.EvalSymlinks(path); err == nil && filepath.Base(target) != "pg_wrapper" {
		out, failure := database.NewTool(ctx, path, "--version").Output()
		if failure != nil {
			return programs{}, fmt.Errorf("%s --version fails (%w); install it again", path, failure)
		}
		if filepath.Base(target) == name { // the other programs are beside it, and may have no links
			path = target
		}
		found = append(found, programs{filepath.Dir(path), majorOf(string(out))})
	}
	for _, pattern := range distributionDirs {
		paths, _ := filepath.Glob(filepath.Join(pattern, name))
		for _, path := range slices.Backward(paths) {
			found = append(found, programs{filepath.Dir(path), majorOf(path)})
		}
	}
	if len(found) == 0 {
		return programs{dir: filepath.Dir(path)}, err
	}
	return bestFor(major, found), nil
}

// bestFor prefers the same major version, and then a newer one. Among equals it takes the first.
func bestFor(major int, found []programs) programs {
	if i := slices.IndexFunc(found, func(p programs) bool { return p.major == major }); i >= 0 {
		return found[i]
	}
	return found[max(slices.IndexFunc(found, func(p programs) bool { return p.major > major }), 0)]
}

func installCure(major int) string {
	return fmt.Sprintf("put the programs of PostgreSQL %d on PATH, or in a cluster name an image that has them with --option image=IMAGE", major)
}

// client prepares a client program for one database. settings are for its sessions, as NAME=VALUE.
func (s *server) client(ctx context.Context, name, db string, settings []string, args ...string) *database.Tool {
	options := s.address["options"]
	for _, setting := range settings {
		options += " -c " + strings.NewReplacer(`\`, `\\`, " ", `\ `).Replace(setting)
	}
	args = append([]string{"--no-password", "--dbname", s.address.with("options", options).conninfo(db)}, args...)
	tool := database.NewTool(ctx, filepath.Join(s.programs.dir, name), args...)
	tool.Env = append(os.Environ(), "LC_ALL=C")
	if s.password != "" {
		tool.Env = append(tool.Env, "PGPASSWORD="+s.password)
	}
	return tool
}

// clientError is the failure of a client program. It has only the errors themselves, since the lines after each
// quote rows and statements, and a statement may hold a password.
type clientError struct {
	outcome string
	errors  []string
	// ignored is how many errors pg_restore has passed over before it ran to its end.
	ignored int
}

var (
	errorLine = regexp.MustCompile(`(?m)^(?:pg_dump|pg_restore|psql)(?::\S*:\d+)?: (?:error: |ERROR: +|\[[^\]]*\] )` +
		`(?:could not execute query: |query failed: )?(?:ERROR: +)?(.*)$`)
	ignoredLine = regexp.MustCompile(`(?m)errors ignored on restore: (\d+)\s*\z`)
)

// terse turns a *database.ToolError into a *clientError, and returns any other error unchanged.
func terse(err error) error {
	failure, ok := errors.AsType[*database.ToolError](err)
	if !ok {
		return err
	}
	short := &clientError{outcome: failure.Outcome, ignored: majorOf(ignoredLine.FindString(failure.Output))}
	for _, line := range errorLine.FindAllStringSubmatch(failure.Output, -1) {
		short.errors = append(short.errors, line[1])
	}
	return short
}

func (e *clientError) Error() string {
	if len(e.errors) == 0 {
		return e.outcome
	}
	return e.outcome + ": " + errs.Some(slices.Compact(slices.Clone(e.errors)), "; ")
}
