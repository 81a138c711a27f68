package module

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/reconcile/runqueue"
)

const (
	reasonQueued       = runqueue.Queued
	reasonInstalling   = "Installing"
	reasonUpgrading    = "Upgrading"
	reasonUninstalling = "Uninstalling"
	reasonSuspended    = "Suspended"
)

// rules is the Module's policy: each reconcile runs the first rule whose condition holds. A rule with Notes set neither starts nor
// ends an operation, so the controller keeps what it last observed of the Module's objects.
func (c *controller) rules() rules.List[*facts] {
	return rules.List[*facts]{
		{Name: "Rest", When: (*facts).gone, Do: rules.Rest[*facts]},
		loop.FinalizerRule(c.Env, func(f *facts) client.Object { return f.module }),

		{Name: "RefuseRollback", When: (*facts).rollbackInvalid, Do: c.refuseRollback},
		{Name: "ClearRollback", When: (*facts).rollbackRecorded, Do: c.clearAnnotation(v1alpha1.AnnotationRollback)},

		// Heartbeat comes before every rule that can end the operation. It notices when no operator has run for a while,
		// and after such a gap a failure must not restore a backup over newer writes.
		{Name: "Heartbeat", When: (*facts).heartbeatDue, Do: c.heartbeat},

		// An ActionSet runs the stage.
		{Name: "StartRun", When: (*facts).runMissing, Do: c.startRun},
		{Name: "NoteRun", When: (*facts).runUnrecorded, Do: rules.Record(recordRun)},
		{Name: "NoteRunEnd", When: (*facts).runEnded, Do: recordRunEnd},
		{Name: "StopRun", When: (*facts).mustStopRun, Do: c.stopRun},
		{Name: "FollowRun", When: (*facts).awaitsRun, Do: followRun, Notes: true},

		// A background call runs the stage.
		{Name: "Launch", When: (*facts).workNotStarted, Do: c.startWork},
		{Name: "NoteEnd", When: (*facts).workEnded, Do: c.recordWorkEnd},
		{Name: "StopWork", When: (*facts).mustStop, Do: c.stopWork},
		{Name: "Follow", When: (*facts).running, Do: c.followWork, Notes: true},

		// No operation is running.
		{Name: "Release", When: (*facts).canRemoveFinalizer, Do: c.removeFinalizer},
		{Name: "Refuse", When: (*facts).pickupFailed, Do: rules.Record(failPickup)},
		{Name: "ClearInterrupt", When: (*facts).interrupted, Do: c.clearAnnotation(v1alpha1.AnnotationOperation)},
		{Name: "BeginRollback", When: (*facts).rollbackRequested, Do: rules.Record(beginRollback)},
		{Name: "RetryRecovery", When: (*facts).recoveryRetried, Do: rules.Record(retryRecovery)},
		{Name: "ReleaseWithNamespace", When: (*facts).uninstallFailed, Do: c.removeFinalizerIfTerminating, Notes: true},
		{Name: "Rest", When: func(f *facts) bool { return !f.needsOperation() }, Do: rules.Rest[*facts], Notes: true},

		// An operation is needed, and its time budget starts only at pickup. AwaitUser holds an uninstall back until people have
		// deleted their own custom resources of the Module's kinds.
		{Name: "AwaitResumption", When: (*facts).suspended, Do: awaitResumption, Notes: true},
		{Name: "AwaitDependency", When: func(f *facts) bool { return !f.met() }, Do: awaitDependency, Notes: true},
		{Name: "AwaitUser", When: (*facts).mayHaveUserObjects, Do: awaitUser, Notes: true},
		{Name: "PickUp", When: (*facts).needsOperation, Do: c.pickUp},
	}
}

// clearAnnotation returns an action that removes an annotation which has been acted on.
func (c *controller) clearAnnotation(annotation string) func(context.Context, *facts) (rules.Outcome, error) {
	return func(ctx context.Context, f *facts) (rules.Outcome, error) {
		err := c.ClearAnnotation(ctx, f.module, annotation)
		f.op = f.status.Operation
		return rules.Outcome{Acted: true}, err
	}
}

func (c *controller) removeFinalizer(ctx context.Context, f *facts) (rules.Outcome, error) {
	return c.RemoveFinalizer(ctx, f.module)
}

// removeFinalizerIfTerminating lets the Module go if its namespace is being deleted. It finds that out by a dry run, since the
// operator may not read namespaces.
func (c *controller) removeFinalizerIfTerminating(ctx context.Context, f *facts) (rules.Outcome, error) {
	probe := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: f.module.Namespace, GenerateName: "belay-"},
		InvolvedObject: corev1.ObjectReference{Namespace: f.module.Namespace},
	}
	err := c.Client.Create(ctx, probe, client.DryRunAll)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return c.removeFinalizer(ctx, f)
	}
	return rules.Outcome{Until: f.now.Add(faultPoll)}, nil
}
