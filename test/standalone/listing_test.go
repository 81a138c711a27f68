package standalone_test

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/report/explain"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
	"belay.dev/belay/internal/testkit"
)

// lastGood is the id of the one application's last good backup, followed by the reasons of the problems.
func (m machine) lastGood() []string {
	m.T.Helper()
	seen := m.overview()
	found := []string{"none"}
	if saved := seen.Applications[0].LastBackup; saved != nil {
		found[0] = saved.ID
	}
	for _, p := range seen.Problems {
		found = append(found, p.Reason)
	}
	return found
}

func TestStatusSeesWhatResticForgotByAnyRoute(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	m.Write("data/file", "content")
	m.Belay("repository", "create", "main", "--url", repo).OK()
	for _, name := range []string{"a", "b", "c", "d"} {
		m.Belay("backup", "data", "-r", "main", "--name", name).OK()
	}
	equal(t, m.overview().Applications[0].LastBackup.Verified, string(backup.VerifiedStructure))
	made := m.backups("main")
	forget := func(b backup.Backup) { m.Restic(repo, "forget", b.Record, b.Parts[0].Snapshot).OK() }

	t.Log("a listing by URL counts for the Repository")
	forget(made[3])
	m.backups(repo)
	equal(t, m.lastGood(), []string{made[2].ID, "BackupLost"})
	equal(t, testkit.Decode[explain.Explanation](m.Belay("explain", "d", "-o", "json").OK()).Backups[made[3].ID], backup.Gone)

	t.Log("so does that of a plain ActionSet that restores, and fails")
	forget(made[2])
	m.Write("restore.yaml", "{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: back}, spec: {actions: [{name: restore, blueprint: files, repository: main, backup: "+
		made[2].ID+", restore: {to: "+m.Path("out")+"}}]}}")
	m.Belay("apply", "-f", "restore.yaml").OK()
	m.Belay("wait", "back").Exits(1)
	m.Belay("delete", "actionset", "back").OK()
	equal(t, m.lastGood(), []string{made[1].ID, "BackupLost"})

	t.Log("and that of the dashboard, which shows only what is left")
	forget(made[1])
	d := m.StartBelay("dashboard", "--port", "0").AwaitDashboard()
	testkit.Eventually(t, "the page has one backup", func() bool {
		_, page := testkit.Fetch(t, http.MethodGet, d.At("/backups"))
		return strings.Contains(page, made[0].ID) && !slices.ContainsFunc(made[1:], func(b backup.Backup) bool { return strings.Contains(page, b.ID) })
	})
	equal(t, m.lastGood(), []string{made[0].ID, "BackupLost"})

	t.Log("the backup that is left needs no run, and no worker's folder keeps a listing")
	equal(t, filesWith(filepath.Join(m.Home, "workers"), `"catalogue"`), nil)
	m.Belay("delete", "actionsets", "--all").OK()
	equal(t, m.lastGood(), []string{made[0].ID})
}

func TestABackupThatARepairEmptiedIsNotGood(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	m.Belay("repository", "create", "main", "--url", repo).OK()
	m.schedule("default", never+", retention: {keepLast: 1}")
	// These are the Schedule's runs, as `belay retry` would make them.
	run := func(name string) {
		m.Write("run.yaml", "{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: "+name+", labels: {"+v1alpha1.LabelSchedule+": s}}, "+
			"spec: {actions: [{name: backup, blueprint: files, repository: main, object: {kind: Path, name: "+m.Path("data")+"}}]}}")
		m.Belay("apply", "-f", "run.yaml").OK()
		m.Belay("wait", name).OK()
	}
	m.Write("data/small", "content")
	run("whole")
	m.Write("data/large", testkit.Noise(1, 1<<20))
	run("emptied")
	made := m.wantStates("main", backup.Good, backup.Good)
	testkit.Must(t, os.Remove(m.Packs(repo)[0]))
	m.Restic(repo, "repair", "index").OK()
	m.Restic(repo, "repair", "snapshots", "--forget").OK()
	m.Restic(repo, "tag", "--add", "seen").OK() // now every snapshot looks like a copy

	m.Belay("check", "-r", "main").OK()
	equal(t, m.lastGood()[0], made[0].ID)
	m.wantStates("main", backup.Copied, backup.Incomplete)
	testkit.Eventually(t, "the Schedule knows", func() bool {
		last := m.scheduleStatus().LastGoodBackup
		return last != nil && last.ID == made[0].ID
	})
	equal(t, testkit.Decode[[]retention.Decision](m.Belay("retention", "s", "-o", "json").OK())[0].Keep, true)
	m.Belay("prune", "-r", "main").OK()
	m.Belay("restore", "latest", "-r", "main", "--to", "out").OK()
	equal(t, m.Read("out/small"), "content")
}

func (m machine) scheduleStatus() v1alpha1.ScheduleStatus {
	m.T.Helper()
	return testkit.Decode[v1alpha1.Schedule](m.Belay("get", "schedule", "s", "-o", "json").OK()).Status
}

func TestStatusIsNotGreenForAScheduleThatCannotRun(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	awaitReason := func(reason string) {
		testkit.Eventually(t, "the Schedule is "+reason, func() bool {
			ready := meta.FindStatusCondition(m.scheduleStatus().Conditions, v1alpha1.ConditionReady)
			return ready != nil && ready.Reason == reason
		})
	}
	m.serve()
	m.Write("data/file", "content")
	m.schedule("default", never)
	awaitReason("NotFound")
	m.Belay("status", "--check").Exits(1, "schedule/s")

	m.Write("main.yaml", "{apiVersion: belay.dev/v1alpha1, kind: Repository, metadata: {name: main}, spec: {url: "+m.Path("repo")+", secretRef: {name: key}}}")
	m.Belay("apply", "-f", "main.yaml").OK()
	awaitReason("RepositoryNotReady")
	m.Write("key.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: "+testkit.Password+"}}")
	m.Belay("apply", "-f", "key.yaml").OK()
	awaitReason("Scheduled")
	m.Belay("status", "--check").OK()

	m.schedule("default", never+", suspend: true")
	m.Belay("status", "--check").Exits(1, "schedule/s")
}
