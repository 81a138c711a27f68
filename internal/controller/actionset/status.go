package actionset

import (
	"cmp"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// derive fills in all of status that follows from what the rules recorded.
func derive(f *facts, outcome rules.Outcome, before *v1alpha1.ActionSetStatus) {
	if f.status.State == "" {
		f.status.State = v1alpha1.StatePending
	}
	f.status.QueuedTime = metatime.Micro(f.QueuedAt())
	rollUp(f)
	stampProgress(f, before)
	loop.Summarize(&f.status.CommonStatus, f.Set.Generation, f.Now, succeeded(f, outcome))
	loop.SetCondition(&f.status.CommonStatus, f.Set.Generation, f.Now, holdCondition(f))
	if outcome.Acted && !equality.Semantic.DeepEqual(before, f.status) {
		f.status.LastRule = outcome.Rule
	}
}

func succeeded(f *facts, outcome rules.Outcome) metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionSucceeded, Status: metav1.ConditionUnknown}
	switch status := f.status; {
	case status.State == v1alpha1.StateComplete:
		condition.Status = metav1.ConditionTrue
		condition.Reason = "Succeeded"
		condition.Message = "every action succeeded"
	case status.State == v1alpha1.StateFailed && status.Error != nil:
		condition.Status = metav1.ConditionFalse
		condition.Reason = status.Error.Reason
		condition.Message = status.Error.Message
	case f.waiting():
		condition.Reason = cmp.Or(outcome.Reason, "Queued")
		condition.Message = cmp.Or(outcome.Message, "waiting for pickup")
	case status.Error != nil:
		condition.Reason = "Finishing"
		condition.Message = "finishing after a failure: " + status.Error.Message
	default:
		condition.Reason = "Running"
		condition.Message = "running " + cmp.Or(status.Progress.RunningPhase, "the next phase")
		for _, s := range f.steps {
			if s.Waiting != nil && (condition.Reason == "Running" || s.Waiting.Reason != reasonRoutine) {
				condition.Reason = s.Waiting.Reason
				condition.Message = "phase " + s.Name + ": " + s.Waiting.Message
			}
		}
	}
	return condition
}

// recordEvents reports as Events what a written status changed.
func (c controller) recordEvents(set *v1alpha1.ActionSet, before *v1alpha1.ActionSetStatus) {
	status := &set.Status
	if set.Spec.History != nil {
		return // an imported run causes no Events
	}
	if status.StartTime != nil && before.StartTime == nil {
		c.Events.Eventf(set, corev1.EventTypeNormal, "Started", "picked up, with a budget of %s", budget.Format(status.Deadline.Sub(status.StartTime.Time)))
	}
	for i := range min(len(status.Actions), len(before.Actions)) {
		action := &status.Actions[i]
		for _, s := range action.Steps() {
			c.recordStepEvents(set, fmt.Sprintf("phase %s of %s", s.Name, action.Name), s.PhaseStatus, earlier(&before.Actions[i], s))
		}
	}
	if held := loop.Raised(status.Conditions, before.Conditions, v1alpha1.ConditionHoldsTarget); held != nil {
		c.Events.Event(set, corev1.EventTypeWarning, held.Reason, held.Message)
	}
	switch status.State {
	case before.State:
	case v1alpha1.StateComplete:
		c.Events.Event(set, corev1.EventTypeNormal, "Succeeded", "every action succeeded")
	case v1alpha1.StateFailed:
		c.Events.Event(set, corev1.EventTypeWarning, status.Error.Reason, status.Error.Message)
	}
}

func (c controller) recordStepEvents(set *v1alpha1.ActionSet, name string, now, was *v1alpha1.PhaseStatus) {
	for _, warning := range now.Warnings[min(len(was.Warnings), len(now.Warnings)):] {
		c.Events.Eventf(set, corev1.EventTypeWarning, "PhaseWarning", "%s: %s", name, warning)
	}
	switch {
	case now.RetryTime != nil && was.RetryTime == nil:
		c.Events.Eventf(set, corev1.EventTypeWarning, "PhaseRetrying", "%s failed in attempt %d: %s", name, now.Attempts, now.Error.Message)
	case now.Waiting != nil && now.Waiting.Reason != reasonRoutine && (was.Waiting == nil || was.Waiting.Reason != now.Waiting.Reason):
		c.Events.Eventf(set, corev1.EventTypeWarning, now.Waiting.Reason, "%s: %s", name, now.Waiting.Message)
	case now.State == was.State:
	case now.State == v1alpha1.StateComplete:
		c.Events.Eventf(set, corev1.EventTypeNormal, "PhaseSucceeded", "%s succeeded", name)
	case now.State == v1alpha1.StateSkipped:
		c.Events.Eventf(set, corev1.EventTypeNormal, "PhaseSkipped", "%s was skipped", name)
	case now.State == v1alpha1.StateFailed:
		c.Events.Eventf(set, corev1.EventTypeWarning, "PhaseFailed", "%s failed: %s", name, now.Error.Message)
	}
}
