package actionset

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// refusal says why a set can never be picked up, if that is so.
func (f *facts) refusal() error {
	switch {
	case !f.waiting():
		return nil
	case f.interruption() != nil:
		return fmt.Errorf("%w before it started", f.interruption())
	case f.limits.err != nil:
		return f.limits.err
	case f.dependencies.Forbidden != nil:
		return f.dependencies.Forbidden
	case f.pickupBudget().Expired(f.Now):
		return errs.New(errs.PickupTimeout, "it was not picked up within its pickupTimeout of %s (%s); raise that, or leave it out",
			f.Set.Spec.PickupTimeout, f.lastWait())
	case f.lacksDependency() && f.Now.Sub(f.QueuedAt()) >= dependencyGrace:
		return errs.New(errs.NotFound, "%s does not exist; create it, then run %s", f.dependencies.Missing,
			loop.Command(f.Cluster, f.Set.Namespace, "retry "+f.Set.Name))
	case f.locks.blocker != nil && f.locks.blocker.State == lock.Abandoned && !f.locks.blockerGone:
		held := f.locks.blocker
		return errs.New(errs.TargetHeld, "%s may be half written by the failed restore %s; finish that with %s, or accept what is there with %s",
			held.Scope, held.Name, loop.Command(f.Cluster, held.Namespace, "retry "+held.Name), loop.Command(f.Cluster, held.Namespace, "release "+held.Name))
	}
	for _, name := range slices.Sorted(maps.Keys(f.dependencies.Repositories)) {
		if id := loop.Access(f.dependencies.Repositories[name]); !f.unplanned() && id.SettledSince(f.QueuedAt()) && id.Err != nil {
			return id.Err
		}
	}
	return nil
}

func (f *facts) refused() bool { return f.refusal() != nil }

func (f *facts) lastWait() string {
	if condition := meta.FindStatusCondition(f.status.Conditions, v1alpha1.ConditionSucceeded); condition != nil {
		return condition.Message
	}
	return "never seen before"
}

func refuse(_ context.Context, f *facts) (rules.Outcome, error) {
	f.end(loop.Failure(f.refusal()))
	return rules.Acted()
}
