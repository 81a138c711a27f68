package restore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// obstaclePoll is how often a Restore tries again what a missing right or a quota has refused.
const obstaclePoll = 3 * time.Second

// dispatch decides whether a Restore runs once or fills the PVCs that name it, and advances it accordingly.
func (c controller) dispatch(ctx context.Context, object *v1alpha1.Restore) (rules.Outcome, error) {
	f := &facts{now: c.Now(), restore: object, status: &object.Status}
	if !c.InCluster() || !f.mayFill() {
		return c.advance(ctx, object)
	}
	c.watches.ensure(c.Env, object, f.account())
	ctx = workload.SharingSurveys(ctx) // The plan of a single run sees the same PVCs as this decision.
	inventory, err := workload.Survey(ctx, c.As(f.account()), object.Namespace)
	if err != nil && !errs.IsPermanent(err) {
		return rules.Outcome{}, err
	}
	if f.status.OnCreation || object.Spec.When == v1alpha1.RestoreOnCreation || err == nil && isNamed(object.Name, inventory) {
		return c.advanceFills(ctx, f, inventory, err)
	}
	return c.advance(ctx, object)
}

// mayFill holds unless the Restore is meant to run once, or such a run has yet to be finished or released.
func (f *facts) mayFill() bool {
	switch {
	case f.deleting():
		return len(f.status.Volumes) > 0
	case f.status.OnCreation:
		return true
	}
	started := f.status.ActionSet != "" && !f.status.Attempt.Ended
	held := slices.ContainsFunc(f.status.Conditions, isHold)
	return f.restore.Spec.When != v1alpha1.RestoreNow && !started && !held
}

// isNamed reports whether a PVC or the template for one names a Restore.
func isNamed(name string, inventory *workload.Inventory) bool {
	names := func(pvc corev1.PersistentVolumeClaim) bool { return v1alpha1.RestoreNamedBy(&pvc.Spec) == name }
	return slices.ContainsFunc(inventory.PVCs, names) || slices.ContainsFunc(inventory.Workloads, func(w *workload.Workload) bool {
		set, isSet := w.Object.(*appsv1.StatefulSet)
		return isSet && slices.ContainsFunc(set.Spec.VolumeClaimTemplates, names)
	})
}

// awaitsPVC reports whether a single run should wait, because a PVC that it would create may be about to arrive and name the Restore.
func (p *planner) awaitsPVC(inventory *workload.Inventory) bool {
	spec, attempt := &p.facts.restore.Spec, p.facts.status.Attempt
	if spec.When != "" || spec.To != "" || spec.DryRun || p.plan.Objects() != nil || inventory == nil || p.facts.status.ActionSet != "" {
		return false
	}
	missing := slices.ContainsFunc(p.plan.PVCs, func(name string) bool { return inventory.PVC(name) == nil })
	return missing && p.facts.now.Sub(attempt.StartTime.Time) < arrivalGrace
}

// advanceFills runs one rule for each PVC, and stores status. unseen is why the namespace cannot be read, if it cannot.
func (c controller) advanceFills(ctx context.Context, f *facts, inventory *workload.Inventory, unseen error) (rules.Outcome, error) {
	if !f.deleting() && !loop.HasFinalizer(f.restore) {
		return c.AddFinalizer(ctx, f.restore)
	}
	before := f.status.DeepCopy()
	outcome := rules.Outcome{Acted: true}
	var err error
	switch {
	case !f.status.OnCreation:
		*f.status = v1alpha1.RestoreStatus{CommonStatus: f.status.CommonStatus, OnCreation: true}
	case f.deleting():
		outcome, err = c.advanceEach(ctx, f, cmp.Or(inventory, &workload.Inventory{}))
	case unseen != nil:
		outcome = rules.Outcome{Until: f.now.Add(obstaclePoll)}
	case !recordNewPVCs(f, inventory):
		outcome, err = c.advanceEach(ctx, f, inventory)
	}
	deriveFills(f, unseen)
	if err := loop.WriteStatus(ctx, c.Client, f.restore, before, f.status); err != nil {
		return outcome, err
	}
	c.recordFillEvents(f.restore, before)
	return outcome, err
}

// recordNewPVCs adds the PVCs that name the Restore to its status, and reports whether there were any.
func recordNewPVCs(f *facts, inventory *workload.Inventory) (added bool) {
	for _, pvc := range inventory.PVCs {
		known := slices.ContainsFunc(f.status.Volumes, func(fill v1alpha1.Fill) bool { return fill.UID == pvc.UID })
		if !known && pvc.DeletionTimestamp == nil && v1alpha1.RestoreNamedBy(&pvc.Spec) == f.restore.Name {
			f.status.Volumes = append(f.status.Volumes, v1alpha1.Fill{Claim: pvc.Name, UID: pvc.UID, State: v1alpha1.StatePending})
			added = true
		}
	}
	slices.SortStableFunc(f.status.Volumes, func(a, b v1alpha1.Fill) int { return strings.Compare(a.Claim, b.Claim) })
	return added
}

// advanceEach runs one rule for each PVC. An error for one of them does not hold the others up.
func (c controller) advanceEach(ctx context.Context, f *facts, inventory *workload.Inventory) (all rules.Outcome, failed error) {
	var kept []v1alpha1.Fill
	for _, fill := range f.status.Volumes {
		var outcome rules.Outcome
		one, err := c.gatherFill(ctx, f, &fill, inventory)
		if err == nil {
			outcome, err = c.fillRules().Choose(one).Run(ctx, one)
		}
		failed = errors.Join(failed, err)
		if outcome.Reason != "" {
			fill.Reason, fill.Message = outcome.Reason, outcome.Message
		}
		if outcome.Acted {
			all.Acted, f.status.LastRule = true, outcome.Rule
		}
		all.Until = rules.Sooner(all.Until, outcome.Until)
		if !one.forgotten {
			kept = append(kept, fill)
		}
	}
	f.status.Volumes = kept
	return all, failed
}
