//go:build bench

package cluster_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func applyAll(u *cluster.Tenant, count int, format string) {
	var documents []string
	for i := range count {
		documents = append(documents, fmt.Sprintf(format, i))
	}
	u.Apply(strings.Join(documents, "\n---\n"))
}

const smallPVC = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: v%d}, " +
	"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Mi}}}}"

// runOnEach runs a container with each of the PVCs at /v, all at once, and returns the seconds until the last has ended.
func runOnEach(u *cluster.Tenant, count int, container string) float64 {
	began := time.Now()
	applyAll(u, count, `{apiVersion: batch/v1, kind: Job, metadata: {name: j%[1]d}, spec: {template: {spec: {restartPolicy: Never,
  securityContext: {runAsUser: 1000}, volumes: [{name: v, persistentVolumeClaim: {claimName: v%[1]d}}],
  containers: [{name: c, volumeMounts: [{name: v, mountPath: /v}], `+container+`}]}}}}`)
	u.Kubectl("wait", "jobs", "--all", "--for=condition=Complete", "--timeout=30m").OK()
	took := time.Since(began).Seconds()
	u.Kubectl("delete", "jobs", "--all", "--cascade=foreground").OK()
	return took
}

func timedRestore(t *testing.T, u *cluster.Tenant, name, source string) float64 {
	text := fmt.Sprintf("{metadata: {name: %s, namespace: %s}, spec: {repository: main, source: %s/%[2]s}}", name, u.Namespace, source)
	return timed(t, &v1alpha1.Restore{}, &v1alpha1.RestoreList{}, text, func(object *v1alpha1.Restore) bool {
		if object.Status.Error != nil {
			t.Fatal(object.Status.Error.Message)
		}
		return object.Status.State == v1alpha1.StateComplete
	})
}

// backedUpVolumes returns a namespace that has been backed up with that many PVCs of 1 MB.
func backedUpVolumes(t *testing.T, count int) *cluster.Tenant {
	u := cluster.NewTenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Ordinary))
	applyAll(u, count, smallPVC)
	runOnEach(u, count, "image: $SHELL_IMAGE, command: [dd, if=/dev/urandom, of=/v/file, bs=1000000, count=1]")
	u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK()
	return u
}

func TestManyVolumesFigures(t *testing.T) {
	const few, many = 10, 100
	u := backedUpVolumes(t, few)
	var own, bare []float64
	for round := range 3 {
		u.Kubectl("delete", "pvc", "--all").OK()
		own = append(own, timedRestore(t, u, fmt.Sprint("back-", round), "namespace"))
		u.Kubectl("delete", "pvc", "--all").OK()
		applyAll(u, few, smallPVC)
		bare = append(bare, runOnEach(u, few, fmt.Sprintf(`image: '%s', imagePullPolicy: IfNotPresent, envFrom: [{secretRef: {name: repository-main}}],
    env: [{name: RESTIC_PASSWORD, valueFrom: {secretKeyRef: {name: repository-main, key: password}}}],
    command: [restic, restore, --no-cache, --no-lock, -r, '%s', --host, $NAMESPACE, --path, '/data/v%%[1]d', 'latest:/data/v%%[1]d', --target, /v]`,
			cluster.Image, cluster.S3.URL(cluster.Ordinary))))
	}
	ten := testkit.Median(own)
	testkit.Report(ten <= 1.5*testkit.Median(bare),
		"ten small volumes: %.1f s against %.1f s for ten bare Jobs; the limit is 1.5 times (rounds: %.1f against %.1f)",
		ten, testkit.Median(bare), own, bare)
	if testing.Short() {
		return
	}
	u = backedUpVolumes(t, many)
	u.Kubectl("delete", "pvc", "--all").OK()
	hundred := timedRestore(t, u, "back", "namespace")
	testkit.Report(hundred <= 11*ten, "a hundred small volumes: %.1f s, which is %.1f times the time of ten; the limit is 11", hundred, hundred/ten)
}

// peakOfObjectsWorker samples the memory of the workers' belay on this machine, as on the lab, while do runs. It returns megabytes.
func peakOfObjectsWorker(do func()) (peak float64) {
	done := make(chan struct{})
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ticks := time.Tick(200 * time.Millisecond); ; {
			commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, path := range commands {
				isWorker := strings.HasPrefix(testkit.Read(path), protocol.ImageBin+"/belay\x00objects\x00")
				if !isWorker {
					continue
				}
				if status := testkit.Read(filepath.Join(filepath.Dir(path), "status")); strings.Contains(status, "RssAnon") {
					peak = max(peak, megabytesIn(status, "RssAnon"))
				}
			}
			select {
			case <-done:
				return
			case <-ticks:
			}
		}
	})
	func() {
		defer sampling.Wait()
		defer close(done)
		do()
	}()
	return peak
}

func TestManyObjectsFigures(t *testing.T) {
	u := cluster.NewTenant(t, cluster.Baseline)
	u.AddRepository(cluster.S3.URL(cluster.Ordinary))
	var list strings.Builder
	for i := range 10000 {
		fmt.Fprintf(&list, `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c%d", "labels": {"bench": "x"}}, "data": {"a": %q}}`+"\n",
			i, rand.String(4000))
	}
	u.Write("objects.json", list.String())
	seconds := func(do func()) float64 {
		began := time.Now()
		do()
		return time.Since(began).Seconds()
	}
	kubectl := seconds(func() { u.Kubectl("create", "-f", "objects.json").OK() })
	var saving, restoring float64
	savePeak := peakOfObjectsWorker(func() { saving = seconds(func() { u.Belay("backup", "namespace/"+u.Namespace, "-r", "main").OK() }) })
	u.Kubectl("delete", "--raw", "/api/v1/namespaces/"+u.Namespace+"/configmaps?labelSelector=bench").OK()
	restorePeak := peakOfObjectsWorker(func() { restoring = timedRestore(t, u, "back", "objects") })
	testkit.Equal(t, strings.Count(u.Kubectl("get", "configmaps", "-l", "bench", "--no-headers").OK().Out, "\n"), 10000)
	testkit.Report(max(saving, restoring) <= kubectl, "10,000 objects of 4 kB: saved in %.1f s with %.0f MB, and restored in %.1f s with %.0f MB; "+
		"kubectl create -f takes %.1f s", saving, savePeak, restoring, restorePeak, kubectl)
}
