package module

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/controller/pass"
	"belay.dev/belay/internal/deploy"
	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/progress"
	"belay.dev/belay/internal/rules"
)

const (
	rulePickUp         = "PickUp"
	reasonQueued       = "Queued"
	reasonInstalling   = "Installing"
	reasonUpgrading    = "Upgrading"
	reasonUninstalling = "Uninstalling"
	reasonSuspended    = "Suspended"
	reasonDependency   = "WaitingForDependency"
)

// The rules with Notes leave the operation as it is, so what the last look saw still holds after them.
func (c *controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Rest", When: (*facts).gone, Do: rest},
		{Name: "Guard", When: (*facts).unguarded, Do: func(ctx context.Context, f *facts) (rules.Outcome, error) { return c.Guard(ctx, f.module) }},

		{Name: "RefuseRollback", When: (*facts).rollbackFlawed, Do: c.refuseRollback},
		{Name: "ClearRollback", When: (*facts).rollbackNoted, Do: c.clear(v1alpha1.AnnotationRollback)},

		// While an ActionSet has the work.
		{Name: "StartRun", When: (*facts).runMissing, Do: c.startRun},
		{Name: "NoteRun", When: (*facts).runUnnoted, Do: noteRun},
		{Name: "NoteRunEnd", When: (*facts).runEnded, Do: noteRunEnd},
		{Name: "StopRun", When: (*facts).mustStopRun, Do: c.stopRun},
		{Name: "FollowRun", When: (*facts).awaitsRun, Do: followRun, Notes: true},

		// At work.
		{Name: "Launch", When: (*facts).unlaunched, Do: c.launch},
		{Name: "NoteEnd", When: (*facts).workEnded, Do: c.noteEnd},
		{Name: "StopWork", When: (*facts).mustStop, Do: stopWork},
		{Name: "Follow", When: (*facts).running, Do: follow, Notes: true},

		// After the end.
		{Name: "Release", When: (*facts).releasable, Do: c.release},
		{Name: "Refuse", When: (*facts).refused, Do: refuse},
		{Name: "ClearInterrupt", When: (*facts).interrupted, Do: c.clear(v1alpha1.AnnotationOperation)},
		{Name: "BeginRollback", When: (*facts).rollbackAsked, Do: beginRollback},
		{Name: "RetryRecovery", When: (*facts).recoveryRetried, Do: retryRecovery},
		{Name: "ReleaseWithNamespace", When: (*facts).stranded, Do: c.releaseWithNamespace, Notes: true},
		{Name: "Rest", When: func(f *facts) bool { return !f.wanted() }, Do: rest, Notes: true},

		// Before pickup, where waiting costs nothing.
		{Name: "AwaitResumption", When: (*facts).suspended, Do: awaitResumption, Notes: true},
		{Name: "AwaitDependency", When: func(f *facts) bool { return f.unmet != "" || f.flaw != nil }, Do: awaitDependency, Notes: true},
		{Name: "AwaitUser", When: (*facts).mayHaveUsers, Do: awaitUser, Notes: true},
		{Name: rulePickUp, When: (*facts).wanted, Do: c.pickUp},
	}
}

func rest(context.Context, *facts) (rules.Outcome, error) { return rules.Outcome{}, nil }

func (f *facts) newOperation() *v1alpha1.Operation {
	op := &v1alpha1.Operation{
		ID: rand.String(10), Uninstall: f.deleting(), Request: f.request, Imports: f.importsDigest(), Retry: f.module.Annotations[v1alpha1.AnnotationRetry],
	}
	if f.op != nil {
		op.Revision, op.Base, op.Stopped, op.Unsettled = f.op.Revision, f.op.Base, f.op.Stopped, f.op.Unsettled
		// One that was stopped for this one has no Request.
		op.Held = f.dirty() && (f.op.Held || f.op.Request != "" || f.op.Error == nil || f.op.Error.Reason != string(problem.Interrupted))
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
	f.status.QueuedTime = cmp.Or(f.status.QueuedTime, pass.Stamp(f.now))
	return rules.Wait(reason, f.queueMessage(), f.pickupBudget().Deadline)
}

func (c *controller) pickUp(_ context.Context, f *facts) (rules.Outcome, error) {
	if !c.workers.take(client.ObjectKeyFromObject(f.module)) {
		return f.queue(reasonQueued)
	}
	op := f.newOperation()
	op.State, op.Unsettled, op.StartTime, op.Deadline = v1alpha1.StateRunning, false, pass.Stamp(f.now), pass.Stamp(f.now.Add(f.timeout(op.Uninstall)))
	return rules.Acted()
}

func refuse(_ context.Context, f *facts) (rules.Outcome, error) {
	failure := pass.Failure(f.refusal())
	op := f.newOperation()
	op.State, op.EndTime, op.Error = v1alpha1.StateFailed, pass.Stamp(f.now), failure
	return rules.Acted()
}

func awaitResumption(context.Context, *facts) (rules.Outcome, error) {
	return rules.Wait(reasonSuspended, "it is suspended", time.Time{})
}

func awaitDependency(_ context.Context, f *facts) (rules.Outcome, error) {
	if f.flaw != nil {
		outcome, err := f.queue(string(problem.From(f.flaw).Reason))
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
	return f.crew.failures == 0 || readyCondition(f.status).Reason == v1alpha1.ReasonWaitingForUser && !pass.Verdict(f.crew.observed.Err)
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

// noteStop makes sure that an operation which is stopped for another is followed by one, even if the change is taken back.
func (f *facts) noteStop() error {
	cause := f.stopCause()
	if cause != nil && !f.interrupted() {
		f.op.Request = ""
	}
	return cause
}

func stopWork(ctx context.Context, f *facts) (rules.Outcome, error) {
	f.crew.work.stop(f.noteStop())
	return follow(ctx, f)
}

// firstReport spares the many operations that end by then a write.
const firstReport = 2 * time.Second

// follow writes at most once a second, and less often as the step ages.
func follow(_ context.Context, f *facts) (rules.Outcome, error) {
	report, since := f.crew.tracker.Report(), pass.Time(f.op.StartTime)
	if len(report.Steps) > 0 {
		since = report.Steps[len(report.Steps)-1].StartTime.Time
	}
	interval := progress.Interval(f.now.Sub(since))
	if len(f.op.Steps) == 0 {
		interval = firstReport
	}
	next := f.crew.writtenAt.Add(interval)
	if !f.now.Before(next) {
		noteReport(f, report)
		next = f.now.Add(interval)
	}
	return rules.Outcome{Until: next}, nil
}

func noteReport(f *facts, report deploy.Report) {
	op := f.op
	op.Steps, op.BlockedBy, op.LastError, op.Inputs, op.Revision = report.Steps, report.BlockedBy, report.LastError, report.Inputs, report.Revision
	f.status.Inventory, f.status.Resource = report.Inventory, report.Resource
	if recovery := f.status.Recovery; recovery != nil {
		recovery.ReadinessChecks = report.Checks
	}
}

func (c *controller) noteEnd(_ context.Context, f *facts) (rules.Outcome, error) {
	if c.lifetime.Err() != nil {
		return rules.Outcome{}, c.lifetime.Err() // the next operator goes on with it
	}
	err, report := f.crew.work.result, f.crew.tracker.Report()
	noteReport(f, report)
	f.op.Unsettled = report.Unsettled
	switch unprotected, waits := errors.AsType[deploy.UnprotectedError](err); {
	case waits && f.protection() == nil: // it has been taken out since
		f.startBudget(f.timeout(false))
	case waits:
		f.op.Base = max(f.op.Base, unprotected.Base)
		f.beginBackup()
	case err != nil:
		f.fail(pass.Failure(err))
	case f.op.Stage != "":
		f.advance()
	default:
		f.op.State, f.op.EndTime, f.op.Base, f.op.Stopped = v1alpha1.StateComplete, pass.Stamp(f.now), 0, false
		f.status.Revision, f.status.Version, f.status.Exports = report.Revision, report.Version, report.Exports
	}
	return rules.Acted()
}

// clear removes an annotation that has been acted on.
func (c *controller) clear(annotation string) func(context.Context, *facts) (rules.Outcome, error) {
	return func(ctx context.Context, f *facts) (rules.Outcome, error) {
		err := c.ClearAnnotation(ctx, f.module, annotation)
		f.op = f.status.Operation
		return rules.Outcome{Acted: true}, err
	}
}

func (c *controller) release(ctx context.Context, f *facts) (rules.Outcome, error) {
	return c.Unguard(ctx, f.module)
}

// releaseWithNamespace asks by a dry run, since the operator may not read a namespace.
func (c *controller) releaseWithNamespace(ctx context.Context, f *facts) (rules.Outcome, error) {
	probe := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: f.module.Namespace, GenerateName: "belay-"}, InvolvedObject: corev1.ObjectReference{Namespace: f.module.Namespace}}
	if apierrors.HasStatusCause(c.Client.Create(ctx, probe, client.DryRunAll), corev1.NamespaceTerminatingCause) {
		return c.release(ctx, f)
	}
	return rules.Outcome{Until: f.now.Add(troublePoll)}, nil
}
