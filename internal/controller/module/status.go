package module

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

func recordObservation(f *facts) {
	seen, status := f.observed, f.status
	if seen.ModuleState != nil {
		status.ModuleState, status.ModuleMessage = seen.ModuleState.State, seen.ModuleState.Message
	}
	if f.inputsChanged() && !f.deleting() {
		f.markOutdated() // in status, so that a restart does not lose the change
	}
	f.op.Unsettled = f.op.Unsettled && !seen.Settled
	if f.op.State != v1alpha1.StateComplete || f.deleting() {
		return
	}
	status.Exports, status.Inventory = seen.Exports, seen.Inventory
	f.recordFault(seen.Fault)
	drifted := metav1.Condition{Type: v1alpha1.ConditionDrifted}
	if len(seen.Drift) > 0 {
		drifted.Status, drifted.Reason = metav1.ConditionTrue, "Changed"
		drifted.Message = strings.Join(seen.Drift, "; ") + "; `belay retry` applies the Module again"
	}
	loop.SetCondition(&status.CommonStatus, f.module.Generation, f.now, drifted)
}

type summary struct {
	state           v1alpha1.ManifestState
	reason, message string
}

var readiness = map[v1alpha1.ManifestState]metav1.ConditionStatus{
	v1alpha1.ManifestReady: metav1.ConditionTrue, v1alpha1.ManifestError: metav1.ConditionFalse,
	v1alpha1.ManifestProcessing: metav1.ConditionUnknown, v1alpha1.ManifestDeleting: metav1.ConditionUnknown,
}

// deriveStatus is the only function that sets the manifest state. The module state has no part in it.
func deriveStatus(f *facts, outcome rules.Outcome) {
	status := f.status
	if outcome.Acted && !f.routine {
		status.LastRule = outcome.Rule
	}
	if f.unobservable && f.op.State == v1alpha1.StateComplete && !f.deleting() {
		f.recordFault(&v1alpha1.Fault{Reason: "Unobservable", Message: "its objects cannot be read: " + loop.Failure(f.observeErr).Message})
	}
	if !f.needsOperation() || f.suspended() {
		status.QueuedTime = nil
	}
	if status.Resource == nil {
		status.ModuleState, status.ModuleMessage = "", ""
	}
	if f.running() {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionDrifted)
	}
	loop.SetCondition(&status.CommonStatus, f.module.Generation, f.now, recoveredCondition(f))
	s := summarize(f, outcome)
	status.ManifestState = s.state
	if f.suspended() && s.reason != reasonSuspended {
		s.message += "; it is suspended"
		if f.needsOperation() {
			s.message += ", and has changes that are not applied"
		}
	}
	loop.Summarize(&status.CommonStatus, f.module.Generation, f.now,
		metav1.Condition{Type: v1alpha1.ConditionReady, Status: readiness[s.state], Reason: s.reason, Message: s.message})
}

func summarize(f *facts, outcome rules.Outcome) summary {
	busy := v1alpha1.ManifestProcessing
	op := f.op
	if f.deleting() {
		busy = v1alpha1.ManifestDeleting
	}
	switch {
	case f.running():
		return summary{busy, f.activity(), describeWork(op)}
	case f.needsOperation() && f.suspended() && op == nil:
		return summary{busy, reasonSuspended, "it is suspended, and has not been installed"}
	case f.needsOperation() && !f.suspended() && f.invalid != nil:
		return summary{v1alpha1.ManifestError, string(errs.From(f.invalid).Reason), f.invalid.Error()}
	case f.needsOperation() && !f.suspended():
		return summary{busy, cmp.Or(outcome.Reason, reasonQueued), cmp.Or(outcome.Message, f.queueMessage())}
	case f.status.Recovery != nil:
		return summarizeRecovery(f)
	case f.held():
		return summary{v1alpha1.ManifestError, op.Error.Reason, op.Error.Message + ". " + f.describeChoices()}
	case f.failed():
		return summary{v1alpha1.ManifestError, op.Error.Reason, op.Error.Message}
	case op.Uninstall:
		return summary{busy, reasonUninstalling, "it is uninstalled"}
	}
	return summarizeObjects(f, busy)
}

// summarizeRecovery reports Error for as long as the spec is one that has failed, however well the earlier revision runs.
func summarizeRecovery(f *facts) summary {
	recovered := recoveredCondition(f)
	cause := f.status.Recovery.Cause
	if f.failed() {
		if cause != nil {
			recovered.Message += ". The upgrade had failed: " + cause.Message
		}
		return summary{v1alpha1.ManifestError, "RecoveryFailed", recovered.Message}
	}
	s := summarizeObjects(f, v1alpha1.ManifestProcessing)
	message := recovered.Message + "; the spec is applied again only if it changes, or by " + f.retryCommand()
	if f.status.Fault != nil {
		message = s.message + "; " + message
	} else {
		s.reason = recovered.Reason
	}
	s.message = message
	if cause != nil {
		s.state, s.message = v1alpha1.ManifestError, "the upgrade failed: "+cause.Message+". Now "+message
	}
	return s
}

func summarizeObjects(f *facts, busy v1alpha1.ManifestState) summary {
	switch fault := f.status.Fault; {
	case fault == nil:
		return summary{v1alpha1.ManifestReady, "Ready", fmt.Sprintf("revision %d is applied and ready", f.status.Revision)}
	case fault.Final:
		return summary{v1alpha1.ManifestError, fault.Reason, fault.Message}
	case f.now.Before(f.faultDeadline()):
		return summary{busy, fault.Reason, fault.Message}
	default:
		return summary{v1alpha1.ManifestError, fault.Reason, fmt.Sprintf("for more than %s: %s", budget.Format(f.timeout(false)), fault.Message)}
	}
}

func describeWork(op *v1alpha1.Operation) string {
	if len(op.Steps) == 0 {
		return "picked up"
	}
	step := op.Steps[len(op.Steps)-1]
	message := "step " + step.Name
	if step.Total > 0 {
		message += fmt.Sprintf(" (%d of %d)", step.Done, step.Total)
	}
	for _, part := range []string{op.BlockedBy, op.LastError} {
		if part != "" {
			message += ": " + part
		}
	}
	return message
}

func readyCondition(status *v1alpha1.ModuleStatus) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{})
}

func (c *controller) emitEvents(f *facts, state *runtimeState, before *v1alpha1.ModuleStatus) {
	ready, was := readyCondition(f.status), readyCondition(before)
	warn := func(reason, message string) { c.Events.Event(f.module, corev1.EventTypeWarning, reason, message) }
	switch {
	case ready.Reason == was.Reason && ready.Status == was.Status:
	case f.status.ManifestState == v1alpha1.ManifestError || f.status.Fault != nil && f.status.ManifestState != before.ManifestState:
		warn(ready.Reason, ready.Message)
	case ready.Reason == reasonRecovering && f.status.Recovery.Request == "":
		warn(ready.Reason, "the upgrade failed: "+f.status.Recovery.Cause.Message+"; "+recoveredCondition(f).Message)
	case f.status.ManifestState == v1alpha1.ManifestReady || ready.Reason == v1alpha1.ReasonWaitingForUser:
		c.Events.Event(f.module, corev1.EventTypeNormal, ready.Reason, ready.Message)
	}
	if drifted := loop.Raised(f.status.Conditions, before.Conditions, v1alpha1.ConditionDrifted); drifted != nil {
		warn(drifted.Type, drifted.Message)
	}
	if f.observed != nil && !state.repairsReported && len(f.observed.Repaired) > 0 {
		state.repairsReported = true
		warn("Repaired", strings.Join(f.observed.Repaired, "; "))
	}
	if before.Operation != nil && before.Operation.State == v1alpha1.StateRunning && !f.running() && state.tracker != nil {
		if kept := state.tracker.Report().Kept; len(kept) > 0 {
			c.Events.Event(f.module, corev1.EventTypeNormal, "Kept", strings.Join(kept, ", "))
		}
	}
}
