package files_test

import (
	"os"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/testkit"
)

func TestDumpStandsInForOneRunningServer(t *testing.T) {
	t.Parallel()
	const stopped = "old/PG_VERSION old/global/pg_control"
	const postgres = "pg/PG_VERSION pg/global/pg_control pg/base/1/2 pg/pg_wal/archive_status/a pg/postmaster.pid pg/pg_hba.conf"
	for name, c := range map[string]struct{ files, engine, paths, stored string }{
		"PostgreSQL":                  {postgres + " a", "postgres", "/pg", "a pg/pg_hba.conf"},
		"with its log elsewhere":      {postgres + " wal/archive_status/a wal/000000010000000000000001", "postgres", "/pg /wal", "pg/pg_hba.conf"},
		"beside one that has stopped": {postgres + " " + stopped, "postgres", "/pg", stopped + " pg/pg_hba.conf"},
		"only one that has stopped":   {files: stopped},
		"two that run":                {files: postgres + " " + strings.ReplaceAll(postgres, "pg/", "two/")},
		"MySQL at the top":            {"ibdata1 ibtmp1 ib_logfile0 bin.000001 shop/t.ibd uploads/a my.cnf", "mysql", "/", "my.cnf uploads/a"},
		"Redis":                       {"dump.rdb aof/a.aof.manifest aof/a.1.incr.aof notes", "redis", "/aof /dump.rdb", "notes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newBusySource(t, strings.Fields(c.files), "", "")
			backUp := func(request files.Request) files.Stored {
				request.Sources = []files.Source{{Path: s.Path("src")}}
				stored, err := s.mover.Backup(t.Context(), backup.Run{ID: "1", Host: "host"}, request)
				testkit.Must(t, err)
				return stored
			}
			probed := backUp(files.Request{Dumpable: []string{"postgres", "mysql", "redis"}})
			testkit.Equal(t, []any{probed.ToDump, probed.Parts == nil}, []any{c.engine, c.engine != ""})
			if c.engine == "" {
				return
			}
			from := backup.Backup{Parts: backUp(files.Request{Dumped: &backup.Dump{Engine: c.engine}}).Parts}
			testkit.Equal(t, strings.Join(from.Parts[0].Dump.Paths, " "), c.paths)

			// The server's own files stay as they are, and all others come back.
			for _, name := range strings.Fields(c.stored) {
				testkit.Must(t, os.Remove(s.Path("src/"+name)))
			}
			to := files.Destination{To: s.Path("src"), Only: s.Path("src"), Overwrite: true}
			testkit.Must(t, s.mover.RestoreVolume(t.Context(), from, to, files.Owners{}))
			for _, name := range strings.Fields(c.files) {
				testkit.Equal(t, []any{name, testkit.Exists(s.Path("src/" + name))}, []any{name, true})
			}
			testkit.Equal(t, from.Parts[0].Files, int64(len(strings.Fields(c.stored))))
		})
	}
}

func TestWatchSeesAHookThatHoldsNothing(t *testing.T) {
	t.Parallel()
	m := testkit.NewMachine(t)
	for name := range strings.FieldsSeq("a/PG_VERSION a/global/pg_control a/log/today b/wal/archive_status/x b/wal/000000010000000000000001 c/photo") {
		m.Write(name, "")
	}
	watch := func(other string) *files.Watch {
		return files.WatchSplit(t.Context(), []files.Source{{Path: m.Path("a")}, {Path: m.Path(other)}})
	}
	testkit.Equal(t, watch("c") == nil, true)
	write := func(name string) error {
		return watch("b").During(t.Context(), func() error { return os.WriteFile(m.Path(name), []byte("more"), 0o600) })
	}
	testkit.Must(t, write("a/log/today"))
	testkit.Because(t, write("b/wal/000000010000000000000001"), errs.NotReady, m.Path("b/wal"))
}
