package actionset

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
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

// deletionHeld reports whether the set was deleted while it holds a half-written target. It stays until a person decides about that.
func (f *facts) deletionHeld() bool { return f.deleting() && f.Set.HoldsTarget() }

// keepHold polls in a cluster, since nothing tells the operator when the namespace is deleted.
func keepHold(_ context.Context, f *facts) (rules.Outcome, error) {
	if !f.Cluster {
		return rules.Outcome{}, nil
	}
	return rules.Outcome{Until: f.Now.Add(holderPoll)}, nil
}

// holdCondition says why a deleted set is still there. Its status is empty for any other set.
func holdCondition(f *facts) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionHoldsTarget}
	if f.deletionHeld() {
		condition.Status, condition.Reason = metav1.ConditionTrue, string(errs.TargetHeld)
		condition.Message = fmt.Sprintf("the deletion waits, since the target may be half written; finish the restore with %s, "+
			"or accept what is there with the annotation %s=%s",
			loop.Command(f.Cluster, f.Set.Namespace, "retry "+f.Set.Name), v1alpha1.AnnotationOperation, v1alpha1.OperationRelease)
	}
	return condition
}
