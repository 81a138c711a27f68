package actionset

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/worker"
)

type facts struct {
	now time.Time
	// set is the object. Rules record what they do in its status.
	set    *v1alpha1.ActionSet
	status *v1alpha1.ActionSetStatus
	limits limits
	// api acts for the set: in a cluster, as its ServiceAccount.
	api     client.Client
	cluster bool

	// dependencies are gathered only before pickup.
	dependencies dependencies
	locks        locks
	// lease is read only for a set that has sub-jobs.
	lease loop.Lease

	// steps holds the current step of each action that is under way, and concluding lists those that have none left.
	steps      []step
	concluding []action
}

type limits struct {
	timeout, cleanup, pickup time.Duration
	err                      error
}

func limitsOf(spec *v1alpha1.ActionSetSpec) limits {
	var l limits
	parse := func(text v1alpha1.Duration, fallback time.Duration) time.Duration {
		parsed, err := budget.ParseOr(string(text), fallback)
		if err != nil {
			l.err = errs.New(errs.Invalid, "%v", err)
		}
		return parsed
	}
	l.timeout = parse(spec.Timeout, budget.DefaultActionSet)
	l.cleanup = parse(spec.CleanupTimeout, budget.DefaultCleanup)
	l.pickup = parse(spec.PickupTimeout, 0)
	return l
}

func (c controller) gather(ctx context.Context, set *v1alpha1.ActionSet) (*facts, error) {
	f := &facts{now: c.Now(), set: set, status: &set.Status, limits: limitsOf(&set.Spec), cluster: c.InCluster()}
	f.api = c.As(f.owner().ServiceAccount())
	if err := c.gatherLocks(ctx, f); err != nil {
		return nil, err
	}
	switch {
	case f.finished(), f.imported():
		return f, nil
	case f.waiting():
		return f, c.gatherDependencies(ctx, f)
	}
	if f.hasSubJobs() {
		var err error
		if f.lease, err = c.ReadLease(ctx); err != nil {
			return nil, err
		}
	}
	for _, action := range f.activeActions() {
		current, found := action.currentStep()
		if !found {
			f.concluding = append(f.concluding, action)
			continue
		}
		if err := c.observeStep(ctx, &current); err != nil {
			return nil, err
		}
		f.steps = append(f.steps, current)
	}
	return f, nil
}

func (f *facts) activeActions() []action {
	if first, found := f.unverified(); found {
		return slices.DeleteFunc([]action{first}, func(a action) bool { return a.State.Finished() })
	}
	var active []action
	members := 0
	for _, action := range f.actions() {
		if rationed := action.Member != nil || action.call.Drill; !action.State.Finished() && (!rationed || members < maxParallelMembers) {
			active = append(active, action)
			if rationed {
				members++
			}
		}
		if f.set.Spec.Execution == v1alpha1.ExecutionSequential && action.State != v1alpha1.StateComplete {
			break
		}
	}
	return active
}

// unverified returns the first action of a sequence of restores whose backup has not been verified.
// Such a sequence reads all its backups before it overwrites anything.
func (f *facts) unverified() (action, bool) {
	actions := f.actions()
	if f.set.Spec.Execution != v1alpha1.ExecutionSequential || slices.ContainsFunc(actions, func(a action) bool { return !a.call.Restores() }) {
		return action{}, false
	}
	if i := slices.IndexFunc(actions, func(a action) bool { return a.Verify != nil && a.Verify.State != v1alpha1.StateComplete }); i >= 0 {
		return actions[i], true
	}
	return action{}, false
}

func (f *facts) actions() []action {
	actions := make([]action, len(f.status.Actions))
	for i := range actions {
		actions[i] = action{ActionStatus: &f.status.Actions[i], call: f.set.Call(i), index: i, facts: f}
	}
	return actions
}

func (f *facts) owner() worker.Owner {
	return worker.OwnerOf("ActionSet", f.set, f.set.Spec.ServiceAccountName)
}

func (f *facts) operation() string { return f.set.Annotations[v1alpha1.AnnotationOperation] }

func (f *facts) deleting() bool { return !f.set.DeletionTimestamp.IsZero() }

func (f *facts) finished() bool { return f.status.State.Finished() }

func (f *facts) removable() bool { return f.finished() && f.deleting() && loop.HasFinalizer(f.set) }

func (f *facts) lacksFinalizer() bool { return !f.deleting() && !loop.HasFinalizer(f.set) }

func (f *facts) waiting() bool { return f.status.StartTime == nil }

func (f *facts) unplanned() bool { return f.waiting() && len(f.status.Actions) == 0 }

func (f *facts) actionOutOfSteps() bool { return len(f.concluding) > 0 }

func (f *facts) noStepsLeft() bool { return len(f.steps) == 0 }

func (f *facts) budget() budget.Budget {
	return budget.Budget{Deadline: metatime.Time(f.status.Deadline)}
}

func (f *facts) queuedAt() time.Time {
	if f.status.QueuedTime == nil {
		return f.now
	}
	return f.status.QueuedTime.Time
}

func (f *facts) pickupBudget() budget.Budget {
	if f.limits.pickup == 0 {
		return budget.Budget{}
	}
	return budget.Start(f.queuedAt(), f.limits.pickup)
}

// interruption says why the work has to stop early, if it does.
func (f *facts) interruption() error {
	switch {
	case f.deleting():
		return errs.New(errs.Interrupted, "interrupted, as the ActionSet was deleted")
	case f.operation() == v1alpha1.OperationInterrupt:
		return errs.New(errs.Interrupted, "interrupted on request")
	case f.locks.preemptor != nil:
		return errs.New(errs.Interrupted, "interrupted to let the restore %s go first; run it again afterwards", f.locks.preemptor.Name)
	}
	return nil
}
