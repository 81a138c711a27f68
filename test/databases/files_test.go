//go:build e2e

package databases_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
)

func TestFilesOfARunningPostgresAreGoodOnlyIfItWasIdle(t *testing.T) {
	u, p := postgresUser(t), startPostgres(t, "autovacuum=off", "wal_level=minimal", "max_wal_senders=0")
	p.sql("postgres", "CREATE TABLE counter AS SELECT 0 n; CREATE TABLE orders (id serial)")
	u.PlantRepository(repo)
	data := filepath.Join(p.dir, "data")
	copyFiles := func(args ...string) testkit.Result {
		return u.Belay(append([]string{"backup", data, "-r", repo}, args...)...)
	}

	stop := keepBusy(t, func() *exec.Cmd { return p.client("postgres") },
		strings.Repeat("BEGIN; UPDATE counter SET n = n + 1; INSERT INTO orders DEFAULT VALUES; COMMIT; SELECT pg_sleep(0.005);\n", 100))
	u.failsAs(errs.Incomplete, copyFiles(), "PostgreSQL", "--blueprint postgres", "--option acceptLive=true")
	equal(t, u.good(u.backup(p.server)).Consistency, backup.ConsistencyApplication)
	accepted := u.good(copyFiles("--option", "acceptLive=true"))
	equal(t, accepted.Consistency, backup.ConsistencyPerFile)
	wantWarning(t, accepted.Warnings, "PostgreSQL", "acceptLive")
	u.Belay("restore", accepted.ID, "-r", repo, "--to", "accepted").OK()
	stop()

	orders := p.sql("postgres", "SELECT count(*) FROM orders")
	idle := u.good(copyFiles())
	equal(t, idle.Consistency, backup.ConsistencyQuiet)
	p.sql("postgres", "DROP TABLE orders")
	p.stop()
	u.Belay("restore", idle.ID, "-r", repo, "--overwrite", "--delete").OK()
	p.start()
	equal(t, p.sql("postgres", "SELECT count(*) FROM orders; TABLE counter"), orders+"\n"+orders)
}
