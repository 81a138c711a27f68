package volume

import (
	"context"
	"encoding/json"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/worker"
)

// Cut is a VolumeSnapshot that is ready.
type Cut struct {
	Name string `json:"name"`
	// Size is the least size of a clone, and may be empty.
	Size string `json:"size,omitempty"`
}

// CutOf describes a VolumeSnapshot that is ready.
func CutOf(snapshot *unstructured.Unstructured) Cut {
	size, _, _ := unstructured.NestedString(snapshot.Object, "status", "restoreSize")
	return Cut{Name: snapshot.GetName(), Size: size}
}

// SourceOf names the PVC of a VolumeSnapshot.
func SourceOf(snapshot *unstructured.Unstructured) string {
	pvc, _, _ := unstructured.NestedString(snapshot.Object, "spec", "source", "persistentVolumeClaimName")
	return pvc
}

// NewSnapshot returns a VolumeSnapshot of a PVC.
func NewSnapshot(namespace, name, pvc, class string) *unstructured.Unstructured {
	snapshot := objects.NewObject(snapshotKind, namespace, name)
	snapshot.Object["spec"] = map[string]any{"volumeSnapshotClassName": class, "source": map[string]any{"persistentVolumeClaimName": pvc}}
	return snapshot
}

// cloneOf describes a PVC of a class that is filled from a snapshot.
// The clone is writable, since a file system that was mounted at the snapshot has a journal to replay.
func cloneOf(shape *backup.PVCShape, class string, from Cut) corev1.PersistentVolumeClaimSpec {
	size, _ := resource.ParseQuantity(shape.Size)
	if needed, err := resource.ParseQuantity(from.Size); err == nil && needed.Cmp(size) > 0 {
		size = needed
	}
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: &class, VolumeMode: modeOf(shape.Block),
		Resources:  corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		DataSource: &corev1.TypedLocalObjectReference{APIGroup: &snapshotKind.Group, Kind: snapshotKind.Kind, Name: from.Name},
	}
}

func modeOf(block bool) *corev1.PersistentVolumeMode {
	if block {
		return new(corev1.PersistentVolumeBlock)
	}
	return nil
}

// BuildCutJob has a worker run the hooks for some PVCs, and create their snapshots in between. It runs beside the pods of the first batch.
func (t Target) BuildCutJob(ctx context.Context, batches [][]string, snapshots []*unstructured.Unstructured, spec *worker.Spec) error {
	r, err := t.buildFlusher(ctx, batches[0], spec)
	if err != nil {
		return err
	}
	pvcs := slices.Concat(batches...)
	spec.Operation, spec.Pod.Token, spec.Quiesce = protocol.CutSnapshots, true, &protocol.Quiesce{Limit: cutHoldLimit}
	if err := t.addHooks(ctx, r.inventory, pvcs, cutHoldLimit, spec); err != nil {
		return err
	}
	if len(snapshots) > 1 {
		spec.Quiesce.Required = true
		if !(chooser{Target: t, inventory: r.inventory}).separable(pvcs) || slices.ContainsFunc(pvcs, r.hasStartingWriter) {
			return errs.New(errs.NotReady, "a pod cannot run its hooks now, so separate snapshots would be of different moments; wait until it runs")
		}
	}
	if len(batches) > 1 {
		spec.Files.Sources = append(spec.Files.Sources, files.Source{}) // no path stands for all of the node's file systems
	}
	for i, pod := range t.hookedPods(r.inventory, pvcs) {
		if hooks := &spec.Quiesce.Pods[i]; pod.Spec.NodeName != spec.Pod.Node && hooks.Pre != nil {
			hooks.Pre = append(hooks.Pre, protocol.Hook{Target: hooks.Pre[0].Target, Command: []string{"sync"}, Timeout: hookTimeout, Optional: true})
		}
	}
	return t.AddCuts(snapshots, spec)
}

// AddCuts lists the snapshots that a worker is to create.
func (t Target) AddCuts(snapshots []*unstructured.Unstructured, spec *worker.Spec) error {
	for _, snapshot := range snapshots {
		body, err := json.Marshal(snapshot)
		if err != nil {
			return err
		}
		collection := path.Join("/apis", snapshot.GetAPIVersion(), "namespaces", t.Namespace, strings.ToLower(snapshot.GetKind())+"s")
		spec.Cut = append(spec.Cut, protocol.Object{Collection: collection, Name: snapshot.GetName(), Body: body})
	}
	return nil
}

// hasStartingWriter reports whether a pod may write to a PVC that is starting or stopping, and so runs no hook.
func (r reader) hasStartingWriter(pvc string) bool {
	pods := writersOf(r.inventory, pvc)
	return len(workload.Running(pods)) < len(pods)
}

// BuildCloneJob has a worker back up a PVC from a clone of its snapshot. together are the PVCs whose snapshots are of the same moment.
// The worker stays on the PVC's node, where local storage has the snapshot.
func (t Target) BuildCloneJob(ctx context.Context, name string, together []string, from Cut, spec *worker.Spec) error {
	r, err := t.buildReader(ctx, []string{name}, spec)
	if err != nil {
		return err
	}
	_, class, err := t.storageOf(ctx, storageClassOf(r.pvcs[0]))
	if isObstacle(err) || err == nil && class == "" {
		return errs.New(errs.PodNotStarted, "no StorageClass fits its clone any more; create one")
	}
	source, mount := &spec.Files.Sources[0], &spec.Pod.Mounts[0]
	spec.Files.SelfContained = source.Live && !sharesWriter(r.inventory, name, together)
	mount.Clone, mount.Shared = new(cloneOf(source.PVC, class, from)), false
	source.Live, source.Cloned = false, true
	return err
}
