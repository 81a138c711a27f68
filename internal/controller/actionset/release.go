package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/rules"
)

// locksAfterFinish is what a gate should hold once the set has finished. A restore that failed
// half way keeps its target, lest a backup take the wreck for good data, until a retry succeeds.
func (f *facts) locksAfterFinish(g lock.Queue) []lock.Request {
	wrecked, mended := map[string]bool{}, map[string]bool{}
	for _, action := range f.actions() {
		for _, scope := range action.scopes() {
			wrecked[scope] = wrecked[scope] || action.HalfWritten()
		}
		for _, scope := range action.repairableScopes() {
			mended[scope] = mended[scope] || action.overwrites() && (action.State == v1alpha1.StateComplete || action.TargetWritten && !action.HalfWritten())
		}
	}
	released := f.deleting() || f.operation() == v1alpha1.OperationRelease
	var claims []lock.Request
	for _, claim := range g.Requests {
		switch own := claim.UID == string(f.set.UID); {
		case own && claim.Exclusive && wrecked[claim.Scope] && !released:
			claim.State, claim.ExactScope = lock.Abandoned, false
		case own, claim.State == lock.Abandoned && claim.Series == f.series() && mended[claim.Scope]:
			continue
		}
		claims = append(claims, claim)
	}
	return claims
}

func (f *facts) keptLocks() []string {
	var kept []string
	for _, g := range f.locks.queues {
		if slices.ContainsFunc(f.locksAfterFinish(g), func(claim lock.Request) bool { return claim.UID == string(f.set.UID) }) {
			kept = append(kept, g.Name())
		}
	}
	return kept
}

func (f *facts) locksNeedRelease() bool {
	return f.finished() && (len(f.keptLocks()) != len(f.status.Gates) ||
		slices.ContainsFunc(f.locks.queues, func(g lock.Queue) bool {
			return !slices.EqualFunc(g.Requests, f.locksAfterFinish(g), lock.Request.Equal)
		}))
}

func (c controller) releaseLocks(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.recordFindings(ctx, f); err != nil {
		return rules.Outcome{}, err
	}
	f.status.Gates = f.keptLocks()
	return rules.Outcome{Acted: true}, c.writeLocks(ctx, f, f.locksAfterFinish)
}
