//go:build e2e

package databases_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"belay.dev/belay/internal/storage/wal"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/miniokit"
)

func TestMomentComesBackFromACopyAfterARotation(t *testing.T) {
	testkit.Slow(t)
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

func TestMomentComesBackFromALockedBucketAfterAnAttack(t *testing.T) {
	testkit.Slow(t)
	live, store := startPostgres(t), miniokit.Start(t, "127.0.0.1")
	p := protection{newUser(t, "postgres", "PGPASSWORD"), live}
	p.Env = append(p.Env, store.Env()...)
	p.Belay("repository", "create", "main", "--url", store.URL(miniokit.Locked, "main"), "--lock", "30d").OK()
	p.StartBelay("serve").AwaitServing()
	p.apply("window: 7d")
	p.awaitRecoverable(time.Now())
	live.sql("postgres", "CREATE TABLE orders AS SELECT 7 AS id")
	moment := time.Now()
	p.awaitRecoverable(moment)
	safe := time.Now()
	testkit.Eventually(t, "the WAL is locked", func() bool {
		return !slices.ContainsFunc(store.Versions(miniokit.Locked, "main/wal-"), func(version minio.ObjectInfo) bool {
			_, _, err := store.GetObjectRetention(t.Context(), miniokit.Locked, version.Key, version.VersionID)
			return err != nil && version.LastModified.Before(safe) && !strings.Contains(version.Key, "/locks/")
		})
	})

	p.Belay("delete", "schedule/pg").OK()
	store.Wreck(miniokit.Locked, "main/")
	into := postgres{newServer(t), live.flavor}
	output(t, into.command("mkdir", "data"))
	p.Belay("restore", "-r", "main", "--as-of", safe.Format(time.RFC3339Nano), "--at", wal.FormatMoment(moment), "--to", filepath.Join(into.dir, "data")).OK()
	into.start()
	testkit.Equal(t, into.sql("postgres", "SELECT sum(id) FROM orders"), "7")
}
