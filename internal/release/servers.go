package release

import (
	"cmp"
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// steadyAfter is when a server counts as up though it is not ready, which it may not be until its data is back.
const steadyAfter = time.Minute

// revert has the data loaded through the server of the revision that it is from.
func (t *task) revert(ctx context.Context) error {
	var to history.Revision
	err := t.step(ctx, string(v1alpha1.StageRevert), func() error {
		t.asking(t.releaseName())
		revisions, err := t.store.List(ctx)
		if err == nil {
			to, err = t.wayBack(revisions)
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.revertServers(ctx, to, false)
}

// revertServers applies a revision's servers with what configures them, and waits until they are up.
// With onlyIfDown it leaves alone those that are ready, so that the failed state is saved by the server that made it.
func (t *task) revertServers(ctx context.Context, to history.Revision, onlyIfDown bool) error {
	objects, err := t.parse(to)
	if err != nil {
		return err
	}
	var servers []v1alpha1.InventoryItem
	objects = slices.DeleteFunc(objects, func(object manifests.Object) bool {
		if key := resources.KeyOf(object); t.isServer(key) {
			servers = append(servers, v1alpha1.InventoryItem{ObjectKey: key, Policy: manifests.PolicyOf(object)})
			return false
		}
		return !slices.Contains([]string{kindSecret, kindConfigMap, "ServiceAccount"}, manifests.BuiltinKind(object))
	})
	if len(servers) == 0 {
		return nil
	}
	t.checks = nil // they may ask for the data
	_, _ = t.learnSecrets(ctx)
	applied := false
	return t.persist(ctx, func() error {
		if result := t.survey(ctx, servers); onlyIfDown && !applied && (result.blind || result.blocker == nil) {
			return result.blocker
		}
		for i := 0; !applied && i < len(objects); i++ {
			if _, err := t.applyOne(ctx, objects[i], false); err != nil {
				return obstacle{t.api.Describe(resources.KeyOf(objects[i])), err}
			}
		}
		applied = true
		result := t.survey(ctx, servers)
		if result.blocker == nil || !result.blind && t.steady(ctx, servers) {
			return nil
		}
		return cmp.Or(t.replaceStuckPods(ctx, servers), result.blocker)
	})
}

func (t *task) steady(ctx context.Context, servers []v1alpha1.InventoryItem) bool {
	return !slices.ContainsFunc(servers, func(item v1alpha1.InventoryItem) bool {
		found, err := t.find(ctx, item.ObjectKey)
		return err != nil || found.object == nil || !health.Judge(found.object).Ready && !health.Steady(ctx, t.api.Core, found.object, time.Now().Add(-steadyAfter))
	})
}
