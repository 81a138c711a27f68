//go:build e2e

package e2e

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestWorkerMakesWayForTheApplication(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	u.Deploy(cluster.App{Name: "web", User: 1000, Class: cluster.DiskClass})
	u.Sh("web-0", fill)
	valve.Hold(func(r *http.Request) bool {
		return r.Method == http.MethodPut
	})
	u.Belay("backup", "sts/web", "-r", "main", "--name", "slow", "--option", "snapshot=never", "--detach").OK()
	valve.AwaitHeld(t)
	var before, after corev1.Pod
	u.Get("web-0", &before)
	elsewhere := "{matchFields: [{key: metadata.name, operator: NotIn, values: [" + before.Spec.NodeName + "]}]}"
	affinity := "{nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [" + elsewhere + "]}}}"
	u.Kubectl("patch", "sts/web", "-p", "spec: {template: {spec: {affinity: "+affinity+"}}}").OK()
	testkit.Eventually(t, "the application runs on the other node", func() bool {
		return u.Get("web-0", &after) && after.UID != before.UID && after.Status.Phase == corev1.PodRunning
	})
	valve.Open()
	testkit.Equal(t, awaitEnd(u, "slow").State, v1alpha1.StateComplete)
	testkit.Equal(t, backupOfRun(u, "slow").State, backup.Good)
}

func TestQuotaThatDemandsLimits(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	before := u.Sh("web-0", fill+"\n"+describe)
	addQuota(u, "compute", "limits.cpu: '3', limits.memory: 1Gi, requests.cpu: '1'")
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	backUpWeb(u, "limited").OK()
	u.Belay("restore", backupOfRun(u, "limited").ID, "-r", "main", "--to", "pvc/copy").OK()
	u.Kubectl("delete", "quota/compute").OK()
	testkit.Equal(t, look(u, "copy", describe), before)
}

// The default limit is too small for restic, and the least request is more than the chart's.
func TestLimitRangeLeavesAWorkerItsRoom(t *testing.T) {
	u := tenant(t, cluster.Restricted)
	u.Deploy(cluster.App{Name: "web", User: 1000})
	u.Apply(`{apiVersion: v1, kind: LimitRange, metadata: {name: team},
  spec: {limits: [{type: Container, min: {cpu: 60m}, default: {cpu: '2', memory: 64Mi}, max: {memory: 1Gi}}]}}`)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Sh("web-0", "head -c 200000000 /dev/urandom >/data/large")
	backUpWeb(u, "limited").OK()
}

func TestPodSecurityThatForbidsRootIsNamedAtOnce(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Shared))
	u.Deploy(cluster.App{Name: "web"})
	u.Sh("web-0", fill)
	level := func(name string) {
		u.Kubectl("label", "--overwrite", "namespace", u.Namespace, "pod-security.kubernetes.io/enforce="+name).OK()
	}
	level(cluster.Restricted)
	u.JSON("backup", "sts/web", "-r", "main").Because(errs.WrongOwner, "Pod Security", "enforce=baseline")
	testkit.Equal(t, len(backups(u)), 0)
	level(cluster.Baseline)
	backUpWeb(u, "cured").OK()
}

func TestCloneThatCannotBeMadeOrAttachedGivesWayToALiveCopy(t *testing.T) {
	needLabDriver(t)
	t.Parallel()
	for _, fault := range []string{"provision-error", "attach-error"} {
		t.Run(fault, func(t *testing.T) {
			u := tenant(t, cluster.Baseline)
			deployBusy(u, diskClaim("data"))
			u.Kubectl("annotate", "namespace", u.Namespace, "kube-lab/"+fault+"=no-room-for-a-clone").OK()
			u.Belay("backup", "sts/web", "-r", "main", "--name", "broken", "--detach").OK()
			testkit.Eventually(t, "status has the driver's error", func() bool {
				return strings.Contains(u.Kubectl("get", "actionset/broken", "-o", "jsonpath={.status.conditions}").OK().Out, "no-room-for-a-clone")
			})
			u.Belay("wait", "broken").Exits(3, "RocksDB")
			wantNoSnapshotLeft(u)
		})
	}
}

// This test adds a StorageClass, which others might pick for their clones, so it runs alone.
func TestStorageClassThatRetainsItsVolumes(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Baseline)
	class := func(name, policy string) {
		u.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ` + name + `},
  provisioner: disk.kube-lab, parameters: {tier: gold}, reclaimPolicy: ` + policy + `}`)
		t.Cleanup(func() { u.Kubectl("delete", "storageclass", name) })
	}
	class(u.Namespace, "Retain")
	deployBusy(u, strings.Replace(diskClaim("data"), cluster.DiskClass, u.Namespace, 1))
	u.Kubectl("patch", "pv", volumeOf(u, "data-web-0"), "-p", `{"spec": {"persistentVolumeReclaimPolicy": "Delete"}}`).OK()
	backUpWeb(u, "refused", "snapshot=always").Exits(1, "reclaimPolicy: Delete")
	class(u.Namespace+"-clones", "Delete")
	backUpWeb(u, "cured", "snapshot=always").OK()
	wantNoSnapshotLeft(u)
}

// This test stops a node of the lab, so it runs alone.
func TestLostNodeLeavesNoSnapshot(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Baseline)
	lab := func(args ...string) {
		testkit.Must(t, exec.Command(filepath.Join(testkit.Root(), "hack/lab/kube-lab"), args...).Run())
	}
	spared := operator(u, "get", "pod", leader(t), "-o", "jsonpath={.spec.nodeName}").Out
	doomed := map[string]string{"node-1": "2", "node-2": "1"}[spared]
	valve := cluster.S3.NewValve(t)
	u.AddRepository(valve.URL)
	u.Deploy(cluster.App{
		Name: "web", User: 1000, Class: cluster.DiskClass, Pod: "nodeSelector: {kubernetes.io/hostname: node-" + doomed + "}",
		Annotations: "belay.dev/pre-hook: 'touch /data/held', belay.dev/post-hook: 'rm /data/held'",
	})
	u.Sh("web-0", fill)
	valve.Hold(func(r *http.Request) bool { return r.Method == http.MethodPut })
	u.Belay("backup", "sts/web", "-r", "main", "--name", "cut", "--timeout", "40s", "--detach").OK()
	valve.AwaitHeld(t)
	lab("stop-node", doomed)
	valve.Open()
	start := sync.OnceFunc(func() { lab("start-node", doomed) })
	t.Cleanup(start)
	status := awaitEnd(u, "cut")
	testkit.Equal(t, status.State, v1alpha1.StateFailed)
	if unlock := status.Actions[0].Unlock; unlock == nil || unlock.State != v1alpha1.StateComplete {
		t.Errorf("the worker's lock was not cleared: %+v", unlock)
	}
	start()
	wantNoSnapshotLeft(u)
	testkit.Eventually(t, "the application runs, and is not held", func() bool {
		return u.Kubectl("exec", "web-0", "--", "test", "!", "-e", "/data/held").Status == 0
	})
	backUpWeb(u, "again").OK()
}
