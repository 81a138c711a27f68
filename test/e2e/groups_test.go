//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// twoClaims keeps a file on each of two PVCs in step. It stands still while /tmp/hold exists, and says so in /tmp/held.
const twoClaims = `trap exit TERM; mkdir -p /data/db /wal/db; touch /data/db/CURRENT /data/db/MANIFEST-1
while sleep 0.02; do
  if [ -e /tmp/hold ]; then touch /tmp/held; continue; fi
  for f in /data/db/a /wal/db/z; do echo . >>$f; sync $f; done
done`

const (
	holdWrites    = "touch /tmp/hold; until [ -e /tmp/held ]; do sleep 0.02; done; echo unsynced >/data/by-hook"
	releaseWrites = "rm -f /tmp/hold; sleep 0.1; rm -f /tmp/held; echo >>/tmp/releases"
)

// deployTwoClaims starts the StatefulSet web, whose pods have the PVCs data and wal of a class.
func deployTwoClaims(u *cluster.Tenant, class string, replicas int, annotations string) {
	u.T.Helper()
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	claims := strings.ReplaceAll(diskClaim("data")+", "+diskClaim("wal"), cluster.DiskClass, class)
	containers := podSpec(twoClaims, "volumeMounts: [{name: data, mountPath: /data}, {name: wal, mountPath: /wal}]",
		"readinessProbe: {exec: {command: [test, -s, /wal/db/z]}, periodSeconds: 1}")
	u.Apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {replicas: %d, podManagementPolicy: Parallel,
  selector: {matchLabels: {app: web}}, volumeClaimTemplates: [%s],
  template: {metadata: {labels: {app: web}, annotations: {%s}}, spec: {securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000},
    topologySpreadConstraints: [{maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway,
      labelSelector: {matchLabels: {app: web}}}], %s}}}}`, replicas, claims, annotations, containers))
	for i := range replicas {
		u.AwaitReady(fmt.Sprint("web-", i))
	}
}

// storedFile returns a file of a PVC as a backup has it.
func storedFile(u *cluster.Tenant, made backup.Backup, pvc, name string) string {
	u.T.Helper()
	i := slices.IndexFunc(made.Parts, func(p backup.Part) bool { return p.Name == backup.VolumePath(pvc) })
	part := made.Parts[i]
	return u.Restic(cluster.S3.URL(cluster.Shared), "dump", "--no-lock", part.Snapshot, part.Path+"/"+name).OK().Out
}

func wantClaimsInStep(u *cluster.Tenant, run, pod string, consistency backup.Consistency) backup.Backup {
	u.T.Helper()
	made := backupOfRun(u, run)
	testkit.Equal(u.T, made.Consistency, consistency)
	a := strings.Count(storedFile(u, made, "data-"+pod, "db/a"), "\n")
	z := strings.Count(storedFile(u, made, "wal-"+pod, "db/z"), "\n")
	if z == 0 || a < z || a > z+1 {
		u.T.Errorf("the PVCs of %s have %d and %d lines", pod, a, z)
	}
	return made
}

func TestSeveralClaimsAreOfOneMoment(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Baseline)
	deployTwoClaims(u, "lab-disk-pinned", 2, "")
	u.Apply(strings.Replace(diskClaim("stranger"), "{name: stranger}", "{name: stranger, labels: {app: web}}", 1))
	backUpWeb(u, "group").OK()
	made := wantClaimsInStep(u, "group", "web-0", backup.ConsistencySnapshot)
	wantClaimsInStep(u, "group", "web-1", backup.ConsistencySnapshot)
	testkit.Equal(t, len(made.Parts), 4)
	testkit.Equal(t, made.Warnings, nil)
	testkit.Equal(t, made.Parts[0].PVC.Labels, map[string]string{"app": "web"})
	wantNoSnapshotLeft(u)

	t.Log("a group is kept whole, and restores each PVC on its own node")
	backUpWeb(u, "kept", "keepSnapshots=1").OK()
	testkit.Equal(t, len(keptSnapshots(u)), 4)
	u.Sh("web-1", "echo later >/wal/later")
	u.Belay("restore", backupOfRun(u, "kept").ID, "-r", "main", "--overwrite", "--name", "back").OK()
	testkit.Equal(t, strings.Count(u.Belay("logs", "back").OK().Out, "kept snapshot"), 4)
	testkit.Equal(t, u.Sh("web-1", "ls /wal"), "db\nlost+found\n")
	backUpWeb(u, "none-kept", "keepSnapshots=0").OK()
	wantNoSnapshotLeft(u)

	t.Log("separate snapshots do not stand in for a group that fails")
	u.Kubectl("annotate", "pvc/wal-web-1", "kube-lab/snapshot-error=the-array-is-full").OK()
	backUpWeb(u, "broken").Exits(3, "the-array-is-full", "RocksDB", "belay.dev/pre-hook")
	u.Kubectl("annotate", "pvc/wal-web-1", "kube-lab/snapshot-error-").OK()
	wantNoSnapshotLeft(u)
}

func ownHooks() string {
	return "belay.dev/pre-hook: " + quoted(holdWrites) + ", belay.dev/post-hook: " + quoted(releaseWrites)
}

func veleroHooks() string {
	list := func(script string) string { return quoted(`["sh", "-c", ` + quoted(script) + "]") }
	return "pre.hook.backup.velero.io/command: " + list(holdWrites) + ", post.hook.backup.velero.io/command: " + list(releaseWrites)
}

func awaitRelease(u *cluster.Tenant) {
	u.T.Helper()
	testkit.Eventually(u.T, "the application is released", func() bool { return u.Sh("web-0", "ls /tmp") == "releases\n" })
}

func TestHooksHoldTheApplication(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		class, hooks string
		want         backup.Consistency
	}{
		{cluster.DiskClass, veleroHooks(), backup.ConsistencySnapshot},
		{"null", ownHooks(), backup.ConsistencyQuiet},
	} {
		t.Run(string(c.want), func(t *testing.T) {
			u := tenant(t, cluster.Baseline)
			deployTwoClaims(u, c.class, 1, c.hooks)
			backUpWeb(u, "held").OK()
			made := wantClaimsInStep(u, "held", "web-0", c.want)
			testkit.Equal(t, storedFile(u, made, "data-web-0", "by-hook"), "unsynced\n")
			testkit.Equal(t, u.Sh("web-0", "ls /tmp; wc -l </tmp/releases"), "releases\n1\n")

			t.Log("a pre hook that fails ends the backup, and the post hook still runs")
			annotate := func(pairs ...string) {
				u.Kubectl(append([]string{"annotate", "--overwrite", "pod/web-0"}, pairs...)...).OK()
			}
			annotate("belay.dev/pre-hook="+holdWrites+"; exit 7", "belay.dev/post-hook="+releaseWrites)
			u.JSON("backup", "sts/web", "-r", "main").Because(errs.HookFailed, "status 7", "--option hooks=false")
			awaitRelease(u)
			backUpWeb(u, "unheld", "hooks=false", "acceptLive=true").OK()
			annotate("belay.dev/pre-hook="+holdWrites+"; sleep 100", "belay.dev/hook-timeout=2s")
			u.JSON("backup", "sts/web", "-r", "main").Because(errs.HookFailed, "2s")
			awaitRelease(u)
			annotate("belay.dev/hook-timeout=soon")
			u.JSON("backup", "sts/web", "-r", "main").Because(errs.Invalid, "belay.dev/hook-timeout")
			wantNoSnapshotLeft(u)
		})
	}
}

// This test stops the operator, so it runs alone.
func TestApplicationIsReleasedWhateverDies(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Baseline)
	const holdUntilGo = holdWrites + "; " + awaitGo + "; rm /tmp/go"
	deployTwoClaims(u, cluster.DiskClass, 1, "belay.dev/pre-hook: "+quoted(holdUntilGo)+", belay.dev/post-hook: "+quoted(releaseWrites))
	begin := func(name string) {
		u.Belay("backup", "sts/web", "-r", "main", "--name", name, "--option", "snapshot=always", "--detach").OK()
		testkit.Eventually(t, "the application is held", func() bool { return strings.Contains(u.Sh("web-0", "ls /tmp"), "held") })
	}
	t.Cleanup(func() { scaleOperator(u, "1") })

	begin("no-operator")
	scaleOperator(u, "0")
	letGo(u, "web-0")
	awaitRelease(u)
	scaleOperator(u, "1")
	testkit.Equal(t, awaitEnd(u, "no-operator").State, v1alpha1.StateComplete)
	wantClaimsInStep(u, "no-operator", "web-0", backup.ConsistencySnapshot)

	t.Log("with the worker gone too, the container releases the application by itself")
	begin("no-worker")
	scaleOperator(u, "0")
	killWorker(u, u.AwaitWorker("no-worker", corev1.PodRunning))
	awaitRelease(u)
	u.Kubectl("annotate", "--overwrite", "pod/web-0", "belay.dev/pre-hook="+holdWrites).OK()
	scaleOperator(u, "1")
	testkit.Equal(t, awaitEnd(u, "no-worker").State, v1alpha1.StateComplete)
	made := wantClaimsInStep(u, "no-worker", "web-0", backup.ConsistencySnapshot)
	testkit.Names(t, strings.Join(made.Warnings, " "), "separate snapshots")

	t.Log("a cut that comes after the release does not count")
	u.Kubectl("annotate", "pvc/data-web-0", "kube-lab/snapshot-error=not-now").OK()
	backUpWeb(u, "late").OK("not-now")
	u.Kubectl("annotate", "pvc/data-web-0", "kube-lab/snapshot-error-").OK()
	wantClaimsInStep(u, "late", "web-0", backup.ConsistencyQuiet)
	wantNoSnapshotLeft(u)
}

// killWorker sends SIGKILL to the agent of a worker's pod.
func killWorker(u *cluster.Tenant, name string) {
	u.T.Helper()
	var pod corev1.Pod
	u.Get(name, &pod)
	testkit.Must(u.T, syscall.Kill(processOf(u.T, &pod), syscall.SIGKILL))
}

// deployBlock starts the StatefulSet web, whose pod has a block volume of 32 MiB at /dev/data.
func deployBlock(u *cluster.Tenant) {
	u.T.Helper()
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	claim := strings.NewReplacer("spec: {", "spec: {volumeMode: Block, ", "1Gi", "32Mi").Replace(diskClaim("data"))
	u.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web},
  spec: {selector: {matchLabels: {app: web}}, volumeClaimTemplates: [` + claim + `],
  template: {metadata: {labels: {app: web}}, spec: {` + podSpec(idle, "volumeDevices: [{name: data, devicePath: /dev/data}]") + `}}}}`)
	u.AwaitReady("web-0")
}

func TestBlockVolumeComesBack(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployBlock(u)
	scribble := func(at int) {
		u.Sh("web-0", fmt.Sprintf("dd if=/dev/urandom of=/dev/data bs=1M count=3 seek=%d 2>/dev/null", at))
	}
	sum := func() string { return u.Sh("web-0", "md5sum /dev/data") }
	scribble(1)
	before := sum()
	backUpWeb(u, "live", "snapshot=never").Exits(1, "--option stop=true")
	backUpWeb(u, "stopped", "stop=true").OK()
	u.AwaitReady("web-0")
	backUpWeb(u, "kept", "keepSnapshots=1").OK()
	testkit.Equal(t, backupOfRun(u, "kept").Consistency, backup.ConsistencySnapshot)
	for _, from := range []string{"kept", "stopped"} {
		scribble(20) // the backup has zeros there
		u.Belay("restore", backupOfRun(u, from).ID, "-r", "main", "--overwrite").OK()
		testkit.Equal(t, sum(), before)
	}
	u.Belay("drill", backupOfRun(u, "kept").ID, "-r", "main").OK()
	testkit.Equal(t, len(u.Belay("cat", backupOfRun(u, "kept").ID, "/data-web-0", "-r", "main").OK().Out), 32<<20)
	testkit.Equal(t, u.JSON("diff", backupOfRun(u, "stopped").ID, backupOfRun(u, "kept").ID, "-r", "main").OK().Out, "[]\n")

	t.Log("a device that has data needs consent, and a file system is no place for one")
	u.Belay("restore", backupOfRun(u, "stopped").ID, "-r", "main", "--to", "pvc/copy").OK()
	u.JSON("restore", backupOfRun(u, "stopped").ID, "-r", "main", "--to", "pvc/copy").Because(errs.NotEmpty, "--overwrite")
	u.Apply(diskClaim("files"))
	u.JSON("restore", backupOfRun(u, "stopped").ID, "-r", "main", "--to", "pvc/files").Because(errs.Invalid, "block device")

	u.Kubectl("scale", "sts/web", "--replicas=0").OK()
	u.Kubectl("delete", "pvc/data-web-0").OK()
	u.Belay("restore", backupOfRun(u, "kept").ID, "-r", "main", "--option", "snapshot=never").OK()
	u.Kubectl("scale", "sts/web", "--replicas=1").OK()
	u.AwaitReady("web-0")
	testkit.Equal(t, sum(), before)
}

func TestPartOfAWorkloadIsRestoredOnlyIfItFits(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployTwoClaims(u, cluster.DiskClass, 1, "")
	u.Sh("web-0", "mkdir -p /data/pg/global /wal/archive_status; touch /data/pg/global/pg_control; echo old >/data/a.conf; echo old >/wal/b.conf")
	backUpWeb(u, "both").OK()
	u.Sh("web-0", "echo new >/data/a.conf; echo new >/wal/b.conf")
	u.JSON("restore", "latest", "--source", "pvc/wal-web-0", "-r", "main", "--overwrite").Because(errs.Invalid, "--source statefulset/web")
	u.JSON(restoreWeb("--overwrite", "--include", "/c.conf")...).Because(errs.NoMatch, "/c.conf")
	testkit.Equal(t, u.Kubectl("get", "sts/web", "-o", "jsonpath={.metadata.generation}").OK().Out, "1")
	u.Belay(restoreWeb("--overwrite", "--include", "/a.conf")...).OK()
	testkit.Equal(t, u.Sh("web-0", "cat /data/a.conf /wal/b.conf"), "old\nnew\n")
	u.Kubectl("scale", "sts/web", "--replicas=0").OK()
	u.Belay("restore", "latest", "--source", "pvc/wal-web-0", "-r", "main", "--overwrite").OK()
	testkit.Equal(t, look(u, "wal-web-0", "cat /data/b.conf"), "old\n")
}
