package release

import (
	"context"
	"slices"

	release "helm.sh/helm/v4/pkg/release/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/release/history"
)

// holdings is all that a Module has in the cluster.
type holdings struct {
	revisions history.History
	items     []v1alpha1.InventoryItem
}

func (t *task) readHoldings(ctx context.Context) (h holdings, err error) {
	t.asking(t.releaseName())
	if h.revisions, err = t.store.List(ctx); err != nil {
		return h, err
	}
	if len(h.revisions) > 0 && !t.holds(h.revisions) {
		return holdings{}, nil // it was never let near this release
	}
	if h.items, err = t.candidates(ctx, h.revisions.Standing(), nil); len(t.Module.Status.Inventory) == 0 {
		h.items = append(h.items, definitionsOf(h.revisions.Latest())...)
	}
	return h, err
}

// uninstall keeps the module's operator running until its resource has gone. The revisions go last, since they list the rest.
func (t *task) uninstall(ctx context.Context) error {
	var h holdings
	err := t.step(ctx, stepResource, func() (err error) {
		if h, err = t.readHoldings(ctx); err != nil {
			return err
		}
		if err := t.settle(ctx, h.revisions, "Replaced by an uninstall"); err != nil {
			return err
		}
		if err := t.stopUninstallHooks(ctx, h.revisions, t.ofEarlierUninstall); err != nil {
			return err
		}
		_, _ = t.learnSecrets(ctx) // an uninstall needs no input
		return t.removeResource(ctx, h.items)
	})
	hooks := func(event release.HookEvent) {
		if standing := h.revisions.Standing(); err == nil && t.spec.Helm != nil && standing.Installed() {
			err = t.runHooks(ctx, standing[0], event, nil)
		}
	}
	if hooks(release.HookPreDelete); err == nil {
		err = t.discardAll(ctx, h.items)
	}
	if hooks(release.HookPostDelete); err != nil {
		return err
	}
	return t.persist(ctx, func() error {
		t.asking(t.releaseName())
		for _, revision := range h.revisions {
			if err := t.store.Delete(ctx, revision); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *task) removeResource(ctx context.Context, items []v1alpha1.InventoryItem) error {
	c, err := t.takeCensus(ctx, items)
	if err != nil {
		return err
	}
	if len(c.users) > 0 {
		return waitingFor(t.describeUsers(c.users), usersOwn)
	}
	for _, resource := range t.resources(c, items) {
		if err := t.discardOne(ctx, resource); err != nil {
			return err
		}
	}
	return t.awaitLeaving(ctx, items)
}

// awaitLeaving is an obstacle while the module's operator may still have something to finalize.
func (t *task) awaitLeaving(ctx context.Context, items []v1alpha1.InventoryItem) error {
	c, err := t.takeCensus(ctx, items)
	if err != nil || len(c.leaving) == 0 {
		return err
	}
	t.follow(c.leaving[0].Ref)
	return stillDeleting(t.api.Describe(c.leaving[0].ObjectKey), c.leaving[0].meta.Finalizers)
}

func (t *task) discardAll(ctx context.Context, items []v1alpha1.InventoryItem) error {
	if first := slices.DeleteFunc(slices.Clone(items), func(item v1alpha1.InventoryItem) bool { return !custom(item.ObjectKey) }); len(first) > 0 {
		if err := t.discard(ctx, stepDelete, first); err != nil {
			return err
		}
		if err := t.persist(ctx, func() error { return t.awaitLeaving(ctx, items) }); err != nil {
			return err
		}
	}
	return t.discard(ctx, stepDelete, slices.DeleteFunc(slices.Clone(items), func(item v1alpha1.InventoryItem) bool { return custom(item.ObjectKey) }))
}

// resources are the default resource, and any that an earlier spec named.
func (t *task) resources(c census, items []v1alpha1.InventoryItem) (found []v1alpha1.InventoryItem) {
	for _, key := range []*v1alpha1.ObjectKey{t.Module.Status.Resource, ResourceKey(t.spec)} {
		if key != nil {
			found = append(found, v1alpha1.InventoryItem{ObjectKey: *key})
		}
	}
	for _, each := range c.own {
		if !slices.ContainsFunc(items, func(item v1alpha1.InventoryItem) bool { return item.SameKindAndName(each.ObjectKey) }) {
			found = append(found, v1alpha1.InventoryItem{ObjectKey: each.ObjectKey})
		}
	}
	return found
}

// lookBeforeUninstall finds what only a person can move.
func (t *task) lookBeforeUninstall(ctx context.Context, seen *Observation) error {
	h, err := t.readHoldings(ctx)
	if err != nil {
		return err
	}
	c, err := t.takeCensus(ctx, h.items)
	if err != nil {
		return err
	}
	if seen.Users = t.describeUsers(c.users); !t.operation().Uninstall {
		return nil
	}
	if seen.Mended = len(c.leaving) == 0; !seen.Mended {
		t.follow(c.leaving[0].Ref)
	}
	for _, item := range append(t.resources(c, h.items), h.items...) {
		found, err := t.read(ctx, item.ObjectKey)
		if err != nil {
			return err
		}
		seen.Mended = seen.Mended && (found.object == nil || found.object.GetDeletionTimestamp() == nil)
	}
	return nil
}
