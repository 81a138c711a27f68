//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// This test changes the cluster's default snapshot class, so it runs alone.
func TestSnapshotClassThatCannotBeChosen(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Baseline)
	deployBusy(u, diskClaim("data"))
	setDefault := func(value string) {
		u.Kubectl("annotate", "--overwrite", "volumesnapshotclass/lab-disk", "snapshot.storage.kubernetes.io/is-default-class="+value).OK()
	}
	t.Cleanup(func() { setDefault("true") })
	setDefault("false")
	backUpWeb(u, "undecided", "snapshot=always").Exits(1, "lab-disk-frozen", "is-default-class=true")
	setDefault("true")
	backUpWeb(u, "decided", "snapshot=always").OK()
}

func TestSlowStorageEndsInTime(t *testing.T) {
	needLabDriver(t)
	u := tenant(t, cluster.Baseline)
	deployBusy(u, diskClaim("data"))
	run := func(name, timeout string) testkit.Result {
		return u.Belay("backup", "sts/web", "-r", "main", "--name", name, "--timeout", timeout, "--option", "acceptLive=true")
	}
	u.Kubectl("annotate", "pvc/data-web-0", "kube-lab/snapshot-delay=55s").OK()
	run("hurried", "100s").OK("timeout")
	testkit.Equal(t, backupOfRun(u, "hurried").Consistency, backup.ConsistencyPerFile)
	run("patient", "10m").OK()
	testkit.Equal(t, backupOfRun(u, "patient").Consistency, backup.ConsistencySnapshot)
	wantNoSnapshotLeft(u)
}

func TestBackupRefusesWhatItCannotStopOrRead(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	deployBusy(u, strings.Replace(diskClaim("data"), cluster.DiskClass, "null", 1))
	backUpWeb(u, "misspelt", "snapshot=yes").Exits(1, "auto, always or never")
	backUpWeb(u, "both", "snapshot=always", "stop=true").Exits(1, "stop=true")
	u.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: bare}, spec: {volumes: [{name: data, persistentVolumeClaim: {claimName: data-web-0}}], ` +
		podSpec(idle, "volumeMounts: [{name: data, mountPath: /data}]") + `}}`)
	backUpWeb(u, "shared", "stop=true").Exits(1, "bare", "data-web-0")
	testkit.Equal(t, u.Kubectl("get", "sts/web", "-o", "jsonpath={.metadata.generation}").OK().Out, "1")
	u.Kubectl("delete", "pod/bare").OK()
	backUpWeb(u, "alone", "stop=true").OK()
	u.Kubectl("annotate", "sts/web", v1alpha1.AnnotationBlueprint+"=./own.yaml").OK()
	backUpWeb(u, "file").Exits(1, v1alpha1.AnnotationBlueprint)
}

func needLabDriver(t *testing.T) {
	t.Helper()
	if cluster.DiskClass != "lab-disk" {
		t.Skip("it takes the classes and the faults of the lab's driver")
	}
}
