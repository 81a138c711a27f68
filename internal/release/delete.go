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

// deleter deletes a Module's objects, except for those that are to be kept or that hold data.
type deleter struct {
	*session
	// occupied are the namespaces with an object that is to stay.
	occupied map[string]bool
}

// candidates lists the objects of the revisions and the inventory that are not wanted, each once, with its newest policy. It
// also records the namespaces in which an object stays.
func (d *deleter) candidates(ctx context.Context, revisions history.History, wanted []manifests.Object) ([]v1alpha1.InventoryItem, error) {
	var items, unique []v1alpha1.InventoryItem
	for _, object := range slices.Concat(wanted, objectsOf(revisions)) {
		items = append(items, v1alpha1.InventoryItem{ObjectKey: resources.KeyOf(object), Policy: manifests.PolicyOf(object)})
		if helmKeeps(object) {
			items[len(items)-1].Policy = v1alpha1.PolicyKeep
		}
	}
	listed := map[resources.ID]bool{}
	for i, item := range append(items, d.Module.Status.Inventory...) {
		ref, err := d.api.Resolve(ctx, item.ObjectKey, false)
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
			d.occupied[ref.Namespace] = true
		}
	}
	return unique, nil
}

// prune deletes the objects that earlier revisions had, including failed ones, and that this revision lacks.
func (d *deleter) prune(ctx context.Context, r *rollout) error {
	var orphans []v1alpha1.InventoryItem
	err := d.retryUntilDeadline(ctx, func() (err error) {
		earlier := r.earlier.Standing()
		if !r.fresh {
			earlier = nil
		}
		orphans, err = d.candidates(ctx, earlier, r.objects)
		orphans = slices.DeleteFunc(orphans, func(item v1alpha1.InventoryItem) bool {
			return d.isResource(item.ObjectKey) ||
				slices.ContainsFunc(crdsOf(r.revision), func(kept v1alpha1.InventoryItem) bool { return kept.ObjectKey == item.ObjectKey })
		})
		return err
	})
	if err != nil || len(orphans) == 0 {
		return err
	}
	return d.deleteInOrder(ctx, stepPrune, orphans)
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
func (d *deleter) deleteInOrder(ctx context.Context, step string, items []v1alpha1.InventoryItem) error {
	left := slices.Clone(items)
	slices.SortStableFunc(left, func(a, b v1alpha1.InventoryItem) int {
		return manifests.Rank(b.BuiltinKind()) - manifests.Rank(a.BuiltinKind())
	})
	return d.step(ctx, step, func() (first error) {
		for i := 0; i < len(left) && (first == nil || deletionGroup(left[i].ObjectKey) == deletionGroup(left[0].ObjectKey)); {
			if err := d.deleteUnlessKept(ctx, left[i]); err == nil {
				left = slices.Delete(left, i, i+1)
			} else {
				first = cmp.Or[error](first, objectError{d.api.Describe(left[i].ObjectKey), err})
				i++
				if ctx.Err() != nil {
					break
				}
			}
			d.setProgress(step, len(items)-len(left), len(items))
		}
		return first
	})
}

func helmKeeps(object metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

// deleteUnlessKept deletes an object, unless it is not the Module's, its policy keeps it, or it holds data.
func (d *deleter) deleteUnlessKept(ctx context.Context, item v1alpha1.InventoryItem) error {
	if item.Policy == v1alpha1.PolicyIgnore {
		return nil
	}
	found, err := d.getAndWatch(ctx, item.ObjectKey)
	if err != nil || found.object == nil {
		return err
	}
	if !d.owns(found.object) {
		d.occupied[found.Namespace] = true
		return nil
	}
	why := "by its policy"
	policy := manifests.PolicyOf(found.object)
	keptByPolicy := item.Policy == v1alpha1.PolicyKeep || policy == v1alpha1.PolicyKeep || policy == v1alpha1.PolicyIgnore
	if !keptByPolicy && !helmKeeps(found.object) {
		if why, err = d.reasonToKeep(ctx, found); err != nil {
			return err
		}
	}
	if why != "" {
		d.occupied[found.Namespace] = true
		d.updateReport(func(r *Report) { r.Kept = append(r.Kept, d.api.Describe(item.ObjectKey)+" ("+why+")") })
		return nil
	}
	if err := d.applyPVCPolicy(ctx, found); err != nil {
		return err
	}
	return d.deleteObject(ctx, found)
}

// deleteObject deletes an object, and returns a temporary error until the object has gone.
func (d *deleter) deleteObject(ctx context.Context, found liveObject) (err error) {
	if found.object.GetDeletionTimestamp() == nil {
		d.watch(found.Ref)
		if err = d.api.Delete(ctx, found.Ref, found.object); err == nil {
			found.object, err = d.api.Get(ctx, found.Ref)
		}
	}
	if err != nil || found.object == nil {
		return err
	}
	return stillDeleting(d.api.Describe(found.ObjectKey), found.object.GetFinalizers())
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
