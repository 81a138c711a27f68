package release

import (
	"context"
	"slices"

	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/release/history"
)

// ownedObjects is all that a Module has in the cluster.
type ownedObjects struct {
	revisions history.History
	items     []v1alpha1.InventoryItem
}

func (t *task) readOwnedObjects(ctx context.Context) (h ownedObjects, err error) {
	if h.revisions, err = t.revisions.list(ctx); err != nil {
		return h, err
	}
	if len(h.revisions) > 0 && !t.revisions.ownsRelease(h.revisions) {
		return ownedObjects{}, nil // the Module never took this release over
	}
	h.items, err = t.deleter.candidates(ctx, h.revisions.Standing(), nil)
	if len(t.Module.Status.Inventory) == 0 {
		h.items = append(h.items, crdsOf(h.revisions.Latest())...)
	}
	return h, err
}

// uninstall deletes the default resource first, while its operator still runs. The revisions go last, since they list the rest.
func (t *task) uninstall(ctx context.Context) error {
	var h ownedObjects
	err := t.step(ctx, stepResource, func() (err error) {
		if h, err = t.readOwnedObjects(ctx); err != nil {
			return err
		}
		if err := t.failPending(ctx, h.revisions, "Replaced by an uninstall"); err != nil {
			return err
		}
		if err := t.hooks.stopUninstallHooks(ctx, h.revisions, t.hooks.ofEarlierUninstall); err != nil {
			return err
		}
		_, _ = t.learnSecrets(ctx) // an uninstall needs no input
		return t.deleter.removeResource(ctx, h.items)
	})
	if err != nil {
		return err
	}
	runHooks := func(event helmrelease.HookEvent) error {
		if standing := h.revisions.Standing(); t.spec.Helm != nil && standing.Installed() {
			return t.hooks.run(ctx, standing[0], event, nil)
		}
		return nil
	}
	if err := runHooks(helmrelease.HookPreDelete); err != nil {
		return err
	}
	if err := t.deleter.deleteAll(ctx, h.items); err != nil {
		return err
	}
	if err := runHooks(helmrelease.HookPostDelete); err != nil {
		return err
	}
	return t.retryUntilDeadline(ctx, func() error { return t.revisions.removeAll(ctx, h.revisions) })
}

func (d *deleter) removeResource(ctx context.Context, items []v1alpha1.InventoryItem) error {
	c, err := d.listCustomResources(ctx, items)
	if err != nil {
		return err
	}
	if len(c.users) > 0 {
		return objectError{d.describeUserObjects(c.users), deletionPending("it is a user's own; delete it")}
	}
	for _, resource := range d.defaultResources(c, items) {
		if err := d.deleteUnlessKept(ctx, resource); err != nil {
			return err
		}
	}
	return d.awaitLeaving(ctx, items)
}

// awaitLeaving returns a temporary error while the module's operator may still have something to finalize.
func (d *deleter) awaitLeaving(ctx context.Context, items []v1alpha1.InventoryItem) error {
	c, err := d.listCustomResources(ctx, items)
	if err != nil || len(c.leaving) == 0 {
		return err
	}
	d.watch(c.leaving[0].Ref)
	return stillDeleting(d.api.Describe(c.leaving[0].ObjectKey), c.leaving[0].meta.Finalizers)
}

// deleteAll deletes the custom resources first, and waits for what their operator has made, before it deletes the rest.
func (d *deleter) deleteAll(ctx context.Context, items []v1alpha1.InventoryItem) error {
	first := slices.DeleteFunc(slices.Clone(items), func(item v1alpha1.InventoryItem) bool { return !isCustomResource(item.ObjectKey) })
	if len(first) > 0 {
		if err := d.deleteInOrder(ctx, stepDelete, first); err != nil {
			return err
		}
		if err := d.retryUntilDeadline(ctx, func() error { return d.awaitLeaving(ctx, items) }); err != nil {
			return err
		}
	}
	rest := slices.DeleteFunc(slices.Clone(items), func(item v1alpha1.InventoryItem) bool { return isCustomResource(item.ObjectKey) })
	return d.deleteInOrder(ctx, stepDelete, rest)
}

// defaultResources lists the default resource, and any that an earlier spec named.
func (d *deleter) defaultResources(c customResources, items []v1alpha1.InventoryItem) (found []v1alpha1.InventoryItem) {
	for _, key := range []*v1alpha1.ObjectKey{d.Module.Status.Resource, ResourceKey(d.spec)} {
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

// observeDeletion finds the objects that a person has to delete, and whether a failed uninstall could now go on.
func (t *task) observeDeletion(ctx context.Context, seen *Observation) error {
	h, err := t.readOwnedObjects(ctx)
	if err != nil {
		return err
	}
	c, err := t.deleter.listCustomResources(ctx, h.items)
	if err != nil {
		return err
	}
	seen.Users = t.deleter.describeUserObjects(c.users)
	if !t.operation().Uninstall {
		return nil
	}
	seen.Unblocked = len(c.leaving) == 0
	if !seen.Unblocked {
		t.watch(c.leaving[0].Ref)
	}
	for _, item := range append(t.deleter.defaultResources(c, h.items), h.items...) {
		found, err := t.getAndWatch(ctx, item.ObjectKey)
		if err != nil {
			return err
		}
		seen.Unblocked = seen.Unblocked && (found.object == nil || found.object.GetDeletionTimestamp() == nil)
	}
	return nil
}
