package restore

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
)

func isHold(condition metav1.Condition) bool { return condition.Type == v1alpha1.ConditionHoldsTarget }

// obstacles are the reasons for a wait that a person may have to end.
var obstacles = []errs.Reason{errs.Forbidden, errs.QuotaExceeded, errs.Invalid, errs.Unschedulable, errs.ImageUnavailable, errs.PodNotStarted}

func isObstructed(fill v1alpha1.Fill) bool {
	return slices.Contains(obstacles, errs.Reason(fill.Reason))
}

// urgency orders PVCs by how much they need attention.
func urgency(fill v1alpha1.Fill) int {
	switch {
	case fill.Error != nil:
		return 5
	case isObstructed(fill):
		return 4
	case fill.State == v1alpha1.StateRunning:
		return 3
	case fill.State == v1alpha1.StatePending:
		return 2
	case fill.Reason == reasonStartedEmpty:
		return 1
	}
	return 0
}

// deriveFills sums the PVCs up by the one that most needs attention. unseen is why they cannot be read, if they cannot.
func deriveFills(f *facts, unseen error) {
	status := f.status
	status.State, status.Error, status.Warnings = v1alpha1.StatePending, nil, nil
	condition := metav1.Condition{
		Type: v1alpha1.ConditionSucceeded, Status: metav1.ConditionUnknown,
		Reason: "WaitingForPVC", Message: "waiting for a PVC whose dataSourceRef names this Restore",
	}
	if cause := loop.Wait(unseen); cause != nil {
		condition.Reason, condition.Message = cause.Reason, cause.Message
	} else if len(status.Volumes) > 0 {
		first := slices.MaxFunc(status.Volumes, func(a, b v1alpha1.Fill) int { return urgency(a) - urgency(b) })
		status.State, status.Error = first.State, first.Error
		switch {
		case first.Error != nil:
			status.State, condition.Status = v1alpha1.StateFailed, metav1.ConditionFalse
			first.Reason, first.Message = first.Error.Reason, first.Error.Message
		case first.State == v1alpha1.StateComplete:
			condition.Status = metav1.ConditionTrue
		case first.Reason == "":
			first.Reason, first.Message = "Planning", "the PVC is new"
		}
		condition.Reason, condition.Message = first.Reason, fmt.Sprintf("pvc/%s: %s", first.Claim, first.Message)
	}
	for _, fill := range status.Volumes {
		for _, warning := range fill.Warnings[:min(len(fill.Warnings), mostWarnings-len(status.Warnings))] {
			status.Warnings = append(status.Warnings, fmt.Sprintf("pvc/%s: %s", fill.Claim, warning))
		}
	}
	loop.Summarize(&status.CommonStatus, f.restore.Generation, f.now, condition)
}

// recordFillEvents tells each PVC what has changed for it. A PVC that was filled before this Restore saw it gets no Event.
func (c controller) recordFillEvents(object *v1alpha1.Restore, before *v1alpha1.RestoreStatus) {
	for _, fill := range object.Status.Volumes {
		i := slices.IndexFunc(before.Volumes, func(was v1alpha1.Fill) bool { return was.UID == fill.UID })
		if i < 0 || fill.State == v1alpha1.StateComplete && fill.Attempt.Number == 0 {
			continue
		}
		was := before.Volumes[i]
		pvc := &corev1.ObjectReference{APIVersion: "v1", Kind: v1alpha1.KindPVC, Namespace: object.Namespace, Name: fill.Claim, UID: fill.UID}
		switch {
		case fill.Attempt.Created && !was.Attempt.Created:
			c.Events.Eventf(pvc, corev1.EventTypeNormal, "Filling", "the Restore %s is filling a volume from the backup %s", object.Name, fill.Backup)
		case fill.Reason == was.Reason && fill.State == was.State:
		case fill.State == v1alpha1.StateFailed, isObstructed(fill), fill.Reason == reasonStartedEmpty:
			c.Events.Eventf(pvc, corev1.EventTypeWarning, fill.Reason, "the Restore %s: %s", object.Name, fill.Message)
		case fill.Reason == "WaitingForDependency":
			c.Events.Eventf(pvc, corev1.EventTypeNormal, fill.Reason, "the Restore %s: %s", object.Name, fill.Message)
		case fill.Reason == reasonFilled:
			c.Events.Eventf(pvc, corev1.EventTypeNormal, fill.Reason, "the Restore %s: %s", object.Name, fill.Message)
			for _, warning := range fill.Warnings {
				c.Events.Event(pvc, corev1.EventTypeWarning, "FilledWithWarning", warning)
			}
		}
	}
}
