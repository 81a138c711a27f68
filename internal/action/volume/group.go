package volume

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/reconcile/rules"
)

// groupLabelPrefix and a phase's id make the label by which a VolumeGroupSnapshot selects its PVCs, since it cannot list their names.
const groupLabelPrefix = "belay.dev/group-"

// NewGroup returns a VolumeGroupSnapshot of the PVCs that LabelForGroup has labelled with the id.
func (t Target) NewGroup(id, class string) (*unstructured.Unstructured, error) {
	kind, err := t.groupKind()
	return t.newGroup(kind, id, class), err
}

func (t Target) newGroup(kind schema.GroupVersionKind, id, class string) *unstructured.Unstructured {
	group := objects.NewObject(kind, t.Namespace, "belay-group-"+id)
	group.Object["spec"] = map[string]any{
		"volumeGroupSnapshotClassName": class,
		"source":                       map[string]any{"selector": map[string]any{"matchLabels": map[string]any{groupLabelPrefix + id: "true"}}},
	}
	return group
}

// LabelForGroup returns the next move towards just these PVCs having the label for a group. With no PVCs it removes the label.
func (t Target) LabelForGroup(ctx context.Context, id string, pvcs []string) (rules.Move, error) {
	var all corev1.PersistentVolumeClaimList
	if err := t.API.List(ctx, &all, client.InNamespace(t.Namespace)); err != nil {
		return rules.Move{}, err
	}
	key := groupLabelPrefix + id
	for _, pvc := range all.Items {
		var value any
		if slices.Contains(pvcs, pvc.Name) {
			value = "true"
		}
		if _, labelled := pvc.Labels[key]; labelled != (value != nil) {
			return patchMove(t.API, &pvc, map[string]any{"metadata": map[string]any{"labels": map[string]any{key: value}}}), nil
		}
	}
	return rules.Move{Done: true}, nil
}

// patchMove sends a merge patch. An object that is gone needs none.
func patchMove(api client.Writer, object client.Object, patch map[string]any) rules.Move {
	return rules.Move{Do: func(ctx context.Context) error {
		data, err := json.Marshal(patch)
		if err != nil {
			return err
		}
		return client.IgnoreNotFound(api.Patch(ctx, object, client.RawPatch(types.MergePatchType, data)))
	}}
}

// MembersOf lists the VolumeSnapshots of a group.
func (t Target) MembersOf(ctx context.Context, group *unstructured.Unstructured) ([]unstructured.Unstructured, error) {
	all, err := list(ctx, t.API, snapshotKind, client.InNamespace(t.Namespace))
	return slices.DeleteFunc(all, func(snapshot unstructured.Unstructured) bool {
		owner := groupOf(&snapshot)
		return owner == nil || owner.GetName() != group.GetName()
	}), err
}

// groupOf returns the kind and name of the group that a VolumeSnapshot is a member of, or nil.
func groupOf(snapshot *unstructured.Unstructured) *unstructured.Unstructured {
	for _, owner := range snapshot.GetOwnerReferences() {
		if owner.Kind == groupKind.Kind {
			return objects.NewObject(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind), snapshot.GetNamespace(), owner.Name)
		}
	}
	return nil
}
