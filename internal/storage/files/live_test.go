package files_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

// busySource is a source in which scripts run just before and just after each of restic's copies. $n counts the copies from 1.
type busySource struct {
	*testkit.Machine
	mover files.Mover
}

func newBusySource(t *testing.T, names []string, before, after string) busySource {
	t.Helper()
	m, mover := moverOn(t)
	for _, name := range names {
		m.Write("src/"+name, "SQLite format 3\x00"[:16*min(strings.Count(name, "sqlite"), 1)]+name)
	}
	m.Write("wrapper", fmt.Sprintf(`#!/bin/sh
case " $* " in *" backup "*) ;; *) exec '%[1]s' "$@" ;; esac
cd '%[2]s'; printf x >>../copies; n=$(wc -c <../copies | tr -d ' ')
%[3]s
'%[1]s' "$@" || exit
%[4]s
exit 0`, mover.Client.Binary, m.Path("src"), before, after))
	testkit.Must(t, os.Chmod(m.Path("wrapper"), 0o755))
	mover.Client.Binary = m.Path("wrapper")
	return busySource{m, mover}
}

// outcome is the consistency of a backup or the reason of its failure, with the number of copies.
type outcome struct {
	Result string
	Copies int
}

func (s busySource) backUp(request files.Request) (part backup.Part, got outcome, said string) {
	request.Sources = []files.Source{{Path: s.Path("src")}}
	before := len(s.Read("copies"))
	stored, err := s.mover.Backup(s.T.Context(), backup.Run{ID: "1", Host: "host"}, request)
	part, warnings := append(stored.Parts, backup.Part{})[0], stored.Warnings
	got = outcome{string(part.Consistency), len(s.Read("copies")) - before}
	if err != nil {
		got.Result = string(errs.From(err).Reason)
		return part, got, err.Error()
	}
	return part, got, strings.Join(warnings, "\n")
}

func TestLiveCopy(t *testing.T) {
	t.Parallel()
	const quiet, perFile, incomplete = "quiet", "per-file", string(errs.Incomplete)
	postgres := []string{"pg/PG_VERSION", "pg/global/pg_control", "pg/base/1/2", "pg/log/today", "other"}
	for name, c := range map[string]struct {
		files         []string
		before, after string
		source        files.Request
		want          outcome
		// named is in the error or the warnings, and stored is the end of a path in the last snapshot.
		named, stored string
	}{
		"nothing changes": {files: postgres, want: outcome{quiet, 1}},
		"a log grows":     {files: []string{"app.log"}, after: "echo more >>app.log", want: outcome{perFile, 1}, named: "./app.log"},
		"a file is added once": {
			files: []string{"a"}, after: "[ $n = 1 ] && echo b >b", want: outcome{quiet, 2}, stored: "/src/b",
		},
		"a file is deleted once": {files: []string{"d/a", "d/b"}, after: "rm -f d/a", want: outcome{quiet, 2}},
		"a file keeps its size and time": {
			files: []string{"a"}, after: "cp -p a ../old; printf $n >a; touch -r ../old a", want: outcome{perFile, 3}, named: "./a",
		},
		"only excluded files come and go": {
			files: []string{"a"}, after: "rm -f *.tmp; echo >$n.tmp", source: files.Request{Excludes: []string{"*.tmp"}}, want: outcome{quiet, 1},
		},
		"a directory is renamed behind restic's back": {
			files: []string{"old/a"}, before: "[ $n = 1 ] && mv old ../away", after: "[ $n = 1 ] && mv ../away new", want: outcome{quiet, 2}, stored: "/new/a",
		},
		"it is renamed and renamed back": {
			files: []string{"old/a"}, before: "[ $n = 1 ] && mv old ../away", after: "[ $n = 1 ] && mv ../away old", want: outcome{quiet, 2}, stored: "/old/a",
		},
		"it escapes each copy": {
			files: []string{"d/a"}, before: "mv d* ../away", after: "mv ../away d$n", want: outcome{incomplete, 6}, named: "d6/a",
		},
		"it escapes, and its file is written to": {
			files: []string{"d/a"}, before: "mv d* ../away", after: "echo >>../away/a; mv ../away d$n", want: outcome{incomplete, 6}, named: "d6/a",
		},
		"it escapes and comes back, with a file replaced": {
			files: []string{"d/a", "d/b"}, before: "mv d ../away", after: "echo $n >../away/t; mv ../away/t ../away/a; mv ../away d",
			want: outcome{incomplete, 6}, named: "d/b",
		},
		"temporary files come and go in nested directories": {
			files: []string{"d/a", "d/e/f"}, after: "touch t d/t d/e/t; rm t d/t d/e/t", want: outcome{quiet, 1},
		},
		"a file vanishes while restic reads it": {
			files: []string{"a", "b"}, want: outcome{quiet, 2}, after: `[ $n = 1 ] && rm b && echo '{"message_type": "error", "during": "archival", ` +
				`"item": "/src/b", "error": {"message": "incomplete metadata for /src/b: xattr.list /src/b: no such file or directory"}}' >&2 && exit 3`,
		},
		"it is renamed each time, and stored": {files: []string{"d/a"}, after: "mv d* d$n", want: outcome{perFile, 3}, stored: "/d2/a"},
		"a database becomes idle":             {files: postgres, after: "[ $n -lt 3 ] && echo >>pg/base/1/2", want: outcome{quiet, 3}},
		"only a database's log grows":         {files: postgres, after: "echo >>pg/log/today", want: outcome{perFile, 1}},
		"a volume in use has a database and its log": {
			files: append([]string{"wal/archive_status/a"}, postgres...), source: files.Request{SelfContained: true}, want: outcome{quiet, 1},
		},
		"it has no log": {files: postgres, source: files.Request{SelfContained: true}, want: outcome{incomplete, 1}, named: "PostgreSQL"},
		"a path has a running database with no log": {
			files: append([]string{"pg/postmaster.pid"}, postgres...), want: outcome{incomplete, 1}, named: "PostgreSQL",
		},
		"it has no tablespace": {
			files: append([]string{"pg/pg_wal/archive_status/a", "pg/pg_tblspc/16384"}, postgres...), source: files.Request{SelfContained: true},
			want: outcome{incomplete, 1}, named: "tablespace",
		},
		"a database with no log is accepted": {
			files: postgres, source: files.Request{SelfContained: true, AcceptLive: true}, want: outcome{perFile, 1}, named: "PostgreSQL",
		},
		"files that escape are accepted": {
			files: []string{"d/a"}, before: "mv d* ../away", after: "mv ../away d$n", source: files.Request{AcceptLive: true},
			want: outcome{perFile, 6}, named: "d6/a",
		},
		"a busy database is accepted": {
			files: postgres, after: "echo >>pg/base/1/2", source: files.Request{AcceptLive: true}, want: outcome{perFile, 1}, named: "PostgreSQL",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if c.want.Copies > 2 {
				testkit.Slow(t)
			}
			s := newBusySource(t, c.files, c.before, c.after)
			part, got, said := s.backUp(c.source)
			if diff := cmp.Diff(c.want, got); diff != "" || !strings.Contains(said, c.named) {
				t.Fatalf("want %q in %q (-want +got):\n%s", c.named, said, diff)
			}
			if c.stored == "" {
				return
			}
			found := false
			testkit.Must(t, s.mover.Client.Walk(t.Context(), part.Snapshot, func(node restic.Node) { found = found || strings.HasSuffix(node.Path, c.stored) }))
			if !found {
				t.Errorf("the snapshot lacks %s", c.stored)
			}
		})
	}
}

func TestBusyDatabaseIsIncompleteUntilItIsExcluded(t *testing.T) {
	t.Parallel()
	s := newBusySource(t, []string{"a [b]/app.sqlite", "a [b]/app.sqlite.saved", "two.sqlite"}, "", "echo >>'a [b]/app.sqlite-wal'; echo >>two.sqlite")
	_, got, said := s.backUp(files.Request{})
	var cure []string
	for _, flag := range regexp.MustCompile(`--exclude '(.*?)'`).FindAllStringSubmatch(said, -1) {
		cure = append(cure, flag[1])
	}
	if got.Result != string(errs.Incomplete) || cure == nil {
		t.Fatalf("got %v: %s", got, said)
	}
	part, got, _ := s.backUp(files.Request{Excludes: cure})
	if got != (outcome{"quiet", 1}) || part.Files != 1 {
		t.Errorf("with %s: got %v and %d files", cure, got, part.Files)
	}
}
