package volume

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
)

// What marks a VolumeSnapshot as kept.
const (
	// labelKept has the pool in which it is counted.
	labelKept = "belay.dev/kept"
	// annotationPart is the id of the restic snapshot that has the same data, and annotationBackup names that backup's ActionSet.
	annotationPart   = "belay.dev/restic-snapshot"
	annotationBackup = "belay.dev/actionset"
	// annotationShape is the backup.PVCShape of its PVC, as JSON.
	annotationShape = "belay.dev/claim"
)

// Keeping says which snapshots a backup leaves in the cluster.
type Keeping struct {
	// Pool separates the snapshots before upgrades from the others. Count is how many of a PVC's stay in it.
	Pool  string
	Count int
	// ActionSet names the run. Cuts has its snapshots by PVC, and Parts their restic snapshots.
	ActionSet string
	Cuts      map[string]Cut
	Parts     map[string]string
}

// Keep returns the next move towards marking the new snapshots as kept, and deleting the oldest ones of the same PVCs.
func (t Target) Keep(ctx context.Context, k Keeping) (rules.Move, error) {
	all, err := list(ctx, t.API, snapshotKind, client.InNamespace(t.Namespace))
	if err != nil {
		return rules.Move{}, err
	}
	all = slices.DeleteFunc(all, func(s unstructured.Unstructured) bool {
		return s.GetDeletionTimestamp() != nil || k.Cuts[SourceOf(&s)].Name == ""
	})
	for i := range all {
		if snapshot := &all[i]; k.Cuts[SourceOf(snapshot)].Name == snapshot.GetName() && snapshot.GetLabels()[labelKept] == "" {
			return t.markKept(ctx, snapshot, k)
		}
	}
	slices.SortStableFunc(all, func(a, b unstructured.Unstructured) int {
		return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time)
	})
	newer := map[string]int{}
	for i := range all {
		snapshot := &all[i]
		if snapshot.GetLabels()[labelKept] != k.Pool {
			continue
		}
		if newer[SourceOf(snapshot)]++; newer[SourceOf(snapshot)] > k.Count {
			if move, err := t.deleteMove(ctx, cmp.Or(groupOf(snapshot), snapshot)); err != nil || !move.Done {
				return move, err
			}
		}
	}
	return rules.Move{Done: true}, nil
}

// markKept first takes the snapshot, or its group, from the ActionSet that owns it.
func (t Target) markKept(ctx context.Context, snapshot *unstructured.Unstructured, k Keeping) (rules.Move, error) {
	top, pvc := cmp.Or(groupOf(snapshot), snapshot), &corev1.PersistentVolumeClaim{}
	if err := t.API.Get(ctx, client.ObjectKeyFromObject(top), top); err != nil {
		return rules.Move{}, err
	}
	if top.GetOwnerReferences() != nil {
		return patchMove(t.API, top, map[string]any{"metadata": map[string]any{"ownerReferences": nil}}), nil
	}
	if err := t.API.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: SourceOf(snapshot)}, pvc); err != nil {
		return rules.Move{}, err
	}
	shape := shapeOf(pvc)
	shape.Labels = nil
	described, err := json.Marshal(shape)
	return patchMove(t.API, snapshot, map[string]any{"metadata": map[string]any{
		"labels":      map[string]string{labelKept: k.Pool},
		"annotations": map[string]string{annotationPart: k.Parts[pvc.Name], annotationBackup: k.ActionSet, annotationShape: string(described)},
	}}), err
}

// deleteMove deletes an object. It is Done once that has been asked for.
func (t Target) deleteMove(ctx context.Context, object *unstructured.Unstructured) (rules.Move, error) {
	if err := t.API.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil || object.GetDeletionTimestamp() != nil {
		return rules.Move{Done: true}, client.IgnoreNotFound(err)
	}
	return rules.Move{Do: func(ctx context.Context) error {
		return client.IgnoreNotFound(t.API.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}))
	}}, nil
}

// Kept is a snapshot that a backup has left in the cluster.
type Kept struct {
	Cut
	Shape backup.PVCShape `json:"shape"`
}

// KeptSnapshots returns those that are ready, by the id of their restic snapshot. A cluster without snapshots, or without the right to list them, has none.
func (t Target) KeptSnapshots(ctx context.Context) (map[string]Kept, error) {
	all, err := list(ctx, t.API, snapshotKind, client.InNamespace(t.Namespace), client.HasLabels{labelKept})
	if meta.IsNoMatchError(err) || apierrors.IsNotFound(err) || errs.IsPermanent(err) {
		return nil, nil
	}
	found := map[string]Kept{}
	for i := range all {
		snapshot, kept := &all[i], Kept{Cut: CutOf(&all[i])}
		ready, _ := objects.SnapshotState(snapshot)
		if ready && snapshot.GetDeletionTimestamp() == nil && json.Unmarshal([]byte(snapshot.GetAnnotations()[annotationShape]), &kept.Shape) == nil {
			found[snapshot.GetAnnotations()[annotationPart]] = kept
		}
	}
	return found, err
}

// DropReplaced returns the next move towards deleting the data that a restore has replaced, for each PVC whose workloads are ready.
func DropReplaced(ctx context.Context, api client.Client, namespace string, action *v1alpha1.ActionStatus) (rules.Move, error) {
	if len(action.Replaced) == 0 {
		return rules.Move{Done: true}, nil
	}
	inventory, err := workload.Survey(ctx, api, namespace)
	if err != nil {
		return rules.Move{}, err
	}
	for i, replaced := range action.Replaced {
		if slices.ContainsFunc(inventory.Users(replaced.Claim), func(w *workload.Workload) bool { return w.Scalable() && w.Ready < max(w.Replicas, 1) }) {
			continue
		}
		move, err := Target{API: api}.deleteMove(ctx, ObjectOf(namespace, replaced))
		if move.Done {
			move = rules.Move{Note: func() { action.Replaced = slices.Delete(action.Replaced, i, i+1) }}
		}
		return move, err
	}
	return rules.Move{}, nil
}

// ObjectOf returns an object with the kind and name of one that has replaced data.
func ObjectOf(namespace string, replaced v1alpha1.Replaced) *unstructured.Unstructured {
	if replaced.Kind == v1alpha1.KindPVC {
		return objects.NewObject(corev1.SchemeGroupVersion.WithKind(v1alpha1.KindPVC), namespace, replaced.Name)
	}
	return objects.NewObject(snapshotKind, namespace, replaced.Name)
}
