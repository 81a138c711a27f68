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

const (
	beingDeleted = "it is still being deleted"
	usersOwn     = "it is a user's own; delete it"
)

// candidates lists what some revisions and the inventory name, each once, with its newest policy.
func (t *task) candidates(ctx context.Context, revisions history.History, wanted []manifests.Object) ([]v1alpha1.InventoryItem, error) {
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
		if item.ObjectKey = ref.ObjectKey; !listed[ref.ID()] && i >= len(wanted) {
			unique = append(unique, item)
		}
		if listed[ref.ID()] = true; i < len(wanted) || item.Policy == v1alpha1.PolicyIgnore {
			t.occupied[ref.Namespace] = true
		}
	}
	return unique, nil
}

// prune deletes what earlier revisions had, failed ones too, and this one has not.
func (t *task) prune(ctx context.Context, r *rollout) error {
	var orphans []v1alpha1.InventoryItem
	err := t.persist(ctx, func() (err error) {
		earlier := r.earlier.Standing()
		if !r.fresh {
			earlier = nil
		}
		orphans, err = t.candidates(ctx, earlier, r.objects)
		orphans = slices.DeleteFunc(orphans, func(item v1alpha1.InventoryItem) bool {
			return t.isResource(item.ObjectKey) || slices.ContainsFunc(definitionsOf(r.revision), func(kept v1alpha1.InventoryItem) bool { return kept.ObjectKey == item.ObjectKey })
		})
		return err
	})
	if err != nil || len(orphans) == 0 {
		return err
	}
	return t.discard(ctx, stepPrune, orphans)
}

func custom(key v1alpha1.ObjectKey) bool {
	return manifests.Rank(key.BuiltinKind()) == manifests.Rank("")
}

// stage groups kinds so that nothing goes while an earlier group may need it, as custom resources need their operator.
func stage(key v1alpha1.ObjectKey) int {
	switch rank := manifests.Rank(key.BuiltinKind()); {
	case custom(key):
		return 0
	case rank >= manifests.Rank("Service"):
		return 1
	case rank > manifests.Rank("Namespace"):
		return 2
	}
	return 3
}

// discard deletes objects stage by stage, and waits until each stage has gone.
func (t *task) discard(ctx context.Context, step string, items []v1alpha1.InventoryItem) error {
	left := slices.Clone(items)
	slices.SortStableFunc(left, func(a, b v1alpha1.InventoryItem) int {
		return manifests.Rank(b.BuiltinKind()) - manifests.Rank(a.BuiltinKind())
	})
	return t.step(ctx, step, func() (first error) {
		for i := 0; i < len(left) && (first == nil || stage(left[i].ObjectKey) == stage(left[0].ObjectKey)); {
			if err := t.discardOne(ctx, left[i]); err == nil {
				left = slices.Delete(left, i, i+1)
			} else if first, i = cmp.Or[error](first, obstacle{t.api.Describe(left[i].ObjectKey), err}), i+1; ctx.Err() != nil {
				break
			}
			t.count(step, len(items)-len(left), len(items))
		}
		return first
	})
}

func helmKeeps(object metav1.Object) bool {
	return strings.EqualFold(strings.TrimSpace(object.GetAnnotations()["helm.sh/resource-policy"]), "keep")
}

func (t *task) discardOne(ctx context.Context, item v1alpha1.InventoryItem) error {
	if item.Policy == v1alpha1.PolicyIgnore {
		return nil
	}
	found, err := t.read(ctx, item.ObjectKey)
	if err != nil || found.object == nil {
		return err
	}
	if !t.owns(found.object) {
		t.occupied[found.Namespace] = true
		return nil
	}
	why := "by its policy"
	if policy := manifests.PolicyOf(found.object); item.Policy != v1alpha1.PolicyKeep && policy != v1alpha1.PolicyKeep && policy != v1alpha1.PolicyIgnore && !helmKeeps(found.object) {
		if why, err = t.holdsData(ctx, found); err != nil {
			return err
		}
	}
	if why != "" {
		t.occupied[found.Namespace] = true
		t.note(func(r *Report) { r.Kept = append(r.Kept, t.api.Describe(item.ObjectKey)+" ("+why+")") })
		return nil
	}
	if err := t.settleClaims(ctx, found); err != nil {
		return err
	}
	return t.remove(ctx, found)
}

// remove is an obstacle until the object has gone.
func (t *task) remove(ctx context.Context, found placed) (err error) {
	if found.object.GetDeletionTimestamp() == nil {
		t.follow(found.Ref)
		if err = t.api.Delete(ctx, found.Ref, found.object); err == nil {
			found.object, err = t.api.Get(ctx, found.Ref)
		}
	}
	if err != nil || found.object == nil {
		return err
	}
	return stillDeleting(t.api.Describe(found.ObjectKey), found.object.GetFinalizers())
}

func stillDeleting(what string, finalizers []string) error {
	if len(finalizers) == 0 {
		return waitingFor(what, beingDeleted)
	}
	return waitingFor(what, "%s, and waits for the finalizer %s", beingDeleted, strings.Join(finalizers, ", "))
}

// AwaitedDeletion reports whether an operation was last waiting for an object to go.
func AwaitedDeletion(op *v1alpha1.Operation) bool {
	return strings.HasPrefix(op.LastError, beingDeleted) || op.LastError == usersOwn
}
