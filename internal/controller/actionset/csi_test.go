package actionset

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/snapshotkit"
)

const (
	dataClaim     = "{apiVersion: test.example/v1, kind: PersistentVolumeClaim, metadata: {name: data}, status: {capacity: {storage: 5Gi}}}"
	snapshotPhase = "{name: snap, func: CreateCSISnapshot, args: {pvc: data, namespace: '{{ .Namespace.Name }}', snapshotClass: fast, labels: {team: a}}}"
)

func (w *objectWorld) onlySnapshot() unstructured.Unstructured {
	w.Helper()
	all := snapshotkit.Snapshots(w, w.all, w.namespace)
	testkit.Equal(w, len(all), 1)
	return all[0]
}

func TestCSISnapshotRestoreAndDelete(t *testing.T) {
	atEveryFault(t, func(w *objectWorld) {
		w.put(dataClaim)
		const same = "name: '{{ .Phases.snap.Output.name }}', namespace: '{{ .Phases.snap.Output.namespace }}'"
		testkit.Contains(w, standing(w.call(phases(snapshotPhase,
			"{name: back, func: RestoreCSISnapshot, args: {"+same+", pvc: copy, storageClass: ssd, restoreSize: '{{ .Phases.snap.Output.restoreSize }}'}}",
			"{name: drop, func: DeleteCSISnapshot, args: {"+same+"}}"), "")), "running", "VolumeSnapshot", "snapshot controller")
		snapshot := w.onlySnapshot()
		testkit.Equal(w, fmt.Sprint(snapshot.GetLabels(), snapshot.Object["spec"], strings.HasPrefix(snapshot.GetName(), "data-snapshot-")),
			"map[team:a] map[source:map[persistentVolumeClaimName:data] volumeSnapshotClassName:fast] true")

		snapshotkit.Report(w, w.all, snapshot, "{readyToUse: true, restoreSize: 3Gi, boundVolumeSnapshotContentName: content}")
		status := w.later(time.Second)
		testkit.Contains(w, standing(status), "complete")
		testkit.Equal(w, status.Actions[0].Phases[0].Output, map[string]string{"name": snapshot.GetName(), "namespace": w.namespace, "pvc": "data", "restoreSize": "3Gi", "snapshotContent": "content"})
		testkit.Equal(w, fmt.Sprint(w.objects(claimStandIn)[0].Object["spec"]), "map[accessModes:[ReadWriteOnce] dataSource:map[apiGroup:snapshot.storage.k8s.io kind:VolumeSnapshot name:"+
			snapshot.GetName()+"] resources:map[requests:map[storage:3Gi]] storageClassName:ssd volumeMode:Filesystem]")
		testkit.Equal(w, len(snapshotkit.Snapshots(w, w.all, w.namespace)), 0)
	})
}

func TestASnapshotWithNoSizeHasThatOfItsClaim(t *testing.T) {
	w := newObjectWorld(t)
	w.put(dataClaim)
	w.call(phases(snapshotPhase), "")
	snapshotkit.Report(t, w.all, w.onlySnapshot(), "{readyToUse: true, boundVolumeSnapshotContentName: content}")
	testkit.Equal(t, w.later(time.Second).Actions[0].Phases[0].Output["restoreSize"], "5Gi")
}

func TestASnapshotThatIsNeverReadyIsExplainedAndRemoved(t *testing.T) {
	w := newObjectWorld(t)
	w.put(dataClaim)
	w.call(phases(snapshotPhase), "timeout: 1m")
	snapshotkit.Report(t, w.all, w.onlySnapshot(), "{readyToUse: false, error: {message: the pool is full}}")
	testkit.Contains(t, standing(w.later(time.Second)), "running", "the pool is full")
	testkit.Contains(t, standing(w.later(time.Minute)), "failed DeadlineExceeded", "the pool is full")
	testkit.Equal(t, len(snapshotkit.Snapshots(t, w.all, w.namespace)), 0)
}

func TestSomebodyElsesSnapshotIsNeitherTakenNorRemoved(t *testing.T) {
	w := newObjectWorld(t)
	w.put(dataClaim)
	theirs := w.put("{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: theirs}, spec: {source: {persistentVolumeClaimName: data}}}")
	testkit.Contains(t, standing(w.call(phases(strings.Replace(snapshotPhase, "pvc:", "name: theirs, pvc:", 1)), "")), "failed NotOurs")
	left := w.onlySnapshot()
	testkit.Equal(t, left.GetUID(), theirs.GetUID())
}

func TestCSIWithoutItsCRDs(t *testing.T) {
	w := newObjectWorld(t)
	w.connect(scheme.Mapper())
	testkit.Contains(t, standing(w.call(phases(snapshotPhase), "")), "failed NotFound", "snapshot.storage.k8s.io", "CSI")
}

func TestStaticSnapshot(t *testing.T) {
	atEveryFault(t, func(w *objectWorld) {
		w.put("{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshotClass, metadata: {name: c" + w.namespace + "}, driver: disk.example, deletionPolicy: Retain}")
		w.call(phases(
			"{name: snap, func: CreateCSISnapshotStatic, args: {name: old, namespace: '', driver: disk.example, snapshotHandle: h-1, snapshotClass: 'c{{ .Namespace.Name }}'}}",
			"{name: drop, func: DeleteCSISnapshotContent, args: {name: '{{ .Phases.snap.Output.snapshotContent }}'}}"), "")
		contents := func() []unstructured.Unstructured {
			return slices.DeleteFunc(w.objects(snapshotkit.Version.WithKind("VolumeSnapshotContent")), func(o unstructured.Unstructured) bool {
				return !strings.Contains(fmt.Sprint(o.Object["spec"]), w.namespace)
			})
		}
		snapshot, made := w.onlySnapshot(), contents()
		testkit.Equal(w, len(made), 1)
		testkit.Contains(w, fmt.Sprint(snapshot.Object["spec"], made[0].Object["spec"]),
			"volumeSnapshotContentName:"+made[0].GetName(), "deletionPolicy:Retain driver:disk.example source:map[snapshotHandle:h-1]", "name:old namespace:"+w.namespace)

		snapshotkit.Report(w, w.all, snapshot, "{readyToUse: true, restoreSize: 3Gi, boundVolumeSnapshotContentName: "+made[0].GetName()+"}")
		status := w.later(time.Second)
		testkit.Equal(w, []any{string(status.State), status.Actions[0].Phases[0].Output["restoreSize"], len(contents())}, []any{"complete", "3Gi", 0})
	})
}
