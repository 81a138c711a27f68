package kanister

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
)

// ImportStatus fills in the status of an ActionSet that has a history.
func ImportStatus(set *v1alpha1.ActionSet) {
	history, status := set.Spec.History, &set.Status
	began := cmp.Or(history.StartTime, history.EndTime, &set.CreationTimestamp)
	status.State = history.State
	status.QueuedTime = micro(began)
	status.StartTime = micro(began)
	status.EndTime = micro(history.EndTime)
	if history.State != v1alpha1.StateComplete {
		status.State = v1alpha1.StateFailed
		status.Error = &v1alpha1.Failure{
			Reason:  string(errs.Failed),
			Message: "it failed under " + history.Operator + ": " + cmp.Or(history.Error, "no cause was recorded"),
		}
	}
	status.Actions = make([]v1alpha1.ActionStatus, len(set.Spec.Actions))
	for i, call := range set.Spec.Actions {
		action := &status.Actions[i]
		*action = v1alpha1.ActionStatus{
			Name: call.Name, Blueprint: call.Blueprint, Object: call.Object, Call: int32(i),
			State: status.State, StartTime: status.StartTime,
		}
		if i < len(history.Actions) {
			importAction(action, &history.Actions[i], status.Error)
		}
	}
}

func importAction(action *v1alpha1.ActionStatus, was *v1alpha1.PastAction, failure *v1alpha1.Failure) {
	// One phase begins where the last ended.
	clock := action.StartTime
	recall := func(was *v1alpha1.PastPhase, fallbackName string) *v1alpha1.PhaseStatus {
		phase := &v1alpha1.PhaseStatus{Name: cmp.Or(was.Name, fallbackName), State: was.State, Weight: 1, Output: was.Output}
		if was.State == v1alpha1.StateRunning {
			phase.State = v1alpha1.StateFailed // nothing will ever say that it ended well
		}
		switch phase.State {
		case v1alpha1.StateComplete:
			phase.Progress.RawPercent = progress.FormatPercent(100)
		case v1alpha1.StateFailed:
			phase.Error = failure.DeepCopy()
		default:
			return phase
		}
		phase.StartTime, phase.EndTime = clock, micro(was.EndTime)
		clock = cmp.Or(phase.EndTime, clock)
		return phase
	}
	for i := range was.Phases {
		action.Phases = append(action.Phases, *recall(&was.Phases[i], "phase"))
		action.Phases[i].Origin = int32(i)
	}
	if was.DeferPhase != nil {
		action.DeferPhase = recall(was.DeferPhase, "deferPhase")
	}
	action.Artifacts = was.Artifacts
	if failure == nil {
		return
	}
	if steps := action.Steps(); len(steps) > 0 && !slices.ContainsFunc(steps, func(s v1alpha1.Step) bool { return s.State != v1alpha1.StateComplete }) {
		action.State = v1alpha1.StateComplete
		return
	}
	action.Error = failure.DeepCopy()
	for _, step := range action.Steps() {
		if step.State == v1alpha1.StateFailed {
			action.Error.Action, action.Error.Phase = action.Name, step.Name
			failure.Action = cmp.Or(failure.Action, action.Name)
			failure.Phase = cmp.Or(failure.Phase, step.Name)
			return
		}
	}
}

func micro(t *metav1.Time) *metav1.MicroTime {
	if t == nil {
		return nil
	}
	return &metav1.MicroTime{Time: t.Time}
}
