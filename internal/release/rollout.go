package release

import (
	"context"
	"errors"
	"fmt"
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
		t.requesting(t.releaseName())
		if r.earlier, err = t.store.List(ctx); err != nil {
			return err
		}
		resumed = t.storedByThisOperation(r.earlier.Latest())
		if resumed {
			return nil
		}
		if err := t.failPending(ctx, r.earlier, "Replaced by a later operation"); err != nil {
			return err
		}
		return t.acquireRelease(ctx, r.earlier)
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
			return t.runHooks(ctx, r.revision, event, r.earlier)
		}
	}
	t.afterBadRevision = t.recovery() != nil || r.fresh && r.earlier.Latest() != nil && r.earlier.Latest().Info.Status == common.StatusFailed
	last := []func() error{func() error { return t.awaitReadiness(ctx) }, hooks(after)}
	if t.spec.Helm != nil && t.spec.Helm.Hooks == v1alpha1.HooksEarly {
		slices.Reverse(last)
	}
	for _, do := range []func() error{
		func() error { return t.storePending(ctx, r) },
		hooks(before),
		func() error { return t.applyAll(ctx, r) },
		func() error { return t.prune(ctx, r) },
		func() error { return t.startWriters(ctx, r) },
		last[0], last[1],
		func() error { return t.retryUntilDeadline(ctx, func() error { return t.markDeployed(ctx, r) }) },
	} {
		if err := do(); err != nil {
			return err
		}
	}
	return nil
}

// storePending checks every object before anything is changed, and stores the revision before any of it is applied.
func (t *task) storePending(ctx context.Context, r *rollout) error {
	if err := t.checkSelectors(r); err != nil {
		return err
	}
	err := t.retryUntilDeadline(ctx, func() error { return t.preflight(ctx, r.objects) })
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
		err = t.retryUntilDeadline(ctx, func() error { return t.save(ctx, r) })
	}
	if err == nil {
		t.updateReport(func(report *Report) { report.Revision = int32(r.revision.Version) })
	}
	return err
}

func (t *task) save(ctx context.Context, r *rollout) error {
	t.requesting(t.releaseName())
	if r.stored {
		return t.store.Update(ctx, r.revision)
	}
	err := t.store.Create(ctx, r.revision)
	if errors.Is(err, history.ErrExists) { // the answer to an earlier try may have been lost
		if revisions, _ := t.store.List(ctx); t.storedByThisOperation(revisions.Latest()) {
			return nil
		}
	}
	return err
}

// markDeployed marks a revision as deployed, and only then the earlier one as superseded, so that one is always deployed. It also
// trims the history.
func (t *task) markDeployed(ctx context.Context, r *rollout) error {
	t.requesting(t.releaseName())
	if r.fresh {
		description := "Install complete"
		if r.upgrade {
			description = "Upgrade complete"
		}
		r.revision.SetStatus(common.StatusDeployed, description)
		if recovery := t.recovery(); recovery != nil {
			r.revision.Info.Description = fmt.Sprintf("Rollback to %d", recovery.To)
			if recovery.Data != nil {
				r.revision.Info.Description += ", with the backup " + recovery.Data.ID
			}
		}
	}
	if r.fresh || r.checksChanged {
		if err := t.store.Update(ctx, r.revision); err != nil {
			return err
		}
	}
	for i, earlier := range r.earlier {
		var err error
		if i <= len(r.earlier)-keptRevisions {
			err = t.store.Delete(ctx, earlier)
		} else if earlier.Info.Status == common.StatusDeployed {
			superseded, info := *earlier, *earlier.Info
			superseded.Info = &info
			info.Status = common.StatusSuperseded
			err = t.store.Update(ctx, &superseded)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
