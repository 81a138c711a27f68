package actionset

import (
	"context"
	"fmt"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// A steered phase may hand itself to workers in turn. Which repository one of those uses shows only
// when its arguments are rendered, so it passes the gate then, and leaves it when its worker has ended.

// queued means that a turn has been named, and does not yet have what it needs.
func (s step) queued() bool {
	return s.inFlight() && s.CurrentTurn() != nil && s.CurrentTurn().StartTime == nil
}

// workedOff means that its workers have done all of the phase. Like any worker's success, that counts however late it is seen.
func (s step) workedOff() bool { return s.arrived() && s.Stages != nil && s.Stages.Turns > 0 }

// initBudget is that of a turn which creates a repository, and ends before its lease does.
func (s step) initBudget() (_ budget.Budget, applies bool) {
	turn := s.CurrentTurn()
	if turn == nil || !turn.Creates || turn.StartTime == nil {
		return budget.Budget{}, false
	}
	return budget.Start(turn.StartTime.Time, loop.InitTimeout), true
}

// leaseStale holds when the operator was away between taking the lease and starting the worker.
func (s step) leaseStale() bool {
	own, applies := s.initBudget()
	return applies && s.unlaunched() && own.Expired(s.now().Add(loop.InitTimeout/2))
}

func requeue(_ context.Context, s step) error {
	s.CurrentTurn().StartTime = nil
	return nil
}

func (a action) turn() *v1alpha1.Turn {
	for _, each := range a.Steps() {
		if turn := each.CurrentTurn(); turn != nil {
			return turn
		}
	}
	return nil
}

func (a action) leaseHolder() string { return fmt.Sprintf("%s/%d", a.facts.set.UID, a.index) }

func needsOfTurn(turn *v1alpha1.Turn) []need {
	if turn == nil {
		return nil
	}
	needs := make([]need, len(turn.Repositories))
	for i, id := range turn.Repositories {
		needs[i] = need{lock.ForRepository(id), lock.Use{Exclusive: turn.Exclusive}}
	}
	return needs
}

// nameTurnGates records the intent, as nameGates does before pickup.
func (s step) nameTurnGates() {
	status := s.action.facts.status
	for _, needed := range needsOfTurn(s.CurrentTurn()) {
		status.Gates = append(status.Gates, needed.gate)
	}
	slices.Sort(status.Gates)
	status.Gates = slices.Compact(status.Gates)
}

// obstacle says what a queued turn waits for, or nothing.
func (s step) obstacle() string {
	f, turn := s.action.facts, s.CurrentTurn()
	if turn.Creates && f.lease.TakenFrom(s.action.leaseHolder(), f.now) {
		return "waiting while another repository is created"
	}
	for _, needed := range needsOfTurn(turn) {
		for _, g := range f.gates.all {
			if blocker, blocked := lock.Blocker(lock.Request{Holder: f.holder(), Use: needed.Use}, g.Requests); blocked && g.Name() == needed.gate {
				return fmt.Sprintf("waiting for the ActionSet %s/%s to be done with the repository", blocker.Namespace, blocker.Name)
			}
		}
		// A gate does not tell the actions of one set apart.
		for _, sibling := range f.actions() {
			other := sibling.turn()
			if other != nil && other.StartTime != nil && slices.ContainsFunc(needsOfTurn(other), func(n need) bool { return n.gate == needed.gate && n.Excludes(needed.Use) }) {
				return "waiting for another of its actions to be done with the repository"
			}
		}
	}
	return ""
}

func (s step) admitted() bool { return s.queued() && s.obstacle() == "" }

// admit claims first: should status then not be written, the next pass puts the claim back in line.
func (c controller) admit(ctx context.Context, s step) error {
	f, turn := s.action.facts, s.CurrentTurn()
	if turn.Creates {
		if err := c.TakeLease(ctx, f.lease, s.action.leaseHolder(), f.now); err != nil {
			return err
		}
	}
	turn.StartTime = metatime.Micro(f.now)
	return c.claim(ctx, f, lock.Held)
}

// takesTurns reports whether the set is at work, and has had a turn.
func (f *facts) takesTurns() bool {
	return !f.waiting() && !f.finished() && slices.ContainsFunc(f.actions(), func(a action) bool {
		return slices.ContainsFunc(a.Steps(), func(each v1alpha1.Step) bool { return each.Stages != nil && each.Stages.Turns > 0 })
	})
}

// claimsOutdated holds when a turn has got in line, or has ended.
func (f *facts) claimsOutdated() bool {
	wanted := f.claims(lock.Held)
	return f.takesTurns() && slices.ContainsFunc(f.gates.all, func(g lock.Queue) bool {
		return !slices.EqualFunc(g.Of(string(f.set.UID)), wanted[g.Name()], lock.Request.Equal)
	})
}

func (c controller) updateClaims(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.claim(ctx, f, lock.Held)
}

func (f *facts) leaseSpent() bool {
	return f.takesTurns() && slices.ContainsFunc(f.actions(), func(a action) bool {
		return f.lease.Holder() == a.leaseHolder() && (a.turn() == nil || !a.turn().Creates)
	})
}

func (c controller) releaseLease(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.ReleaseLease(ctx, f.lease, f.lease.Holder())
}
