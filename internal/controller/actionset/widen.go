package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/loop"
)

// unheld lists the claims that a restore is to write and that its gate does not hold: those that only the backup could name.
func (a action) unheld() []string {
	var claims []string
	if state := a.VolumeRestore; state != nil && state.Stage == v1alpha1.StageStopping && state.Disturbance == nil {
		for _, volume := range state.Volumes {
			if !slices.Contains(a.scopes(), a.scopeOf(volume.Claim)) {
				claims = append(claims, volume.Claim)
			}
		}
	}
	return claims
}

func (s step) narrow() bool { return len(s.action.unheld()) > 0 }

// widen does not wait, since a set that holds one gate and waits for another could close a circle.
func (c controller) widen(ctx context.Context, s step) error {
	a, f, held := s.action, s.action.facts, s.action.Claims
	a.Claims = slices.Concat(held, a.unheld())
	wanted := f.claims(lock.Held)
	for _, g := range f.gates.all {
		through := slices.DeleteFunc(slices.Clone(g.Requests), func(other lock.Request) bool { return other.State == lock.Waiting })
		for _, claim := range wanted[g.Name()] {
			if other, blocked := lock.Blocker(claim, through); blocked {
				a.Claims = held
				a.VolumeRestore.Disturbance = loop.Failure(errs.New(errs.TargetHeld,
					"the ActionSet %s holds %s; wait for it or, if it has failed, run `belay retry` or `belay release` for it", other.Name, other.Scope))
				return nil
			}
		}
	}
	return c.claim(ctx, f, lock.Held)
}
