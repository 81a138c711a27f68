//go:build e2e

// Package offsite_test has copies and Object Lock, standalone against MinIO.
package offsite_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/report/overview"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/miniokit"
)

func start(t *testing.T) (*testkit.Machine, *miniokit.Server) {
	t.Parallel()
	store := miniokit.Start(t, "127.0.0.1")
	return testkit.NewMachine(t).With(store.Env()...), store
}

func backUp(m *testkit.Machine, seed byte) (id string) {
	m.T.Helper()
	m.Write("data/kept", testkit.Noise(0, 1<<20))
	m.Write("data/changed", testkit.Noise(seed, 1<<20))
	return m.JSON("backup", "data", "-r", "main").OK().Action().Backup.ID
}

func wantRestored(m *testkit.Machine, seed byte, args ...string) {
	m.T.Helper()
	out := m.T.TempDir()
	m.Belay(append([]string{"restore", "--to", out}, args...)...).OK()
	testkit.Equal(m.T, testkit.Read(out+"/kept")+testkit.Read(out+"/changed") == testkit.Noise(0, 1<<20)+testkit.Noise(seed, 1<<20), true)
}

func repository(m *testkit.Machine) v1alpha1.RepositoryStatus {
	return testkit.Decode[v1alpha1.Repository](m.Belay("get", "repository/main", "-o", "json").OK()).Status
}

func moment(at time.Time) string { return at.Format(time.RFC3339Nano) }

func TestCopyBetweenStoresWithOtherKeysOutlivesItsSource(t *testing.T) {
	m, first := start(t)
	second := miniokit.Start(t, "127.0.0.1")
	there := m.With(second.Env()...).With("RESTIC_PASSWORD=another")
	url := second.URL(miniokit.Locked, "copy")
	m.Belay("repository", "create", "main", "--url", first.URL(miniokit.Plain, "main")).OK()
	there.Belay("repository", "create", "offsite", "--url", url, "--copy-of", "main", "--lock", "1d").OK("governance")
	older, newer := backUp(m, 1), backUp(m, 2)
	m.Belay("copy", "-r", "main", "--to", "offsite").OK("Backups copied: 2")
	before := second.Versions(miniokit.Locked, "copy/data/")
	m.Belay("copy", "-r", "main", "--to", "offsite").OK("Backups copied: 0")
	testkit.Equal(t, len(second.Versions(miniokit.Locked, "copy/data/")), len(before))
	chunker := func(m *testkit.Machine, url string) any {
		return testkit.Decode[map[string]any](m.Restic(url, "cat", "config").OK())["chunker_polynomial"]
	}
	testkit.Equal(t, chunker(there, url), chunker(m, first.URL(miniokit.Plain, "main")))

	first.Stop()
	for _, b := range testkit.Decode[[]backup.Backup](m.JSON("backups", "-r", "offsite").OK()) {
		testkit.Equal(t, b.State, backup.Good)
	}
	wantRestored(m, 1, older, "-r", "offsite")
	there.Restic(url, "check", "--read-data").OK()
	m.Belay("drill", newer, "-r", "offsite").OK("passed")

	t.Log("the copies were locked before they were reported, and an earlier state can be copied out")
	safe := time.Now()
	second.Wreck(miniokit.Locked, "copy/")
	m.Belay("copy", "-r", "offsite", "--as-of", moment(safe), "--to", "./fresh").OK("Backups copied: 2")
	wantRestored(m, 2, "latest", "-r", "./fresh")
}

func TestStoreThatDoesNotEnforceLocksIsRefused(t *testing.T) {
	m, store := start(t)
	m.JSON("repository", "create", "main", "--url", store.URL(miniokit.Plain, "main"), "--lock", "30d").Because(errs.NotLocked, "plain")
	testkit.Equal(t, m.Belay("get", "repositories", "-o", "name").OK().Out, "")
	m.Belay("repository", "create", "main", "--url", store.URL(miniokit.Plain, "main")).OK()
	m.Belay("repository", "create", "here", "--url", "./repo", "--lock", "30d").Exits(2, "s3:")
}

func TestBucketsModeIsKept(t *testing.T) {
	m, store := start(t)
	testkit.Must(t, store.SetObjectLockConfig(t.Context(), miniokit.Locked, new(minio.Compliance), new(uint(1)), new(minio.Days)))
	m.Belay("repository", "create", "main", "--url", store.URL(miniokit.Locked, "main"), "--lock", "3d").OK("compliance")
	backUp(m, 1)
	for _, version := range store.Versions(miniokit.Locked, "main/data/") {
		mode, until, err := store.GetObjectRetention(t.Context(), miniokit.Locked, version.Key, version.VersionID)
		testkit.Must(t, err)
		testkit.Equal(t, []any{*mode, time.Until(*until) > 72*time.Hour}, []any{minio.Compliance, true})
	}
}

func TestEachMomentOfAPruneComesBackAfterAnAttack(t *testing.T) {
	m, store := start(t)
	m.Belay("repository", "create", "main", "--url", store.URL(miniokit.Locked, "main"), "--lock", "1d").OK("governance")
	older := backUp(m, 1)
	backUp(m, 2)
	whole := time.Now()
	m.Belay("forget", older, "-r", "main").OK()
	began := time.Now()
	m.Belay("prune", "-r", "main").OK()
	moments := []time.Time{time.Now()}
	for _, version := range store.Versions(miniokit.Locked, "main/") {
		if version.LastModified.After(began) && !strings.Contains(version.Key, "/locks/") && !strings.Contains(version.Key, "probe") {
			moments = append(moments, version.LastModified)
		}
	}
	testkit.Equal(t, len(moments) > 4, true)

	testkit.Equal(t, store.Wreck(miniokit.Locked, "main/") > 10, true)
	m.Belay("backups", "-r", "main").Exits(1)
	for _, at := range moments {
		wantRestored(m, 2, "latest", "-r", "main", "--as-of", moment(at))
	}
	m.Belay("backups", "-r", "main", "--as-of", moment(whole)).OK(older)
	t.Log("a new machine needs only the URL, the keys and the password")
	wantRestored(testkit.NewMachine(t).With(store.Env()...), 1, older, "-r", store.URL(miniokit.Locked, "main"), "--as-of", moment(whole))
}

func TestLocksOutlastTheirFirstPeriod(t *testing.T) {
	testkit.Slow(t)
	m, store := start(t)
	serve := m.StartBelay("serve")
	serve.AwaitServing()
	m.Belay("repository", "create", "main", "--url", store.URL(miniokit.Locked, "main"), "--lock", "40s").OK()
	backUp(m, 1)
	firstEnd := time.Now().Add(81 * time.Second) // the period, and the margin of its shortest interval

	t.Log("the daemon is killed as it extends them")
	for range 3 {
		testkit.Eventually(t, "it opens the repository", func() bool { return repository(m).Access.Deadline != nil })
		m.KillDaemon()
		m.StartBelay("serve").AwaitServing()
	}
	for time.Now().Before(firstEnd) {
		checked := repository(m).Lock.CheckedAt
		testkit.Eventually(t, "it has looked at the locks again", func() bool {
			time.Sleep(time.Second) // each look starts a process
			return checked.Before(repository(m).Lock.CheckedAt)
		})
	}
	backUp(m, 2) // This one shares the oldest pack.
	safe := time.Now()

	store.Overwrite(miniokit.Locked, store.Versions(miniokit.Locked, "main/data/")[0].Key)
	testkit.Eventually(t, "the overwritten file is reported", func() bool {
		return overview.Condition(new(repository(m).CommonStatus), v1alpha1.ConditionLocked).Reason == string(errs.Disturbed)
	})
	m.Belay("status", "--check").Exits(1, "overwritten")
	store.Wreck(miniokit.Locked, "main/")
	wantRestored(m, 2, "latest", "-r", "main", "--as-of", moment(safe))
	m.Belay("backups", "-r", "main", "--as-of", fmt.Sprint(time.Now().Year()+1, "-01-01")).Exits(2, "future")
}
