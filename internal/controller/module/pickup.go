package module

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// newOperation replaces the operation in status with a new one, which inherits what the last one has left in the cluster.
func (f *facts) newOperation() *v1alpha1.Operation {
	op := &v1alpha1.Operation{
		ID: rand.String(10), Uninstall: f.deleting(), Request: f.specDigest, Imports: f.importsDigest(),
		Retry: f.module.Annotations[v1alpha1.AnnotationRetry],
	}
	if f.op != nil {
		op.Revision, op.Base, op.Stopped, op.Unsettled = f.op.Revision, f.op.Base, f.op.Stopped, f.op.Unsettled
		// The last operation was stopped in favor of this one.
		replaced := f.markedOutdated() && f.op.Error != nil && f.op.Error.Reason == string(errs.Interrupted)
		op.Held = f.dirty() && (f.op.Held || !replaced || f.now.Sub(metatime.Time(f.op.EndTime)) > longestOutage)
		if !f.outdated() { // the same id resumes the same revision, and runs no finished hook again
			op.ID = f.op.ID
		}
	}
	f.op, f.status.Operation = op, op
	f.status.Fault, f.status.Recovery = nil, nil
	return op
}

func (f *facts) queueMessage() string {
	if f.invalid != nil {
		return f.invalid.Error()
	}
	return cmp.Or(f.waitingFor, "waiting for a worker")
}

func (f *facts) queue(reason string) (rules.Outcome, error) {
	f.status.QueuedTime = cmp.Or(f.status.QueuedTime, metatime.Micro(f.now))
	return rules.Wait(reason, f.queueMessage(), f.pickupBudget().Deadline)
}

func (c *controller) pickUp(_ context.Context, f *facts) (rules.Outcome, error) {
	hasWorker := c.workers.Take(waiter(f.key()))
	if !hasWorker {
		return f.queue(reasonQueued)
	}
	op := f.newOperation()
	op.State = v1alpha1.StateRunning
	op.Unsettled = false
	f.startBudget(f.timeout(op.Uninstall))
	return rules.Acted()
}

func failPickup(f *facts) {
	failure := loop.Failure(f.pickupError())
	op := f.newOperation()
	op.State, op.EndTime, op.Error = v1alpha1.StateFailed, metatime.Micro(f.now), failure
}

func awaitResumption(context.Context, *facts) (rules.Outcome, error) {
	return rules.Wait(reasonSuspended, "it is suspended", time.Time{})
}

func awaitDependency(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.invalid != nil {
		outcome, err := f.queue(string(errs.From(f.invalid).Reason))
		outcome.Until = f.pickupBudget().Cap(f.now.Add(faultPoll)) // a change to a distant Module may break the cycle
		return outcome, err
	}
	return f.queue(v1alpha1.ReasonWaitingForDependency)
}

// mayHaveUserObjects reports whether users may still have objects of a deleted Module's CRDs. It holds until an observation
// has found none. If observing fails, the uninstall starts and reports the cause.
func (f *facts) mayHaveUserObjects() bool {
	switch {
	case !f.deleting():
		return false
	case f.observed != nil:
		return f.observed.Users != ""
	case f.observeFailures == 0:
		return true
	}
	return readyCondition(f.status).Reason == v1alpha1.ReasonWaitingForUser && !errs.IsPermanent(f.observeErr)
}

func awaitUser(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.observed == nil {
		if ready := readyCondition(f.status); ready.Reason == v1alpha1.ReasonWaitingForUser {
			return rules.Wait(ready.Reason, ready.Message, time.Time{}) // as last seen
		}
		return rules.Wait(reasonUninstalling, "looking for objects of its kinds", time.Time{})
	}
	return rules.Wait(v1alpha1.ReasonWaitingForUser,
		"waiting for a user to delete "+f.observed.Users+", or to set deletionPolicy: Orphan", time.Time{})
}
