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

// subJobQueued means that a turn has been named, and does not yet have what it needs.
func (s step) subJobQueued() bool {
	return s.inFlight() && s.CurrentTurn() != nil && s.CurrentTurn().StartTime == nil
}

// subJobsDone means that its workers have done all of the phase. Like any worker's success, that counts however late it is seen.
func (s step) subJobsDone() bool { return s.driverDone() && s.Stages != nil && s.Stages.Turns > 0 }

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

func requeueSubJob(_ context.Context, s step) error {
	s.CurrentTurn().StartTime = nil
	return nil
}

func (a action) subJob() *v1alpha1.Turn {
	for _, each := range a.Steps() {
		if turn := each.CurrentTurn(); turn != nil {
			return turn
		}
	}
	return nil
}

func (a action) leaseHolder() string { return fmt.Sprintf("%s/%d", a.facts.set.UID, a.index) }

func subJobLockUses(turn *v1alpha1.Turn) []lockUse {
	if turn == nil {
		return nil
	}
	needs := make([]lockUse, len(turn.Repositories))
	for i, id := range turn.Repositories {
		needs[i] = lockUse{lock.ForRepository(id), lock.Use{Exclusive: turn.Exclusive}}
	}
	return needs
}

// listSubJobLocks records the intent, as nameGates does before pickup.
func (s step) listSubJobLocks() {
	status := s.action.facts.status
	for _, needed := range subJobLockUses(s.CurrentTurn()) {
		status.Gates = append(status.Gates, needed.lockName)
	}
	slices.Sort(status.Gates)
	status.Gates = slices.Compact(status.Gates)
}

// subJobBlocker says what a queued turn waits for, or nothing.
func (s step) subJobBlocker() string {
	f, turn := s.action.facts, s.CurrentTurn()
	if turn.Creates && f.lease.TakenFrom(s.action.leaseHolder(), f.now) {
		return "waiting while another repository is created"
	}
	for _, needed := range subJobLockUses(turn) {
		for _, g := range f.locks.queues {
			if blocker, blocked := lock.Blocker(lock.Request{Holder: f.holder(), Use: needed.Use}, g.Requests); blocked && g.Name() == needed.lockName {
				return fmt.Sprintf("waiting for the ActionSet %s/%s to be done with the repository", blocker.Namespace, blocker.Name)
			}
		}
		// A gate does not tell the actions of one set apart.
		for _, sibling := range f.actions() {
			other := sibling.subJob()
			if other != nil && other.StartTime != nil && slices.ContainsFunc(subJobLockUses(other), func(n lockUse) bool { return n.lockName == needed.lockName && n.Excludes(needed.Use) }) {
				return "waiting for another of its actions to be done with the repository"
			}
		}
	}
	return ""
}

func (s step) subJobMayStart() bool { return s.subJobQueued() && s.subJobBlocker() == "" }

// admitSubJob claims first: should status then not be written, the next pass puts the claim back in line.
func (c controller) admitSubJob(ctx context.Context, s step) error {
	f, turn := s.action.facts, s.CurrentTurn()
	if turn.Creates {
		if err := c.TakeLease(ctx, f.lease, s.action.leaseHolder(), f.now); err != nil {
			return err
		}
	}
	turn.StartTime = metatime.Micro(f.now)
	return c.requestLocks(ctx, f, lock.Held)
}

// hasSubJobs reports whether the set is at work, and has had a turn.
func (f *facts) hasSubJobs() bool {
	return !f.waiting() && !f.finished() && slices.ContainsFunc(f.actions(), func(a action) bool {
		return slices.ContainsFunc(a.Steps(), func(each v1alpha1.Step) bool { return each.Stages != nil && each.Stages.Turns > 0 })
	})
}

// lockRequestsOutdated holds when a turn has got in line, or has ended.
func (f *facts) lockRequestsOutdated() bool {
	wanted := f.lockRequests(lock.Held)
	return f.hasSubJobs() && slices.ContainsFunc(f.locks.queues, func(g lock.Queue) bool {
		return !slices.EqualFunc(g.Of(string(f.set.UID)), wanted[g.Name()], lock.Request.Equal)
	})
}

func (c controller) updateLockRequests(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.requestLocks(ctx, f, lock.Held)
}

func (f *facts) leaseUnneeded() bool {
	return f.hasSubJobs() && slices.ContainsFunc(f.actions(), func(a action) bool {
		return f.lease.Holder() == a.leaseHolder() && (a.subJob() == nil || !a.subJob().Creates)
	})
}

func (c controller) releaseLease(ctx context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, c.ReleaseLease(ctx, f.lease, f.lease.Holder())
}
