//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func keptSnapshots(u *cluster.Tenant) []string {
	u.T.Helper()
	return strings.Fields(u.Kubectl("get", "volumesnapshots", "-l", "belay.dev/kept", "-o",
		`jsonpath={range .items[?(@.metadata.labels)]}{.metadata.annotations.belay\.dev/actionset}{.metadata.deletionTimestamp} {end}`).OK().Out)
}

func volumeOf(u *cluster.Tenant, claim string) string {
	return u.Kubectl("get", "pvc/"+claim, "-o", "jsonpath={.spec.volumeName}").OK().Out
}

// deployKept starts web on a disk. It is ready unless its volume has the file "unready".
func deployKept(u *cluster.Tenant) (before string) {
	u.T.Helper()
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{
		Name: "web", User: 1000, Class: cluster.DiskClass,
		Container: cluster.Idle + ", readinessProbe: {exec: {command: [test, '!', -e, /data/unready]}, periodSeconds: 1}",
	})
	return u.Sh("web-0", fill+"\ntruncate -s 100M holes\n"+describeDisk)
}

var describeDisk = strings.Replace(describe, "-mindepth 1", "-mindepth 1 -name lost+found -prune -o -print", 1) + "; du -k holes"

func awaitNothingReplaced(u *cluster.Tenant, run string) {
	u.T.Helper()
	u.AwaitSet(run, "has let go of the replaced data", func(s v1alpha1.ActionSetStatus) bool { return len(s.Actions[0].Replaced) == 0 })
	testkit.Eventually(u.T, "that data is gone", func() bool {
		return !strings.Contains(u.Kubectl("get", "pvc,volumesnapshots").OK().Out, "belay-replaced")
	})
}

func TestRestoreCopiesFromAKeptSnapshot(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	before := deployKept(u)
	backUpWeb(u, "wrong", "keepSnapshots=many").Exits(1, "keepSnapshots")
	for _, name := range []string{"first", "second", "third"} {
		backUpWeb(u, name, "keepSnapshots=2").OK()
	}
	backUpWeb(u, "plain").OK()
	u.Kubectl("delete", "actionset/third").OK()
	testkit.Eventually(t, "the two newest stay", func() bool {
		return slices.Equal(slices.Sorted(slices.Values(keptSnapshots(u))), []string{"second", "third"})
	})

	volume := volumeOf(u, "data-web-0")
	u.Sh("web-0", wreck)
	u.Belay("restore", backupOfRun(u, "third").ID, "-r", "main", "--overwrite", "--name", "back").OK()
	testkit.Contains(t, u.Belay("logs", "back").OK().Out, "kept snapshot")
	testkit.Equal(t, u.Sh("web-0", describeDisk), before)
	testkit.Equal(t, volumeOf(u, "data-web-0"), volume)
	awaitNothingReplaced(u, "back")
	wantFired(u, "DropReplaced")

	t.Log("a snapshot of which no clone can be made gives way to the repository")
	needLabDriver(t)
	u.Sh("web-0", wreck)
	u.Kubectl("annotate", "namespace", u.Namespace, "kube-lab/provision-error=the-snapshot-is-lost").OK()
	u.Belay("restore", backupOfRun(u, "second").ID, "-r", "main", "--overwrite").OK("the-snapshot-is-lost")
	testkit.Equal(t, u.Sh("web-0", describeDisk), before)
}

// This test gives the operator a right, so it runs alone.
func TestRestoreSwapsTheVolume(t *testing.T) {
	u := cluster.NewTenant(t, cluster.Restricted)
	u.AllowSwaps()
	before := deployKept(u)
	u.Kubectl("annotate", "pvc/data-web-0", "team=shop").OK()
	backUpWeb(u, "good", "keepSnapshots=2").OK()
	u.Sh("web-0", "touch /data/unready")
	backUpWeb(u, "bad", "keepSnapshots=2").OK()
	u.Sh("web-0", "rm /data/unready; echo newest >/data/last-words")
	old := volumeOf(u, "data-web-0")

	addQuota(u, "pvcs", "persistentvolumeclaims: 2")

	t.Log("the replaced data stays while the workload is not ready")
	u.Belay("restore", backupOfRun(u, "bad").ID, "-r", "main", "--overwrite", "--name", "unready", "--option", "waitForReady=false").OK()
	aside := awaitEnd(u, "unready").Actions[0].Replaced[0].Name
	testkit.Equal(t, volumeOf(u, aside), old)
	testkit.Equal(t, look(u, aside, "cat /data/last-words"), "newest\n")

	u.Kubectl("delete", "quota/pvcs").OK()

	t.Log("a swap that is interrupted is taken to its end")
	u.Belay("restore", backupOfRun(u, "good").ID, "-r", "main", "--overwrite", "--name", "cut", "--detach").OK()
	u.AwaitSet("cut", "swaps", func(s v1alpha1.ActionSetStatus) bool { return len(s.Actions) > 0 && s.Actions[0].TargetWritten })
	u.Belay("interrupt", "cut")
	if awaitEnd(u, "cut").State == v1alpha1.StateFailed {
		testkit.Equal(t, look(u, "data-web-0", describeDisk), before)
		u.Belay("retry", "cut").OK()
		u.Kubectl("delete", "actionset/cut").OK()
	}
	testkit.Equal(t, u.Sh("web-0", describeDisk), before)
	awaitNothingReplaced(u, "unready")
	marks := u.Kubectl("get", "pvc/data-web-0", "-o", "jsonpath={.metadata.labels.app} {.metadata.annotations.team}").OK().Out
	testkit.Equal(t, marks, "web shop")

	t.Log("the claim is lost")
	u.Kubectl("delete", "sts/web", "pvc/data-web-0").OK()
	u.Belay("restore", backupOfRun(u, "good").ID, "-r", "main", "--name", "again").OK()
	testkit.Equal(t, look(u, "data-web-0", describeDisk), before)
	testkit.Equal(t, awaitEnd(u, "again").Actions[0].Phases[1].Warnings, nil)
	wantOnlyVolumes(u, "data-web-0")
}
