package release

import (
	"context"
	"slices"

	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/release/history"
)

// rollout is the revision that an operation applies.
type rollout struct {
	revision history.Revision
	earlier  history.History
	// stored means that the revision exists, and fresh that it has not been deployed yet.
	stored, fresh bool
	objects       []manifests.Object
	// upgrade means that the release has been installed before.
	upgrade bool
	// checksChanged means that the revision's readiness checks are not those that it was stored with.
	checksChanged bool
}

func (r *rollout) takeLatest() {
	r.revision, r.earlier = r.earlier.Latest(), r.earlier[:len(r.earlier)-1]
	r.stored, r.fresh = true, r.revision.Info.Status != common.StatusDeployed
}

// readRevisions reads the history, and reports whether this operation stored the last revision before a restart.
func (t *task) readRevisions(ctx context.Context) (r *rollout, resumed bool, err error) {
	r = &rollout{fresh: true}
	err = t.retryUntilDeadline(ctx, func() (err error) {
		r.earlier, err = t.revisions.list(ctx)
		if err != nil {
			return err
		}
		resumed = t.revisions.storedByThisOperation(r.earlier.Latest())
		if resumed {
			return nil
		}
		if err := t.failPending(ctx, r.earlier, "Replaced by a later operation"); err != nil {
			return err
		}
		return t.revisions.acquire(ctx, r.earlier)
	})
	return r, resumed, err
}

func (t *task) parse(revision history.Revision) ([]manifests.Object, error) {
	objects, err := manifests.Parse("the rendered manifest", []byte(revision.Manifest))
	t.hideSecretsOf(objects)
	manifests.Sort(objects)
	return objects, err
}

// rollOut stores a revision, applies it between its hooks, and marks it as deployed once it is ready.
func (t *task) rollOut(ctx context.Context, r *rollout, before, after helmrelease.HookEvent) error {
	hooks := func(event helmrelease.HookEvent) func() error {
		return func() error {
			// A rollback's hook undoes a migration, so it must not run on restored data, which was never migrated.
			if !r.fresh || t.recovery() != nil && t.recovery().Data != nil {
				return nil
			}
			return t.hooks.run(ctx, r.revision, event, r.earlier)
		}
	}
	afterBadRevision := t.recovery() != nil || r.fresh && r.earlier.Latest() != nil && r.earlier.Latest().Info.Status == common.StatusFailed
	last := []func() error{func() error { return t.health.await(ctx, afterBadRevision) }, hooks(after)}
	if t.spec.Helm != nil && t.spec.Helm.Hooks == v1alpha1.HooksEarly {
		slices.Reverse(last)
	}
	for _, do := range []func() error{
		func() error { return t.storePending(ctx, r) },
		hooks(before),
		func() error { return t.applier.applyAll(ctx, r) },
		func() error { return t.deleter.prune(ctx, r) },
		func() error { return t.startWriters(ctx, r) },
		last[0], last[1],
	} {
		if err := do(); err != nil {
			return err
		}
	}
	return t.retryUntilDeadline(ctx, func() error { return t.revisions.markDeployed(ctx, r) })
}

// storePending checks every object before anything is changed, and stores the revision before any of it is applied.
func (t *task) storePending(ctx context.Context, r *rollout) error {
	if err := t.health.checkSelectors(r.objects); err != nil {
		return err
	}
	err := t.retryUntilDeadline(ctx, func() error { return t.applier.preflight(ctx, r.objects) })
	if err != nil {
		return err
	}
	if r.fresh && !r.revision.Info.Status.IsPending() {
		r.revision.SetStatus(common.StatusPendingInstall, "Initial install underway")
		if t.recovery() != nil {
			r.revision.SetStatus(common.StatusPendingRollback, "Rollback underway")
		} else if r.upgrade {
			r.revision.SetStatus(common.StatusPendingUpgrade, "Upgrade underway")
		}
		err = t.retryUntilDeadline(ctx, func() error { return t.revisions.save(ctx, r) })
	}
	if err == nil {
		t.updateReport(func(report *Report) { report.Revision = int32(r.revision.Version) })
	}
	return err
}

// failPending marks this Module's pending revisions as failed. Each stays pending until its hooks are stopped, so that a failure to
// stop them is retried.
func (t *task) failPending(ctx context.Context, revisions history.History, why string) error {
	for _, revision := range revisions {
		if t.revisions.wrote(revision) && revision.Info.Status.IsPending() {
			if err := t.hooks.stopHooks(ctx, revision, startedBy(revision.Labels[labelOperation])); err != nil {
				return err
			}
			revision.SetStatus(common.StatusFailed, why)
			if err := t.revisions.update(ctx, revision); err != nil {
				return err
			}
		}
	}
	return nil
}
