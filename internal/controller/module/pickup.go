package module

import (
	"cmp"
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

func (f *facts) newOperation() *v1alpha1.Operation {
	op := &v1alpha1.Operation{
		ID: rand.String(10), Uninstall: f.deleting(), Request: f.request, Imports: f.importsDigest(), Retry: f.module.Annotations[v1alpha1.AnnotationRetry],
	}
	if f.op != nil {
		op.Revision, op.Base, op.Stopped, op.Unsettled = f.op.Revision, f.op.Base, f.op.Stopped, f.op.Unsettled
		// One that was stopped for this one has no Request.
		replaced := f.op.Request == "" && f.op.Error != nil && f.op.Error.Reason == string(errs.Interrupted)
		op.Held = f.dirty() && (f.op.Held || !replaced || f.now.Sub(metatime.Time(f.op.EndTime)) > longestOutage)
		if f.outdated() == "" { // it goes on with the same revision, and runs no finished hook again
			op.ID = f.op.ID
		}
	}
	f.op, f.status.Operation, f.status.Fault, f.status.Recovery = op, op, nil, nil
	return op
}

func (f *facts) queueMessage() string {
	if f.flaw != nil {
		return f.flaw.Error()
	}
	return cmp.Or(f.unmet, "waiting for a worker")
}

func (f *facts) queue(reason string) (rules.Outcome, error) {
	f.status.QueuedTime = cmp.Or(f.status.QueuedTime, metatime.Micro(f.now))
	return rules.Wait(reason, f.queueMessage(), f.pickupBudget().Deadline)
}

func (c *controller) pickUp(_ context.Context, f *facts) (rules.Outcome, error) {
	if !c.workers.take(client.ObjectKeyFromObject(f.module)) {
		return f.queue(reasonQueued)
	}
	op := f.newOperation()
	op.State, op.Unsettled = v1alpha1.StateRunning, false
	f.startBudget(f.timeout(op.Uninstall))
	return rules.Acted()
}

func refuse(_ context.Context, f *facts) (rules.Outcome, error) {
	failure := loop.Failure(f.refusal())
	op := f.newOperation()
	op.State, op.EndTime, op.Error = v1alpha1.StateFailed, metatime.Micro(f.now), failure
	return rules.Acted()
}

func awaitResumption(context.Context, *facts) (rules.Outcome, error) {
	return rules.Wait(reasonSuspended, "it is suspended", time.Time{})
}

func awaitDependency(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.flaw != nil {
		outcome, err := f.queue(string(errs.From(f.flaw).Reason))
		outcome.Until = f.pickupBudget().Cap(f.now.Add(troublePoll)) // a cycle may be broken far from here
		return outcome, err
	}
	return f.queue(reasonDependency)
}

// mayHaveUsers holds until a look has found none. If none can look, the uninstall finds out why.
func (f *facts) mayHaveUsers() bool {
	if !f.deleting() || f.observed != nil {
		return f.deleting() && f.observed.Users != ""
	}
	return f.crew.failures == 0 || readyCondition(f.status).Reason == v1alpha1.ReasonWaitingForUser && !errs.IsPermanent(f.crew.observed.Err)
}

func awaitUser(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.observed == nil {
		if ready := readyCondition(f.status); ready.Reason == v1alpha1.ReasonWaitingForUser {
			return rules.Wait(ready.Reason, ready.Message, time.Time{}) // as last seen
		}
		return rules.Wait(reasonUninstalling, "looking for objects of its kinds", time.Time{})
	}
	return rules.Wait(v1alpha1.ReasonWaitingForUser, "waiting for a user to delete "+f.observed.Users+", or to set deletionPolicy: Orphan", time.Time{})
}
