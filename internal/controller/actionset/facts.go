package actionset

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/worker"
)

type facts struct {
	plan.Run
	// status is that of the set. Rules record what they do in it.
	status *v1alpha1.ActionSetStatus
	limits limits

	// dependencies are gathered only before pickup.
	dependencies plan.Dependencies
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
	f := &facts{Run: plan.Run{Set: set, Now: c.Now(), Cluster: c.InCluster()}, status: &set.Status, limits: limitsOf(&set.Spec)}
	f.API = c.As(f.owner().ServiceAccount())
	if err := c.gatherLocks(ctx, f); err != nil {
		return nil, err
	}
	if f.deleting() && set.HoldsTarget() {
		var err error
		if f.NamespaceEnding, err = f.FindNamespaceEnding(ctx); err != nil {
			return nil, err
		}
	}
	switch {
	case f.finished(), f.imported():
		return f, nil
	case f.waiting():
		var err error
		f.dependencies, err = f.GatherDependencies(ctx, c.Client)
		return f, err
	}
	if f.hasSubJobs() {
		var err error
		if f.lease, err = c.ReadLease(ctx); err != nil {
			return nil, err
		}
	}
	ctx = workload.SharingSurveys(ctx)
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

// activeActions returns the actions that may take a step now.
func (f *facts) activeActions() []action {
	due, verifying := f.unverified()
	if !verifying {
		due = f.currentStage()
	}
	var active []action
	rationed := 0
	// An action that has begun keeps its turn, since its worker has to be followed.
	slices.SortStableFunc(due, func(a, b action) int { return cmp.Compare(a.idleRank(), b.idleRank()) })
	for _, action := range due {
		if action.State.Finished() || action.Rationed() && rationed >= action.Ration() {
			continue
		}
		active = append(active, action)
		if action.Rationed() {
			rationed++
		}
	}
	slices.SortFunc(active, func(a, b action) int { return a.Index - b.Index })
	return active
}

// idleRank is 0 for an action that has a running step, and 1 for any other.
func (a action) idleRank() int {
	if slices.ContainsFunc(a.Steps(), func(s v1alpha1.Step) bool { return s.State == v1alpha1.StateRunning }) {
		return 0
	}
	return 1
}

// currentStage returns the actions of the first stage that has not succeeded.
func (f *facts) currentStage() []action {
	open := slices.DeleteFunc(f.actions(), func(a action) bool { return a.State == v1alpha1.StateComplete })
	first := math.MaxInt
	for _, a := range open {
		first = min(first, f.Set.StageOf(a.Index))
	}
	return slices.DeleteFunc(open, func(a action) bool { return f.Set.StageOf(a.Index) != first })
}

// unverified returns the actions of an ordered set of restores whose backups have yet to be verified, and whether there are any.
// Such a set reads all its backups before it overwrites anything. After a failure, it begins to read no other.
func (f *facts) unverified() (due []action, found bool) {
	actions := f.actions()
	if !f.Set.Ordered() || slices.ContainsFunc(actions, func(a action) bool { return !a.Spec.Restores() }) {
		return nil, false
	}
	due = slices.DeleteFunc(actions, func(a action) bool { return a.Verify == nil || a.Verify.State == v1alpha1.StateComplete })
	switch {
	case len(due) == 0:
		return nil, false
	case f.Set.Spec.Execution == v1alpha1.ExecutionSequential:
		return due[:1], true
	case f.status.Error != nil:
		return slices.DeleteFunc(due, func(a action) bool { return a.Verify.State == v1alpha1.StatePending && a.Error == nil }), true
	}
	return due, true
}

func (f *facts) actions() (actions []action) {
	for _, each := range f.Actions() {
		actions = append(actions, action{each, f})
	}
	return actions
}

func (f *facts) owner() worker.Owner {
	return worker.OwnerOf("ActionSet", f.Set, f.Set.Spec.ServiceAccountName)
}

func (f *facts) operation() string { return f.Set.Annotations[v1alpha1.AnnotationOperation] }

func (f *facts) deleting() bool { return !f.Set.DeletionTimestamp.IsZero() }

func (f *facts) finished() bool { return f.status.State.Finished() }

func (f *facts) removable() bool { return f.finished() && f.deleting() && loop.HasFinalizer(f.Set) }

func (f *facts) lacksFinalizer() bool { return !f.deleting() && !loop.HasFinalizer(f.Set) }

func (f *facts) waiting() bool { return f.status.StartTime == nil }

func (f *facts) unplanned() bool { return f.waiting() && len(f.status.Actions) == 0 }

func (f *facts) actionOutOfSteps() bool { return len(f.concluding) > 0 }

func (f *facts) noStepsLeft() bool { return len(f.steps) == 0 }

func (f *facts) budget() budget.Budget {
	return budget.Budget{Deadline: metatime.Time(f.status.Deadline)}
}

func (f *facts) pickupBudget() budget.Budget {
	if f.limits.pickup == 0 {
		return budget.Budget{}
	}
	return budget.Start(f.QueuedAt(), f.limits.pickup)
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

// imported reports whether the set is the record of a run under another operator. Such a set must never reach a rule that starts work.
func (f *facts) imported() bool { return f.Set.Spec.History != nil }
