package module

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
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
		{Name: "Rest", When: (*facts).gone, Do: rules.Rest[*facts]},
		{Name: "Guard", When: (*facts).unguarded, Do: func(ctx context.Context, f *facts) (rules.Outcome, error) { return c.AddFinalizer(ctx, f.module) }},

		{Name: "RefuseRollback", When: (*facts).rollbackFlawed, Do: c.refuseRollback},
		{Name: "ClearRollback", When: (*facts).rollbackNoted, Do: c.clear(v1alpha1.AnnotationRollback)},

		// This comes before all that could end the operation, since it may find that onFailure no longer applies.
		{Name: "Heartbeat", When: (*facts).heartbeatDue, Do: c.heartbeat},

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
		{Name: "Rest", When: func(f *facts) bool { return !f.wanted() }, Do: rules.Rest[*facts], Notes: true},

		// Before pickup, where waiting costs nothing.
		{Name: "AwaitResumption", When: (*facts).suspended, Do: awaitResumption, Notes: true},
		{Name: "AwaitDependency", When: func(f *facts) bool { return f.unmet != "" || f.flaw != nil }, Do: awaitDependency, Notes: true},
		{Name: "AwaitUser", When: (*facts).mayHaveUsers, Do: awaitUser, Notes: true},
		{Name: rulePickUp, When: (*facts).wanted, Do: c.pickUp},
	}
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
	return c.RemoveFinalizer(ctx, f.module)
}

// releaseWithNamespace asks by a dry run, since the operator may not read a namespace.
func (c *controller) releaseWithNamespace(ctx context.Context, f *facts) (rules.Outcome, error) {
	probe := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: f.module.Namespace, GenerateName: "belay-"}, InvolvedObject: corev1.ObjectReference{Namespace: f.module.Namespace}}
	if apierrors.HasStatusCause(c.Client.Create(ctx, probe, client.DryRunAll), corev1.NamespaceTerminatingCause) {
		return c.release(ctx, f)
	}
	return rules.Outcome{Until: f.now.Add(troublePoll)}, nil
}
