package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/rules"
)

func (f *facts) holder() lock.Holder {
	return lock.Holder{
		Namespace: f.Set.Namespace, Name: f.Set.Name, UID: string(f.Set.UID), Since: f.QueuedAt(),
		Series: f.LockSeries(), Account: f.owner().Account,
		Urgent: slices.ContainsFunc(f.Set.Spec.Actions, func(call v1alpha1.Action) bool { return call.Restores() || call.Name == "restore" }),
	}
}

// lockRequests returns the set's requests in the given state, by the name of the lock.
// A sub-job's requests are held or waiting according to whether the sub-job has started.
func (f *facts) lockRequests(state lock.State) map[string][]lock.Request {
	holder, requests := f.holder(), map[string][]lock.Request{}
	add := func(needs []plan.LockUse, state lock.State) {
		for _, needed := range needs {
			if request := (lock.Request{Holder: holder, Use: needed.Use, State: state}); !slices.ContainsFunc(requests[needed.Name], request.Equal) {
				requests[needed.Name] = append(requests[needed.Name], request)
			}
		}
	}
	for _, action := range f.actions() {
		add(action.LockUses(), state)
		if subJob := action.subJob(); subJob != nil && subJob.StartTime != nil {
			add(subJobLockUses(subJob), lock.Held)
		} else {
			add(subJobLockUses(subJob), lock.Waiting)
		}
	}
	return requests
}

func (f *facts) keptLocks() []string {
	var kept []string
	for _, queue := range f.locks.queues {
		if slices.ContainsFunc(f.LocksAfterFinish(queue), func(request lock.Request) bool { return request.UID == string(f.Set.UID) }) {
			kept = append(kept, queue.Name())
		}
	}
	return kept
}

func (f *facts) locksNeedRelease() bool {
	return f.finished() && (len(f.keptLocks()) != len(f.status.Gates) ||
		slices.ContainsFunc(f.locks.queues, func(queue lock.Queue) bool {
			return !slices.EqualFunc(queue.Requests, f.LocksAfterFinish(queue), lock.Request.Equal)
		}))
}

func (c controller) releaseLocks(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.clients.Repositories.RecordFindings(ctx, f.Set); err != nil {
		return rules.Outcome{}, err
	}
	f.status.Gates = f.keptLocks()
	return rules.Outcome{Acted: true}, c.writeLocks(ctx, f, f.LocksAfterFinish)
}
