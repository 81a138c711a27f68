package release

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// deletionCandidates lists the objects of the revisions and the inventory that are not wanted, each once, with its newest policy. It
// also records the namespaces in which an object stays.
func (t *task) deletionCandidates(ctx context.Context, revisions history.History, wanted []manifests.Object) ([]v1alpha1.InventoryItem, error) {
	var items, unique []v1alpha1.InventoryItem
	for _, object := range slices.Concat(wanted, objectsOf(revisions)) {
		items = append(items, v1alpha1.InventoryItem{ObjectKey: resources.KeyOf(object), Policy: manifests.PolicyOf(object)})
		if helmKeeps(object) {
			items[len(items)-1].Policy = v1alpha1.PolicyKeep
		}
	}
	listed := map[resources.ID]bool{}
	for i, item := range append(items, t.Module.Status.Inventory...) {
		ref, err := t.api.Resolve(ctx, item.ObjectKey, false)
		if resources.IsUnknownKind(err) || item.Name == "" {
			continue
		} else if err != nil {
			return nil, err
		}
		item.ObjectKey = ref.ObjectKey
		if !listed[ref.ID()] && i >= len(wanted) {
			unique = append(unique, item)
		}
		listed[ref.ID()] = true
		if i < len(wanted) || item.Policy == v1alpha1.PolicyIgnore {
			t.occupied[ref.Namespace] = true
		}
	}
	return unique, nil
}

// prune deletes the objects that earlier revisions had, including failed ones, and that this revision lacks.
func (t *task) prune(ctx context.Context, r *rollout) error {
	var orphans []v1alpha1.InventoryItem
	err := t.retryUntilDeadline(ctx, func() (err error) {
		earlier := r.earlier.Standing()
		if !r.fresh {
			earlier = nil
		}
		orphans, err = t.deletionCandidates(ctx, earlier, r.objects)
		orphans = slices.DeleteFunc(orphans, func(item v1alpha1.InventoryItem) bool {
			return t.isResource(item.ObjectKey) ||
				slices.ContainsFunc(crdsOf(r.revision), func(kept v1alpha1.InventoryItem) bool { return kept.ObjectKey == item.ObjectKey })
		})
		return err
	})
	if err != nil || len(orphans) == 0 {
		return err
	}
	return t.deleteInOrder(ctx, stepPrune, orphans)
}

func isCustomResource(key v1alpha1.ObjectKey) bool {
	return manifests.Rank(key.BuiltinKind()) == manifests.Rank("")
}

// deletionGroup orders kinds, so that nothing is deleted while an earlier group may need it, as custom resources need their operator.
func deletionGroup(key v1alpha1.ObjectKey) int {
	switch rank := manifests.Rank(key.BuiltinKind()); {
	case isCustomResource(key):
		return 0
	case rank >= manifests.Rank("Service"):
		return 1
	case rank > manifests.Rank("Namespace"):
		return 2
	}
	return 3
}

// deleteInOrder deletes objects group by group, and waits until each group has gone.
func (t *task) deleteInOrder(ctx context.Context, step string, items []v1alpha1.InventoryItem) error {
	left := slices.Clone(items)
	slices.SortStableFunc(left, func(a, b v1alpha1.InventoryItem) int {
		return manifests.Rank(b.BuiltinKind()) - manifests.Rank(a.BuiltinKind())
	})
	return t.step(ctx, step, func() (first error) {
		for i := 0; i < len(left) && (first == nil || deletionGroup(left[i].ObjectKey) == deletionGroup(left[0].ObjectKey)); {
			if err := t.deleteUnlessKept(ctx, left[i]); err == nil {
				left = slices.Delete(left, i, i+1)
			} else {
				first = cmp.Or[error](first, objectError{t.api.Describe(left[i].ObjectKey), err})
				i++
				if ctx.Err() != nil {
					break
				}
			}
			t.setProgress(step, len(items)-len(left), len(items))
		}
		return first
	})
}

func helmKeeps(object metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// deleteUnlessKept deletes an object, unless it is not the Module's, its policy keeps it, or it holds data.
func (t *task) deleteUnlessKept(ctx context.Context, item v1alpha1.InventoryItem) error {
	if item.Policy == v1alpha1.PolicyIgnore {
		return nil
	}
	found, err := t.getAndWatch(ctx, item.ObjectKey)
	if err != nil || found.object == nil {
		return err
	}
	if !t.owns(found.object) {
		t.occupied[found.Namespace] = true
		return nil
	}
	why := "by its policy"
	policy := manifests.PolicyOf(found.object)
	keptByPolicy := item.Policy == v1alpha1.PolicyKeep || policy == v1alpha1.PolicyKeep || policy == v1alpha1.PolicyIgnore
	if !keptByPolicy && !helmKeeps(found.object) {
		if why, err = t.reasonToKeep(ctx, found); err != nil {
			return err
		}
	}
	if why != "" {
		t.occupied[found.Namespace] = true
		t.updateReport(func(r *Report) { r.Kept = append(r.Kept, t.api.Describe(item.ObjectKey)+" ("+why+")") })
		return nil
	}
	if err := t.applyPVCPolicy(ctx, found); err != nil {
		return err
	}
	return t.deleteObject(ctx, found)
}

// deleteObject deletes an object, and returns a temporary error until the object has gone.
func (t *task) deleteObject(ctx context.Context, found liveObject) (err error) {
	if found.object.GetDeletionTimestamp() == nil {
		t.watch(found.Ref)
		if err = t.api.Delete(ctx, found.Ref, found.object); err == nil {
			found.object, err = t.api.Get(ctx, found.Ref)
		}
	}
	if err != nil || found.object == nil {
		return err
	}
	return stillDeleting(t.api.Describe(found.ObjectKey), found.object.GetFinalizers())
}

// deletionPending is the error of a wait for an object to be deleted.
type deletionPending string

func (d deletionPending) Error() string { return string(d) }

func stillDeleting(what string, finalizers []string) error {
	why := "it is still being deleted"
	if len(finalizers) > 0 {
		why += ", and waits for the finalizer " + strings.Join(finalizers, ", ")
	}
	return objectError{what, deletionPending(why)}
}
