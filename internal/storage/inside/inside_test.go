package inside_test

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/inside"
	"belay.dev/belay/internal/testkit"
)

type named = map[string]string

func TestWorkloadWithSeveralParts(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	web := func(id string) backup.Run { return backup.Run{ID: id, Source: "statefulset/web"} }
	s.put(web("aaaa"), volume("www", named{"a": "1", "db/app.db": "plain", "gone": ""}), stream("same.sql", "x"), stream("dump.sql", "one"))
	s.put(web("bbbb"), volume("www", named{"a": "2", "db/z": "z"}), sqlite("www", "/db/app.db", "online"),
		volume("logs", named{"l": "l"}), device("disk", "blocks"), stream("same.sql", "x"), stream("dump.sql", "two"))

	s.want(ls("aaaa", "/", false), "file /a", "dir /db", "stream /dump.sql", "file /gone", "stream /same.sql")
	s.want(ls("bbbb", "", true), "dir /data", "block /data/disk", "dir /data/logs", "file /data/logs/l", "dir /data/www", "file /data/www/a",
		"dir /data/www/db", "file /data/www/db/app.db", "file /data/www/db/z", "stream /dump.sql", "stream /same.sql")
	s.want(ls("bbbb", "data/www/db/", false), "file /data/www/db/app.db", "file /data/www/db/z")
	onePVC := ls(backup.Latest, "", true)
	onePVC.Backups[0].Source = "pvc/www"
	s.want(onePVC, "file /a", "dir /db", "file /db/app.db", "file /db/z")

	s.want(cat("aaaa", "/data/www/a"), "1")
	s.want(cat("aaaa", "gone"), "")
	s.want(cat("bbbb", "/data/www/db/app.db"), "online")
	s.want(cat("bbbb", "/data/disk"), "blocks")
	s.want(cat("bbbb", "dump.sql"), "two")

	s.want(diff("aaaa", backup.Latest), "added /data/logs/", "added /data/logs/l", "changed /data/www/a", "changed /data/www/db/app.db",
		"added /data/www/db/z", "removed /data/www/gone", "added /data/disk", "changed /dump.sql")
	s.want(diff("bbbb", "bbbb"))
}

func TestCatTellsADirectoryFromAnArchive(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	var archive bytes.Buffer
	testkit.Must(t, tar.NewWriter(&archive).WriteHeader(&tar.Header{Name: "x"}))
	large := testkit.Noise(1, 3<<20)
	testkit.Must(t, os.MkdirAll(s.Path("aaaa-0/empty"), 0o755))
	testkit.Must(t, os.Symlink("large", s.Path("aaaa-0/link")))
	files := named{"a.tar": archive.String(), "zeros": strings.Repeat("\x00", 1024), "dir/f": "f", "large": large, "\xff*": "odd"}
	s.put(backup.Run{ID: "aaaa"}, volume("www", files))
	for name, content := range files {
		got, err := s.ask(cat("aaaa", name))
		testkit.Must(t, err)
		testkit.Equal(t, got == content, true)
	}
	for name, reason := range map[string]errs.Reason{
		"/": errs.Invalid, "/dir": errs.Invalid, "/empty": errs.Invalid, "/link": errs.Invalid, "/none": errs.NoMatch, "/large/below": errs.NoMatch,
	} {
		got, err := s.ask(cat("aaaa", name))
		testkit.Because(t, err, reason, name)
		testkit.Equal(t, got, "")
	}
	s.want(ls("aaaa", "/empty", false))
	_, err := s.ask(ls("aaaa", "/dir/none", false))
	testkit.Because(t, err, errs.NoMatch, "/dir/none")
}

func TestSnapshotsOfAnotherProgram(t *testing.T) {
	t.Parallel()
	s := newStore(t)
	snapshot := func(args ...string) string {
		out := s.Restic("repo", append([]string{"backup", "--json", "--quiet"}, args...)...).OK()
		return testkit.Decode[struct {
			ID string `json:"snapshot_id"`
		}](out).ID
	}
	s.Write("data/a", "1")
	first, relative := snapshot(s.Path("data")), snapshot("data")
	s.Write("data/a", "2")
	second := snapshot(s.Path("data"))
	command := snapshot("--stdin-filename", "/shop-pg.sql", "--stdin-from-command", "echo", "dump")

	s.want(ls(first, "", true), "file /a")
	s.want(ls(relative, "", true), "dir /data", "file /data/a")
	s.want(ls(command, "", true), "file /shop-pg.sql")
	s.want(cat(command, "shop-pg.sql"), "dump")
	s.want(diff(first, second), "changed /a")
}

func TestCutAnswerIsAFailure(t *testing.T) {
	err := ls("aaaa", "", true).Ask(io.Discard, strings.NewReader(""), func(inside.Message) error { return nil })
	testkit.Because(t, err, errs.WorkerLost)
}
