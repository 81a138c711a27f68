package loop

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
)

// longestMessage keeps a message well inside the API's limit for a condition.
const longestMessage = 4000

// Summarize sets an object's main condition, and the conditions Reconciling and Stalled by which kstatus tells progress from failure.
// The main condition is True for success, False for failure, and Unknown in between.
func Summarize(status *v1alpha1.CommonStatus, generation int64, now time.Time, summary metav1.Condition) {
	status.ObservedGeneration = generation
	SetCondition(status, generation, now, summary)
	for conditionType, when := range map[string]metav1.ConditionStatus{
		v1alpha1.ConditionReconciling: metav1.ConditionUnknown,
		v1alpha1.ConditionStalled:     metav1.ConditionFalse,
	} {
		abnormal := metav1.Condition{Type: conditionType, Reason: summary.Reason, Message: summary.Message}
		if summary.Status == when {
			abnormal.Status = metav1.ConditionTrue
		}
		SetCondition(status, generation, now, abnormal)
	}
}

// SetCondition sets a condition other than the main one. A condition with an empty status is removed.
func SetCondition(status *v1alpha1.CommonStatus, generation int64, now time.Time, condition metav1.Condition) {
	if condition.Status == "" {
		meta.RemoveStatusCondition(&status.Conditions, condition.Type)
		return
	}
	condition.ObservedGeneration = generation
	condition.LastTransitionTime = metav1.NewTime(now)
	condition.Message = protocol.Printable(condition.Message, longestMessage)
	meta.SetStatusCondition(&status.Conditions, condition)
}

// Raised returns the condition of a type if it is True now and was not before, or else nil.
func Raised(now, before []metav1.Condition, conditionType string) *metav1.Condition {
	if !meta.IsStatusConditionTrue(now, conditionType) || meta.IsStatusConditionTrue(before, conditionType) {
		return nil
	}
	return meta.FindStatusCondition(now, conditionType)
}

// Failure converts an error into the form that status holds.
func Failure(err error) *v1alpha1.Failure {
	if err == nil {
		return nil
	}
	cause := errs.From(err)
	return &v1alpha1.Failure{Reason: string(cause.Reason), Message: protocol.Printable(cause.Message, longestMessage)}
}

// Error is the reverse of Failure.
func Error(failure *v1alpha1.Failure) error {
	if failure == nil {
		return nil
	}
	return &errs.Error{Reason: errs.Reason(failure.Reason), Message: failure.Message}
}

// Command formats a belay command for a message, with the flags that the user has to type.
func Command(cluster bool, namespace, words string) string {
	if cluster || namespace != metav1.NamespaceDefault {
		words += " -n " + namespace
	}
	if !cluster {
		words = "--local " + words
	}
	return "`belay " + words + "`"
}

// Access returns a Repository's id, and the state of the latest request to read it.
func Access(repository *v1alpha1.Repository) rules.Remote[string] {
	access := repository.Status.Access
	return rules.Remote[string]{
		Data: repository.Status.ID, ReceivedAt: metatime.Time(access.ReceivedAt),
		AskedAt: metatime.Time(access.AskedAt), SettledAsk: metatime.Time(access.SettledAsk), Deadline: metatime.Time(access.Deadline),
		Err: Error(access.Error), ErrAt: metatime.Time(access.ErrorAt),
	}
}

// Wait converts a cause of waiting into the form that status holds.
func Wait(cause error) *v1alpha1.Wait {
	failure := Failure(cause)
	if failure == nil {
		return nil
	}
	return &v1alpha1.Wait{Reason: failure.Reason, Message: failure.Message}
}
