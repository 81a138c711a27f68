package actionset

import (
	"context"
	"fmt"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// A Driver may start workers, one after another. Each is a sub-job, which status calls a turn. Which repository a sub-job uses
// shows only when the arguments are rendered, so the sub-job takes its locks then, and releases them when its worker has ended.

// subJobQueued reports whether the step has a sub-job that still waits for its locks or the Lease.
func (s step) subJobQueued() bool {
	return s.inFlight() && s.CurrentSubJob() != nil && s.CurrentSubJob().StartTime == nil
}

// subJobsDone reports whether sub-jobs have done all of the phase. Like any worker's success, theirs counts however late it is seen.
// That also holds while the Driver cleans up after the worker that has written the record.
func (s step) subJobsDone() bool {
	cleansUp := s.action.Backup != nil && (s.mustAct() || s.mustRecord())
	return (s.driverDone() || cleansUp) && s.Stages != nil && s.Stages.Turns > 0
}

// initBudget returns the time budget of a sub-job that creates a repository. The budget ends before the sub-job's Lease does.
func (s step) initBudget() (_ budget.Budget, applies bool) {
	subJob := s.CurrentSubJob()
	if subJob == nil || !subJob.Creates || subJob.StartTime == nil {
		return budget.Budget{}, false
	}
	return budget.Start(subJob.StartTime.Time, loop.InitTimeout), true
}

// leaseStale holds when the operator was away between taking the lease and starting the worker.
func (s step) leaseStale() bool {
	own, applies := s.initBudget()
	return applies && s.unlaunched() && own.Expired(s.now().Add(loop.InitTimeout/2))
}

func requeueSubJob(_ context.Context, s step) error {
	s.CurrentSubJob().StartTime = nil
	return nil
}

func (a action) subJob() *v1alpha1.SubJob {
	for _, each := range a.Steps() {
		if subJob := each.CurrentSubJob(); subJob != nil {
			return subJob
		}
	}
	return nil
}

func (a action) leaseHolder() string { return fmt.Sprintf("%s/%d", a.Set.UID, a.Index) }

func subJobLockUses(subJob *v1alpha1.SubJob) []plan.LockUse {
	if subJob == nil {
		return nil
	}
	needs := make([]plan.LockUse, len(subJob.Repositories))
	for i, id := range subJob.Repositories {
		needs[i] = plan.LockUse{Name: lock.ForRepository(id), Use: lock.Use{Exclusive: subJob.Exclusive}}
	}
	return needs
}

// listSubJobLocks lists the sub-job's locks in status before they are requested, as listLocks does before pickup.
func (s step) listSubJobLocks() {
	status := s.action.facts.status
	for _, needed := range subJobLockUses(s.CurrentSubJob()) {
		status.Gates = append(status.Gates, needed.Name)
	}
	slices.Sort(status.Gates)
	status.Gates = slices.Compact(status.Gates)
}

// subJobBlocker says what a queued sub-job waits for, or nothing.
func (s step) subJobBlocker() string {
	f, subJob := s.action.facts, s.CurrentSubJob()
	if subJob.Creates && f.lease.TakenFrom(s.action.leaseHolder(), f.Now) {
		return "waiting while another repository is created"
	}
	for _, needed := range subJobLockUses(subJob) {
		for _, queue := range f.locks.queues {
			if blocker, blocked := lock.Blocker(lock.Request{Holder: f.holder(), Use: needed.Use}, queue.Requests); blocked && queue.Name() == needed.Name {
				return fmt.Sprintf("waiting for the ActionSet %s/%s to be done with the repository", blocker.Namespace, blocker.Name)
			}
		}
		// A lock does not tell the actions of one set apart.
		for _, sibling := range f.actions() {
			other := sibling.subJob()
			if other != nil && other.StartTime != nil &&
				slices.ContainsFunc(subJobLockUses(other), func(n plan.LockUse) bool { return n.Name == needed.Name && n.Excludes(needed.Use) }) {
				return "waiting for another of its actions to be done with the repository"
			}
		}
	}
	return ""
}

func (s step) subJobMayStart() bool { return s.subJobQueued() && s.subJobBlocker() == "" }

// admitSubJob takes the sub-job's locks before status says so. If status is then not written, the next reconcile queues the requests again.
func (c controller) admitSubJob(ctx context.Context, s step) error {
	f, subJob := s.action.facts, s.CurrentSubJob()
	if subJob.Creates {
		if err := c.TakeLease(ctx, f.lease, s.action.leaseHolder(), f.Now); err != nil {
			return err
		}
	}
	subJob.StartTime = metatime.Micro(f.Now)
	return c.requestLocks(ctx, f, lock.Held)
}

// hasSubJobs reports whether the set is running, and has had a sub-job.
func (f *facts) hasSubJobs() bool {
	return !f.waiting() && !f.finished() && slices.ContainsFunc(f.actions(), func(a action) bool {
		return slices.ContainsFunc(a.Steps(), func(each v1alpha1.Step) bool { return each.Stages != nil && each.Stages.Turns > 0 })
	})
}

// lockRequestsOutdated reports whether a sub-job has been queued, or has ended, since the locks were written.
func (f *facts) lockRequestsOutdated() bool {
	wanted := f.lockRequests(lock.Held)
	return f.hasSubJobs() && slices.ContainsFunc(f.locks.queues, func(queue lock.Queue) bool {
		return !slices.EqualFunc(queue.Of(string(f.Set.UID)), wanted[queue.Name()], lock.Request.Equal)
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
