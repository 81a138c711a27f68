//go:build e2e

package databases_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit"
)

func TestMomentComesBackFromACopyAfterARotation(t *testing.T) {
	testkit.Slow(t)
	t.Parallel()
	live := startPostgres(t)
	p := protect(newUser(t, "postgres", "PGPASSWORD"), live, "window: 7d")
	live.sql("postgres", "CREATE TABLE orders AS SELECT 1 AS id")
	p.awaitRecoverable(time.Now())
	p.Belay("copy", "-r", "main", "--to", "./second").OK("Backups copied: 1", "Batches of WAL")

	p.Write("new", "a new password")
	p.Belay("repository", "rotate-password", "main", "--new-password-file", "new").OK()
	p.Restic(p.archiveSide("a"), "snapshots").Exits(12)
	live.sql("postgres", "INSERT INTO orders VALUES (2)")
	moment := time.Now()
	live.sql("postgres", "DROP TABLE orders")
	p.awaitRecoverable(time.Now())
	p.Belay("copy", "-r", "main", "--to", "./second").OK("Batches of WAL")

	p.Belay("delete", "schedule/pg").OK()
	testkit.Must(t, os.RemoveAll(p.Path(repo)))
	into := postgres{newServer(t), live.flavor}
	output(t, into.command("mkdir", "data"))
	p.Belay("restore", "-r", "./second", "--at", wal.FormatMoment(moment), "--to", filepath.Join(into.dir, "data")).OK()
	into.start()
	testkit.Equal(t, into.sql("postgres", "SELECT sum(id) FROM orders"), "3")
}
