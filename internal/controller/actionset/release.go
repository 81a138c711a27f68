package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/protect/maintain"
	"belay.dev/belay/internal/reconcile/rules"
)

// locksAfterFinish returns the requests that a queue should have once the set has finished. A restore that failed half way
// keeps the lock on its target until a retry succeeds, so that no backup takes half-restored data for good data.
func (f *facts) locksAfterFinish(queue lock.Queue) []lock.Request {
	halfRestored, fullyRestored := map[string]bool{}, map[string]bool{}
	for _, action := range f.actions() {
		for _, scope := range action.scopes() {
			halfRestored[scope] = halfRestored[scope] || action.HalfWritten()
		}
		for _, scope := range action.repairableScopes() {
			fullyRestored[scope] = fullyRestored[scope] ||
				action.overwrites() && (action.State == v1alpha1.StateComplete || action.TargetWritten && !action.HalfWritten())
		}
	}
	released := f.deleting() || f.operation() == v1alpha1.OperationRelease
	var requests []lock.Request
	for _, request := range queue.Requests {
		switch own := request.UID == string(f.set.UID); {
		case own && request.Exclusive && halfRestored[request.Scope] && !released:
			request.State, request.ExactScope = lock.Abandoned, false
		case own, request.State == lock.Abandoned && request.Series == f.series() && fullyRestored[request.Scope]:
			continue
		}
		requests = append(requests, request)
	}
	return requests
}

func (f *facts) keptLocks() []string {
	var kept []string
	for _, queue := range f.locks.queues {
		if slices.ContainsFunc(f.locksAfterFinish(queue), func(request lock.Request) bool { return request.UID == string(f.set.UID) }) {
			kept = append(kept, queue.Name())
		}
	}
	return kept
}

func (f *facts) locksNeedRelease() bool {
	return f.finished() && (len(f.keptLocks()) != len(f.status.Gates) ||
		slices.ContainsFunc(f.locks.queues, func(queue lock.Queue) bool {
			return !slices.EqualFunc(queue.Requests, f.locksAfterFinish(queue), lock.Request.Equal)
		}))
}

func (c controller) releaseLocks(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := maintain.RecordFindings(ctx, c.Env.Env, f.set); err != nil {
		return rules.Outcome{}, err
	}
	f.status.Gates = f.keptLocks()
	return rules.Outcome{Acted: true}, c.writeLocks(ctx, f, f.locksAfterFinish)
}
