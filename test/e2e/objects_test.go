//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

func TestObjectsAndSnapshots(t *testing.T) {
	u := tenant(t, cluster.Baseline)
	const (
		pod      = "objectReference: {apiVersion: v1, resource: pods, name: '{{ .Phases.make.Output.name }}'}"
		snapshot = "name: '{{ .Phases.snap.Output.name }}', namespace: '{{ .Namespace.Name }}'"
	)
	onClaim := func(name, claim, script string) string {
		return task(name, script, "podOverride: {volumes: [{name: v, persistentVolumeClaim: {claimName: "+claim+"}}], containers: [{name: container, volumeMounts: [{name: v, mountPath: /v}]}]}")
	}
	blueprint(u, "objects",
		"{name: make, func: KubeOps, args: {operation: create, spec: "+quoted(
			diskClaim("data")+"\n---\n{apiVersion: v1, kind: Pod, metadata: {generateName: session-}, spec: {containers: [{name: app, "+cluster.Idle+"}]}}")+"}}",
		`{name: wait, func: WaitV2, args: {timeout: 5m, conditions: {anyOf: [{`+pod+`, condition: '{{ eq .status.phase "Running" }}'}]}}}`,
		"{name: drop, func: KubeOps, args: {operation: delete, "+pod+"}}",
		onClaim("write", "data", "echo before >/v/file; sync /v/file /v"),
		"{name: snap, func: CreateCSISnapshot, args: {pvc: data, namespace: '{{ .Namespace.Name }}', snapshotClass: "+cluster.SnapshotClass+"}}",
		onClaim("change", "data", "echo after >/v/file; sync /v/file"),
		"{name: back, func: RestoreCSISnapshot, args: {"+snapshot+", pvc: copy, storageClass: "+cluster.DiskClass+", restoreSize: '{{ .Phases.snap.Output.restoreSize }}'}}",
		onClaim("read", "copy", "kando output content $(cat /v/file)"),
		"{name: forget, func: DeleteCSISnapshot, args: {"+snapshot+"}}",
		"{name: beyond, func: DeleteCSISnapshotContent, args: {name: '{{ .Phases.snap.Output.snapshotContent }}'}}",
	)
	start(u, "objects")

	// A namespace's account has no rights to what belongs to the whole cluster.
	status := awaitEnd(u, "objects")
	testkit.Equal(t, []string{status.Error.Phase, status.Error.Reason}, []string{"beyond", "Forbidden"})
	found := outputs(status)
	testkit.Equal(t, found["read.content"], "before")
	testkit.Equal(t, u.Kubectl("get", "pvc/copy", "-o", "jsonpath={.spec.dataSource.name}").OK().Out, found["snap.name"])
	testkit.Equal(t, u.Kubectl("get", "volumesnapshots", "-o", "name").OK().Out, "")
	testkit.Equal(t, u.Get(found["make.name"], &corev1.Pod{}), false)
}
