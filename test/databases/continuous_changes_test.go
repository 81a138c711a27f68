//go:build e2e

package databases_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit"
)

const allRows = "SELECT string_agg(n::text, '' ORDER BY n) FROM t"

// write commits a row, and returns a later moment that can be recovered.
func (p protection) write(row string) string {
	p.live.sql("postgres", "INSERT INTO t VALUES ("+row+")")
	moment := time.Now()
	p.awaitRecoverable(moment)
	return wal.FormatMoment(moment)
}

// startStandby starts a streaming replica on a port of its own.
func startStandby(t *testing.T, primary postgres) postgres {
	standby := postgres{newServer(t), primary.flavor}
	copying := standby.command(standby.program("pg_basebackup"), "-D", "data", "-R", "-c", "fast", "--no-sync", "-h", "127.0.0.1", "-p", primary.port, "-U", "postgres")
	copying.Env = append(copying.Env, "PGPASSWORD="+password)
	output(t, copying)
	standby.start()
	return standby
}

func TestFailoverContinuesTheWindow(t *testing.T) {
	testkit.Slow(t)
	eachPostgres(t, func(t *testing.T, f flavor, u user) {
		primary := startPostgresOf(t, f)
		primary.sql("postgres", "CREATE TABLE t AS SELECT 1 n")
		standby := startStandby(t, primary)
		p := protect(u, primary, "window: 7d")
		before := p.write("2")
		testkit.Eventually(t, "the standby has caught up", func() bool { return standby.sql("postgres", allRows) == "12" })

		t.Log("the old primary commits a row that the new one never gets, and the new one takes over its address")
		standby.sql("postgres", "SELECT pg_promote()")
		lost := p.write("3")
		primary.stop()
		standby.stop()
		standby.port = primary.port
		standby.start()
		p.live = standby
		after := p.write("4")
		for at, rows := range map[string]string{before: "12", lost: "123", after: "124", wal.Latest: "124"} {
			equal(t, p.askAt(t, at, allRows), rows)
		}
		equal(t, len(p.status().Recoverable), 2)
	})
}

func TestScheduleThatMovesToACopyKeepsTheServersApart(t *testing.T) {
	testkit.Slow(t)
	u := newUser(t, "postgres", "PGPASSWORD")
	original := startPostgres(t)
	original.sql("postgres", "CREATE TABLE t AS SELECT 1 n")
	p := protect(u, original, "window: 7d")
	other, result := p.recoverTo(t, p.write("2"))
	result.OK()
	other.start()
	p.write("3")

	p.live = other
	p.apply("window: 7d")
	testkit.Eventually(t, "the slot has moved", func() bool { return original.sql("postgres", slots) == "0" && other.sql("postgres", slots) != "0" })
	p.write("4")
	equal(t, len(p.status().Recoverable), 1)
	for port, rows := range map[string]string{original.port: "123", other.port: "124"} {
		into := postgres{newServer(t), original.flavor}
		output(t, into.command("mkdir", "data"))
		p.Belay("restore", "latest", "-r", "main", "--option", "port="+port, "--to", filepath.Join(into.dir, "data")).OK()
		into.start()
		equal(t, into.sql("postgres", allRows), rows)
	}
}

func TestWALThatTheStoreLosesBecomesAGap(t *testing.T) {
	testkit.Slow(t)
	u := newUser(t, "postgres", "PGPASSWORD")
	live := startPostgres(t)
	live.sql("postgres", "CREATE TABLE t AS SELECT 1 n")
	p := protect(u, live, "window: 30s") // so a side is pruned that often
	p.write("2")
	lostAt := time.Now()
	packs, _ := filepath.Glob(filepath.Join(strings.TrimSuffix(p.archiveSide("a"), "a")+"?", "data", "*", "*"))
	for _, pack := range packs {
		testkit.Must(t, os.Remove(pack))
	}
	p.awaitStatus("the lost moments are no longer claimed", func(s v1alpha1.ScheduleStatus) bool {
		return len(s.Recoverable) == 1 && s.Recoverable[0].From.After(lostAt)
	})
	equal(t, p.askAt(t, p.write("3"), allRows), "123")
}
