package files_test

import (
	"cmp"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/sqlite"
	"belay.dev/belay/internal/testkit"
)

// ledger is an SQLite database to which each of restic's copies sees a write.
type ledger struct {
	busySource
	db *sql.DB
}

func openSQLite(t *testing.T, path string) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite", path)
	testkit.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func newLedger(t *testing.T, journal string) ledger {
	t.Helper()
	s := newBusySource(t, []string{"d ?/photo"}, "", "touch 'd ?/shop.db'")
	s.mover.SQLite, s.mover.Scratch = sqlite.Library{}, func() (string, error) { return t.TempDir(), nil }
	l := ledger{s, openSQLite(t, (&url.URL{Scheme: "file", Path: s.Path("src/d ?/shop.db")}).String())}
	l.run("PRAGMA journal_mode=" + journal + "; CREATE TABLE t (n); CREATE INDEX i ON t (n); INSERT INTO t VALUES (1)")
	testkit.Must(t, os.Chmod(s.Path("src/d ?/shop.db"), 0o640))
	return l
}

func (l ledger) run(statements string) {
	_, err := l.db.ExecContext(l.T.Context(), statements)
	testkit.Must(l.T, err)
}

func (l ledger) backUp(path string) backup.Backup {
	l.T.Helper()
	stored, err := l.mover.Backup(l.T.Context(), backup.Run{ID: "1", Host: "host"}, files.Request{Sources: []files.Source{{Path: l.Path(path)}}})
	testkit.Must(l.T, err)
	testkit.Equal(l.T, []any{backup.ConsistencyOf(stored.Parts), stored.Warnings}, []any{backup.ConsistencyApplication, []string(nil)})
	return backup.Backup{Parts: stored.Parts}
}

func rowsIn(t *testing.T, path string) (rows int) {
	t.Helper()
	db := openSQLite(t, (&url.URL{Scheme: "file", Path: path}).String())
	testkit.Must(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM t").Scan(&rows))
	testkit.Must(t, db.Close())
	return rows
}

func TestBusySQLiteComesBackByEachRoute(t *testing.T) {
	t.Parallel()
	for _, journal := range []string{"wal", "delete"} {
		t.Run(journal, func(t *testing.T) {
			t.Parallel()
			l := newLedger(t, journal)
			from := l.backUp("src")
			l.run("INSERT INTO t VALUES (2)")
			for name, to := range map[string]files.Destination{
				"new": {}, "selected": {Includes: []string{"*.db"}, Overwrite: true}, "over": {Overwrite: true}, "volume": {Overwrite: true},
			} {
				to.To = l.Path(name)
				if to.Overwrite { // it has the later database with its log
					testkit.Must(t, os.CopyFS(to.To, os.DirFS(l.Path("src"))))
				}
				if name == "volume" {
					to.Only = l.Path("src")
					testkit.Must(t, l.mover.RestoreVolume(t.Context(), from, to, files.Owners{}))
				} else {
					testkit.Must(t, l.mover.Restore(t.Context(), from, to))
				}
				info, err := os.Stat(l.Path(name + "/d ?/shop.db"))
				testkit.Must(t, err)
				testkit.Equal(t, []any{name, rowsIn(t, l.Path(name+"/d ?/shop.db")), info.Mode()}, []any{name, 1, fs.FileMode(0o640)})
			}
			_, err := l.mover.Drill(t.Context(), from, t.TempDir())
			testkit.Must(t, err)
		})
	}
}

func TestSQLiteFileAloneHasWhatIsInItsLog(t *testing.T) {
	t.Parallel()
	l := newLedger(t, "wal")
	from := l.backUp("src/d ?/shop.db")
	testkit.Must(t, l.mover.Restore(t.Context(), from, files.Destination{To: l.Path("out")}))
	testkit.Equal(t, rowsIn(t, l.Path("out/shop.db")), 1)
}

func TestLaterLogIsNotAppliedToARestoredDatabase(t *testing.T) {
	t.Parallel()
	m, mover := moverOn(t)
	m.Write("src/other", "")
	db := openSQLite(t, m.Path("src/shop.db"))
	_, err := db.ExecContext(t.Context(), "CREATE TABLE t (n); INSERT INTO t VALUES (1)")
	testkit.Must(t, err)
	from := backUp(t, mover, files.Source{Path: m.Path("src")})
	_, err = db.ExecContext(t.Context(), "PRAGMA journal_mode=wal; INSERT INTO t VALUES (2)")
	testkit.Must(t, cmp.Or(err, os.CopyFS(m.Path("crashed"), os.DirFS(m.Path("src")))))
	testkit.Must(t, mover.Restore(t.Context(), from, files.Destination{To: m.Path("crashed"), Overwrite: true}))
	testkit.Equal(t, rowsIn(t, m.Path("crashed/shop.db")), 1)
}

func TestDamagedSQLiteIsNeitherGoodNorDrilled(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	l := newLedger(t, "delete")
	file, err := os.OpenFile(l.Path("src/d ?/shop.db"), os.O_WRONLY, 0)
	testkit.Must(t, err)
	_, err = file.WriteAt([]byte(testkit.Noise(1, 4096)), 4096)
	testkit.Must(t, errors.Join(err, file.Close()))
	stored, err := l.mover.Backup(t.Context(), backup.Run{ID: "1", Host: "host"}, files.Request{Sources: []files.Source{{Path: l.Path("src")}}})
	testkit.Because(t, err, errs.Incomplete, "shop.db")
	_, err = l.mover.Drill(t.Context(), backup.Backup{Parts: stored.Parts}, t.TempDir())
	testkit.Because(t, err, errs.CommandFailed, l.Path("src/d ?/shop.db"))

	t.Log("excluding the database cures both")
	_, err = l.mover.Drill(t.Context(), backUp(t, l.mover, files.Source{Path: l.Path("src")}, "shop.db"), t.TempDir())
	testkit.Must(t, err)
}

func TestHardLinksToABusySQLiteStayOneFile(t *testing.T) {
	t.Parallel()
	for _, journal := range []string{"wal", "delete"} {
		t.Run(journal, func(t *testing.T) {
			t.Parallel()
			l := newLedger(t, journal)
			// One link sorts before the name that the application uses, and one after it.
			names := []string{"d ?/shop.db", "a.db", "z/link"}
			testkit.Must(t, os.Mkdir(l.Path("src/z"), 0o755))
			for _, link := range names[1:] {
				testkit.Must(t, os.Link(l.Path("src/"+names[0]), l.Path("src/"+link)))
			}
			from := l.backUp("src")

			testkit.Must(t, l.mover.Restore(t.Context(), from, files.Destination{To: l.Path("new")}))
			testkit.Must(t, os.CopyFS(l.Path("volume"), os.DirFS(l.Path("src"))))
			volume := files.Destination{To: l.Path("volume"), Only: l.Path("src"), Overwrite: true}
			testkit.Must(t, l.mover.RestoreVolume(t.Context(), from, volume, files.Owners{}))
			for _, root := range []string{"new/", "volume/"} {
				first, err := os.Stat(l.Path(root + names[0]))
				testkit.Must(t, err)
				for _, name := range names {
					info, err := os.Stat(l.Path(root + name))
					testkit.Must(t, err)
					if !os.SameFile(first, info) {
						t.Errorf("%s is a file of its own", root+name)
					}
					testkit.Equal(t, rowsIn(t, l.Path(root+name)), 1)
				}
			}

			one := files.Destination{To: l.Path("one"), Includes: []string{"/z/link"}}
			testkit.Must(t, l.mover.Restore(t.Context(), from, one))
			testkit.Equal(t, rowsIn(t, l.Path("one/z/link")), 1)
			_, err := l.mover.Drill(t.Context(), from, t.TempDir())
			testkit.Must(t, err)
		})
	}
}

func TestSQLiteWithALogUnderTwoNamesIsIncomplete(t *testing.T) {
	t.Parallel()
	testkit.Slow(t)
	l := newLedger(t, "wal")
	testkit.Must(t, os.Link(l.Path("src/d ?/shop.db"), l.Path("src/a.db")))
	l.Write("src/a.db-wal", l.Read("src/d ?/shop.db-wal"))
	_, got, said := l.busySource.backUp(files.Request{})
	testkit.Equal(t, got.Result, string(errs.Incomplete))
	testkit.Contains(t, said, "a.db", "shop.db")
}
