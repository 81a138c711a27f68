package objects

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

var (
	snapshotKind        = schema.GroupVersionKind{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshot"}
	snapshotContentKind = snapshotKind.GroupVersion().WithKind("VolumeSnapshotContent")
	snapshotClassKind   = snapshotKind.GroupVersion().WithKind("VolumeSnapshotClass")
	pvcKind             = corev1.SchemeGroupVersion.WithKind(v1alpha1.KindPVC)
)

const (
	// snapshotName is the name of the phase's VolumeSnapshot.
	snapshotName function.Text = "snapshot"
	// pvcSize is the size that the PVC had before the snapshot.
	pvcSize function.Text = "claimSize"
)

var createCSISnapshot = function.Function{
	Name: "CreateCSISnapshot", Required: []string{"pvc", "namespace", "snapshotClass"}, Optional: []string{"name", "labels"},
	Weight: function.HeavyWeight, Mode: function.Cluster, ReportsFirstWrite: true,
	Kind: function.Driver{
		Validate: function.CheckOnly[csiSnapshotArgs], Reconcile: function.Reconciles(reconcileCSISnapshot), Undo: function.Reconciles(undoCSISnapshot),
	},
}

type csiSnapshotArgs struct {
	Name, PVC, Namespace, SnapshotClass string
	Labels                              map[string]string
}

func (a csiSnapshotArgs) Check() error {
	return cmp.Or(function.FilledIn("pvc", a.PVC), function.FilledIn("snapshotClass", a.SnapshotClass))
}

func reconcileCSISnapshot(ctx context.Context, call function.Call, args csiSnapshotArgs) (rules.Move, error) {
	namespace := cmp.Or(args.Namespace, call.Namespace())
	snapshot := newSnapshot(namespace, args.Name, args.SnapshotClass, "persistentVolumeClaimName", args.PVC)
	snapshot.SetLabels(args.Labels)
	if args.Name == "" {
		snapshot.SetGenerateName(fmt.Sprintf("%.48s-snapshot-", args.PVC))
	}
	if pvcSize.Get(call) == "" {
		// Without the CRDs there is nothing to undo, and without the PVC the snapshot would wait for ever.
		if _, err := readObject(ctx, call, NewObject(snapshotKind, namespace, args.PVC)); err != nil {
			return rules.Move{}, err
		}
		pvc, err := needObject(ctx, call, NewObject(pvcKind, namespace, args.PVC))
		if err != nil {
			return rules.Move{}, err
		}
		size := cmp.Or(textAt(pvc, "status", "capacity", "storage"), textAt(pvc, "spec", "resources", "requests", "storage"), "0")
		return pvcSize.Set(call, size), nil
	}
	if move, err := CreateObject(ctx, call, snapshotName, snapshot); err != nil || !move.Done {
		return move, err
	}
	return awaitSnapshot(ctx, call, snapshot, map[string]string{"pvc": args.PVC, "restoreSize": pvcSize.Get(call)})
}

// undoCSISnapshot removes a snapshot that no artifact will name, and so no delete action would.
func undoCSISnapshot(ctx context.Context, call function.Call, args csiSnapshotArgs) (rules.Move, error) {
	return DeleteCreated(ctx, call, snapshotName, NewObject(snapshotKind, cmp.Or(args.Namespace, call.Namespace()), ""))
}

func newSnapshot(namespace, name, class, sourceField, source string) *unstructured.Unstructured {
	snapshot := NewObject(snapshotKind, namespace, name)
	snapshot.Object["spec"] = map[string]any{"volumeSnapshotClassName": class, "source": map[string]any{sourceField: source}}
	return snapshot
}

// textAt is a field that is text or a number, or nothing.
func textAt(object *unstructured.Unstructured, path ...string) string {
	if value, found, _ := unstructured.NestedFieldNoCopy(object.Object, path...); found && value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// awaitSnapshot finishes once the phase's snapshot is ready. What the snapshot reports overrides the given outputs.
func awaitSnapshot(ctx context.Context, c function.Call, snapshot *unstructured.Unstructured, outputs map[string]string) (rules.Move, error) {
	live, err := readObject(ctx, c, snapshot)
	if err != nil {
		return rules.Move{}, err
	}
	if live == nil || !isCreatorOf(c, live) || live.GetDeletionTimestamp() != nil {
		return rules.Move{}, errs.New(errs.NotFound, "%s was deleted before it was ready; run `belay retry`", titleOf(snapshot))
	}
	if ready, trouble := SnapshotState(live); !ready {
		return rules.Move{Waiting: "waiting for " + titleOf(live) + " to be ready" + trouble}, nil
	}
	content := textAt(live, "status", "boundVolumeSnapshotContentName")
	if size := textAt(live, "status", "restoreSize"); size != "" && size != "0" {
		outputs["restoreSize"] = size
	}
	return c.Finish(function.Overlay(outputs, map[string]string{"name": live.GetName(), "namespace": live.GetNamespace(), "snapshotContent": content})), nil
}

// SnapshotState reports whether a volume can be made from a VolumeSnapshot or a VolumeGroupSnapshot. If something is in the way,
// trouble is a clause that says so. The snapshot controller tries again after any error, so none is final.
func SnapshotState(snapshot *unstructured.Unstructured) (ready bool, trouble string) {
	switch message := textAt(snapshot, "status", "error", "message"); {
	case textAt(snapshot, "status", "readyToUse") == "true" && textAt(snapshot, "status", "bound"+snapshot.GetKind()+"ContentName") != "":
		return true, ""
	case message != "":
		return false, ", which reports: " + message
	case snapshot.Object["status"] == nil:
		return false, ", which no snapshot controller has seen yet"
	}
	return false, ""
}
