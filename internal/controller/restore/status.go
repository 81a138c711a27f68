package restore

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// derive fills in all of status that follows from what the rules recorded.
func derive(f *facts, outcome rules.Outcome) {
	status, set := f.status, f.run().Set
	condition := metav1.Condition{
		Type: v1alpha1.ConditionSucceeded, Status: metav1.ConditionUnknown,
		Reason: cmp.Or(outcome.Reason, "Planning"), Message: cmp.Or(outcome.Message, "the restore is being planned"),
	}
	switch {
	case status.Attempt.Ended && status.Error != nil:
		status.State = v1alpha1.StateFailed
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, status.Error.Reason, status.Error.Message
	case status.Attempt.Ended && status.Attempt.DryRun:
		status.State = v1alpha1.StateComplete
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "DryRun", "nothing was written; set dryRun to false to restore"
	case status.Attempt.Ended:
		status.State = v1alpha1.StateComplete
		condition.Status, condition.Reason = metav1.ConditionTrue, "Succeeded"
		condition.Message = fmt.Sprintf("the backup %s of %s is restored", status.Plan.Backup, status.Plan.Source)
	case f.concluded():
		condition.Reason, condition.Message = "Finishing", cmp.Or(outcome.Message, "the attempt is ending")
	case set != nil:
		status.Progress = set.Status.Progress
		if set.Status.StartTime != nil {
			status.State = v1alpha1.StateRunning
		}
		if doing := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionSucceeded); doing != nil {
			condition.Reason, condition.Message = doing.Reason, doing.Message
		}
	}
	status.State = cmp.Or(status.State, v1alpha1.StatePending)
	if outcome.Acted {
		status.LastRule = outcome.Rule
	}
	loop.Summarize(&status.CommonStatus, f.restore.Generation, f.now, condition)
	loop.SetCondition(&status.CommonStatus, f.restore.Generation, f.now, holdCondition(f))
}

// holdCondition says that an attempt has left its target half written. Its status is empty if none has.
func holdCondition(f *facts) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionHoldsTarget}
	if f.underWay() || !slices.ContainsFunc(f.sets, holdsUnreleased) {
		return condition
	}
	cure := fmt.Sprintf("retry with the annotation %s, or accept", v1alpha1.AnnotationRetry)
	if f.deleting() {
		cure = "the deletion waits until you accept"
	}
	condition.Status, condition.Reason = metav1.ConditionTrue, string(errs.TargetHeld)
	condition.Message = fmt.Sprintf("the target may be half written; %s what is there with the annotation %s=%s",
		cure, v1alpha1.AnnotationOperation, v1alpha1.OperationRelease)
	return condition
}

func holdsUnreleased(set v1alpha1.ActionSet) bool {
	return set.HoldsTarget() && set.Annotations[v1alpha1.AnnotationOperation] != v1alpha1.OperationRelease
}

func (c controller) recordEvents(object *v1alpha1.Restore, before *v1alpha1.RestoreStatus) {
	status := &object.Status
	if held := loop.Raised(status.Conditions, before.Conditions, v1alpha1.ConditionHoldsTarget); held != nil {
		c.Events.Event(object, corev1.EventTypeWarning, held.Reason, held.Message)
	}
	if status.State == before.State || !status.State.Finished() {
		return
	}
	result, kind := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSucceeded), corev1.EventTypeNormal
	if status.State == v1alpha1.StateFailed {
		kind = corev1.EventTypeWarning
	}
	c.Events.Event(object, kind, result.Reason, result.Message)
}
