//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
	"belay.dev/belay/internal/testkit/snapshotkit"
)

func TestObjectsAndSnapshots(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	snapshotkit.Install(t, cluster.API)
	const (
		pod      = "objectReference: {apiVersion: v1, resource: pods, name: '{{ .Phases.make.Output.name }}'}"
		snapshot = "name: '{{ .Phases.snap.Output.name }}', namespace: '{{ .Namespace.Name }}'"
	)
	blueprint(u, "objects",
		"{name: make, func: KubeOps, args: {operation: create, spec: "+quoted(
			"{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}\n---\n"+
				"{apiVersion: v1, kind: Pod, metadata: {generateName: session-}, spec: {containers: [{name: app, "+cluster.Idle+"}]}}")+"}}",
		`{name: wait, func: WaitV2, args: {timeout: 2m, conditions: {anyOf: [{`+pod+`, condition: '{{ eq .status.phase "Running" }}'}]}}}`,
		"{name: drop, func: KubeOps, args: {operation: delete, "+pod+"}}",
		"{name: snap, func: CreateCSISnapshot, args: {pvc: data, namespace: '{{ .Namespace.Name }}', snapshotClass: none}}",
		"{name: back, func: RestoreCSISnapshot, args: {"+snapshot+", pvc: copy, storageClass: none, restoreSize: '{{ .Phases.snap.Output.restoreSize }}'}}",
		"{name: forget, func: DeleteCSISnapshot, args: {"+snapshot+"}}",
		"{name: beyond, func: DeleteCSISnapshotContent, args: {name: '{{ .Phases.snap.Output.snapshotContent }}'}}",
	)
	start(u, "objects")
	u.AwaitSet("objects", "waits for its snapshot", func(s v1alpha1.ActionSetStatus) bool {
		testkit.Equal(t, s.Error, nil)
		return len(snapshotkit.Snapshots(t, cluster.API, u.Namespace)) == 1
	})
	snapshotkit.Report(t, cluster.API, snapshotkit.Snapshots(t, cluster.API, u.Namespace)[0], "{readyToUse: true, restoreSize: 1Gi, boundVolumeSnapshotContentName: content}")

	// A namespace's account has no rights to what belongs to the whole cluster.
	status := awaitEnd(u, "objects")
	testkit.Equal(t, []string{status.Error.Phase, status.Error.Reason}, []string{"beyond", "Forbidden"})
	var restored corev1.PersistentVolumeClaim
	testkit.Must(t, cluster.API.Get(t.Context(), client.ObjectKey{Namespace: u.Namespace, Name: "copy"}, &restored))
	testkit.Equal(t, []any{restored.Spec.DataSource.Name, len(snapshotkit.Snapshots(t, cluster.API, u.Namespace)), u.Get(outputs(status)["make.name"], &corev1.Pod{})},
		[]any{outputs(status)["snap.name"], 0, false})
}
