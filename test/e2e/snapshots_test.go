//go:build e2e

package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// busyDatabase keeps the two files of what looks like a RocksDB in step. Its file "unsynced" is only in the node's cache.
const busyDatabase = `trap exit TERM; mkdir -p /data/db; cd /data/db; touch CURRENT MANIFEST-1; echo cached >../unsynced
while sleep 0.02; do for f in a z; do echo . >>$f; sync $f; done; done`

// deployBusy starts the StatefulSet web with that database on its PVC data-web-0. claims are more volumeClaimTemplates.
func deployBusy(u *cluster.Tenant, claim string, more ...string) {
	u.T.Helper()
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	containers := podSpec(busyDatabase, "volumeMounts: [{name: data, mountPath: /data}]",
		"readinessProbe: {exec: {command: [test, -s, /data/db/z]}, periodSeconds: 1}")
	u.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  volumeClaimTemplates: [` + strings.Join(append(more, claim), ", ") + `],
  template: {metadata: {labels: {app: web}}, spec: {securityContext: {runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000},
    ` + containers + `}}}}`)
	u.AwaitReady("web-0")
}

func backUpWeb(u *cluster.Tenant, name string, options ...string) testkit.Result {
	u.T.Helper()
	args := []string{"backup", "sts/web", "-r", "main", "--name", name}
	for _, option := range options {
		args = append(args, "--option", option)
	}
	return u.Belay(args...)
}

func backupOfRun(u *cluster.Tenant, name string) backup.Backup {
	u.T.Helper()
	all := backups(u)
	i := slices.IndexFunc(all, func(b backup.Backup) bool { return b.ActionSet == name })
	if i < 0 {
		u.T.Fatalf("%s has no backup among %+v", name, all)
	}
	return all[i]
}

// wantNoSnapshotLeft waits until the namespace has no snapshot and no PVC but the application's.
func wantNoSnapshotLeft(u *cluster.Tenant) {
	u.T.Helper()
	const (
		namespace = "{.spec.claimRef.namespace}{.spec.volumeSnapshotRef.namespace}"
		name      = "{.spec.claimRef.name}{.spec.volumeSnapshotRef.name}"
	)
	temporary := regexp.MustCompile(u.Namespace + "/(belay|snapshot)-")
	testkit.Eventually(u.T, "no snapshot, content, clone or volume is left", func() bool {
		named := u.Kubectl("get", "volumesnapshots,volumegroupsnapshots,pvc", "--show-labels").OK().Out
		if strings.Contains(named, "belay-") || strings.Contains(named, "belay.dev/") {
			return false
		}
		bound := u.Kubectl("get", "pv,volumesnapshotcontents", "-o", "jsonpath={range .items[*]}"+namespace+"/"+name+" {end}").OK().Out
		return !temporary.MatchString(bound)
	})
}

// addQuota applies a ResourceQuota, and waits until it is counted.
func addQuota(u *cluster.Tenant, name, hard string) {
	u.T.Helper()
	u.Apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: " + name + "}, spec: {hard: {" + hard + "}}}")
	testkit.Eventually(u.T, "the quota is counted", func() bool {
		return u.Kubectl("get", "quota/"+name, "-o", "jsonpath={.status.used}").OK().Out != ""
	})
}

// wantOneMoment restores a backup into a new PVC, and requires the database's files to be in step.
func wantOneMoment(u *cluster.Tenant, id string) {
	u.T.Helper()
	u.Belay("restore", id, "-r", "main", "--source", "pvc/data-web-0", "--to", "pvc/copy").OK()
	u.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: reader}, spec: {securityContext: {runAsUser: 1000},
  volumes: [{name: data, persistentVolumeClaim: {claimName: copy}}], ` + podSpec(idle, "volumeMounts: [{name: data, mountPath: /data}]") + `}}`)
	u.AwaitReady("reader")
	got := u.Sh("reader", `cd /data; cat unsynced; a=$(wc -l <db/a); z=$(wc -l <db/z); echo $((z > 0 && a - z >= 0 && a - z <= 1))`)
	testkit.Equal(u.T, got, "cached\n1\n")
}

func TestBusyVolumeIsBackedUpFromASnapshot(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"ReadWriteOnce", "ReadWriteOncePod"} {
		t.Run(mode, func(t *testing.T) {
			u := tenant(t, cluster.Baseline)
			deployBusy(u, strings.Replace(diskClaim("data"), "ReadWriteOnce", mode, 1))
			backUpWeb(u, "first").OK()
			made := backupOfRun(u, "first")
			testkit.Equal(t, made.Consistency, backup.ConsistencySnapshot)
			testkit.Equal(t, made.Warnings, nil)
			wantOneMoment(u, made.ID)

			t.Log("the next backup, from another clone, reads only the two files that have changed")
			backUpWeb(u, "second").OK()
			second := backupOfRun(u, "second").Parts[0].Snapshot
			listed := u.Restic(cluster.S3.URL(cluster.Shared), "snapshots", "--json", second).OK()
			snapshots := testkit.Decode[[]struct{ Summary map[string]any }](listed)
			testkit.Equal[any](t, snapshots[0].Summary["files_changed"], 2.0)
			wantNoSnapshotLeft(u)
		})
	}
}

func TestBusyVolumeWithNoSnapshotIsGoodOnlyIfItIsStopped(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployBusy(u, diskClaim("data"), strings.Replace(diskClaim("wal"), cluster.DiskClass, "null", 1))
	backUpWeb(u, "demanded", "snapshot=always").Exits(1, "wal-web-0", "--option stop=true")
	backUpWeb(u, "live").Exits(3, "RocksDB", "--option stop=true", "--option acceptLive=true")
	backUpWeb(u, "stopped", "stop=true").OK()
	made := backupOfRun(u, "stopped")
	testkit.Equal(t, made.Consistency, backup.ConsistencyQuiet)
	testkit.Equal(t, len(made.Parts), 2)
	u.AwaitReady("web-0")
	wantOneMoment(u, made.ID)

	t.Log("an interrupted backup starts the workload again")
	u.Belay("backup", "sts/web", "-r", "main", "--name", "cut", "--option", "stop=true", "--detach").OK()
	state := func() string {
		return u.Kubectl("get", "sts/web", "-o", `jsonpath={.spec.replicas}{.metadata.annotations.belay\.dev/stopped}`).OK().Out
	}
	testkit.Eventually(t, "web is stopped", func() bool { return strings.HasPrefix(state(), "0") })
	u.Belay("interrupt", "cut")
	testkit.Equal(t, awaitEnd(u, "cut").State, v1alpha1.StateFailed)
	testkit.Equal(t, state(), "1")
}

func TestSnapshotThatFailsGivesNoBadBackup(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Baseline)
	deployBusy(u, diskClaim("data"))
	u.Kubectl("annotate", "pvc/data-web-0", "kube-lab/snapshot-error=the-array-is-full").OK()
	backUpWeb(u, "broken").Exits(3, "the-array-is-full", "RocksDB")

	t.Log("an interrupt removes the snapshot that it waits for")
	u.Belay("backup", "sts/web", "-r", "main", "--name", "cut", "--detach").OK()
	testkit.Eventually(t, "status has the driver's error", func() bool {
		return strings.Contains(u.Kubectl("get", "actionset/cut", "-o", "jsonpath={.status}").OK().Out, "the-array-is-full")
	})
	u.Belay("interrupt", "cut")
	awaitEnd(u, "cut")
	u.Kubectl("annotate", "pvc/data-web-0", "kube-lab/snapshot-error-").OK()
	wantNoSnapshotLeft(u)

	t.Log("a quota that leaves no room for the clone is found before any snapshot is taken")
	addQuota(u, "pvcs", "persistentvolumeclaims: 1")
	backUpWeb(u, "demanded", "snapshot=always").Exits(1, "quota")
	backUpWeb(u, "accepted", "acceptLive=true").OK("quota")
	testkit.Equal(t, backupOfRun(u, "accepted").Consistency, backup.ConsistencyPerFile)
	u.Kubectl("delete", "quota/pvcs").OK()
	backUpWeb(u, "cured", "snapshot=always").OK()
}

func TestBackupTakesTheBlueprintOfTheAnnotation(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployBusy(u, diskClaim("data"))
	u.Apply(`{apiVersion: belay.dev/v1alpha1, kind: Blueprint, metadata: {name: own}, actions: {backup: {phases: [` +
		task("dump", "kando backup-stream {{ .Options.file }} -- echo dump") + `]}}}`)
	u.Kubectl("annotate", "sts/web", v1alpha1.AnnotationBlueprint+"=own", v1alpha1.AnnotationOptionPrefix+"file=web.sql").OK()
	backUpWeb(u, "dumped").OK()
	testkit.Equal(t, backupOfRun(u, "dumped").Parts[0].Name, "web.sql")
	u.Kubectl("scale", "sts/web", "--replicas=0").OK()
	u.Kubectl("wait", "--for=delete", "pod/web-0").OK()
	backUpWeb(u, "dormant").OK()
	testkit.Equal(t, backupOfRun(u, "dormant").Blueprint, v1alpha1.BlueprintVolumes)
}
