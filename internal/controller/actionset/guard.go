package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/loop"
)

// watched reports whether the action's Guard has to check it again and again during this step.
func (s step) watched() bool { return s.Role == v1alpha1.RolePhase && s.action.GuardState().Watching }

func (s step) disturbed() bool { return s.disturbance != nil }

// recordDisturbance stores the Guard's objection in status, since its cause may be gone by the next reconcile.
func recordDisturbance(_ context.Context, s step) error {
	s.action.Guard().Abort(s.action.ActionStatus, loop.Failure(s.disturbance))
	return nil
}

func (s step) needsMoreLocks() bool { return len(s.action.Unlocked()) > 0 }

// lockMore takes the locks that the Guard asks for, or aborts the action. It does not wait, since a set that holds one lock
// and waits for another could deadlock.
func (c controller) lockMore(ctx context.Context, s step) error {
	a, f, held := s.action, s.action.facts, s.action.Claims
	a.Claims = slices.Concat(held, a.Unlocked())
	wanted := f.lockRequests(lock.Held)
	for _, queue := range f.locks.queues {
		granted := slices.DeleteFunc(slices.Clone(queue.Requests), func(other lock.Request) bool { return other.State == lock.Waiting })
		for _, request := range wanted[queue.Name()] {
			if other, blocked := lock.Blocker(request, granted); blocked {
				a.Claims = held
				a.Guard().Abort(a.ActionStatus, loop.Failure(errs.New(errs.TargetHeld,
					"the ActionSet %s holds %s; wait for it or, if it has failed, run `belay retry` or `belay release` for it", other.Name, other.Scope)))
				return nil
			}
		}
	}
	return c.requestLocks(ctx, f, lock.Held)
}
