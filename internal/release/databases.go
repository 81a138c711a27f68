package release

import (
	"cmp"
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/release/history"
)

// steadyAfter is how long a database has to run before it counts as up without being ready. It may not be ready until its data is
// back.
const steadyAfter = time.Minute

// revert returns the databases to the backup's revision, so that each dump is loaded by the version that made it.
func (t *task) revert(ctx context.Context) error {
	var to history.Revision
	err := t.step(ctx, string(v1alpha1.StageRevert), func() error {
		revisions, err := t.revisions.list(ctx)
		if err == nil {
			to, err = t.rollbackTarget(revisions)
		}
		return err
	})
	if err != nil {
		return err
	}
	return t.revertDatabases(ctx, to, false)
}

// revertDatabases applies a revision's databases and their configuration, and waits until they are up. With onlyIfDown it leaves them
// alone if they are ready, so that the failed state is dumped by the version that wrote it.
func (t *task) revertDatabases(ctx context.Context, to history.Revision, onlyIfDown bool) error {
	objects, err := t.parse(to)
	if err != nil {
		return err
	}
	var databases []v1alpha1.InventoryItem
	objects = slices.DeleteFunc(objects, func(object manifests.Object) bool {
		if key := resources.KeyOf(object); isDatabase(t.Module, key) {
			databases = append(databases, v1alpha1.InventoryItem{ObjectKey: key, Policy: manifests.PolicyOf(object)})
			return false
		}
		return !slices.Contains([]string{kindSecret, kindConfigMap, "ServiceAccount"}, manifests.BuiltinKind(object))
	})
	if len(databases) == 0 {
		return nil
	}
	t.health.checks = nil // a readiness check may depend on the data
	_, _ = t.learnSecrets(ctx)
	applied := false
	return t.retryUntilDeadline(ctx, func() error {
		if result := t.health.check(ctx, databases); onlyIfDown && !applied && (result.readFailed || result.blocker == nil) {
			return result.blocker
		}
		for i := 0; !applied && i < len(objects); i++ {
			if _, err := t.applier.applyOne(ctx, objects[i], false); err != nil {
				return objectError{t.api.Describe(resources.KeyOf(objects[i])), err}
			}
		}
		applied = true
		result := t.health.check(ctx, databases)
		if result.blocker == nil || !result.readFailed && t.health.steady(ctx, databases) {
			return nil
		}
		return cmp.Or(t.health.replaceStuckPods(ctx, databases), result.blocker)
	})
}

// stopWriters stops everything that may change the data. It returns once no pod of a writer or a hook is left, and the databases run.
func (t *task) stopWriters(ctx context.Context) error {
	control := writerControl{t.deleter, t.api, t.Module}
	var to history.Revision
	var writers []writer
	err := t.step(ctx, string(v1alpha1.StageStop), func() error {
		revisions, err := t.revisions.list(ctx)
		if err == nil {
			to, err = t.rollbackTarget(revisions)
		}
		if err != nil {
			return err
		}
		own, err := t.deleter.candidates(ctx, revisions.Standing(), nil)
		if err != nil {
			return err
		}
		writers = writersOf(t.Module, own, revisions)
		return control.checkAll(ctx, writers) // before any is stopped
	})
	if err != nil {
		return err
	}
	if err := t.retryUntilDeadline(ctx, func() error { return control.stopAll(ctx, writers) }); err != nil {
		return err
	}
	return t.revertDatabases(ctx, to, true)
}

// startWriters starts the workloads that a recovery has stopped. It runs after the apply, so that no pod of the failed revision sees
// the restored data.
func (t *task) startWriters(ctx context.Context, r *rollout) error {
	if !t.operation().Stopped {
		return nil
	}
	defer t.release.ClearCache()
	return t.step(ctx, stepStart, func() error { return writerControl{t.deleter, t.api, t.Module}.startAll(ctx, r.objects) })
}
