package policy

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const mostListed = 20

// consentError is set while the store has the backups of an earlier namespace of this name.
func (t *tenant) consentError() *errs.Error {
	if t.trusted == nil || t.adopts(t.namespace) {
		return nil
	}
	status := t.trusted.Status.Tenant
	if status == nil || status.Error == nil || status.For != t.wantedTrusted().Spec.Tenant.Identity() {
		return nil
	}
	return errs.From(loop.Error(status.Error))
}

// ownFailure is what the namespace's own Repository or Schedule reports.
func (t *tenant) ownFailure() *errs.Error {
	if t.repository == nil || t.schedule == nil {
		return nil
	}
	return cmp.Or(failureOf(&t.repository.Status.CommonStatus, t.repository.Generation), failureOf(&t.schedule.Status.CommonStatus, t.schedule.Generation))
}

// problem returns what keeps the namespace from being backed up, or nil.
func (t *tenant) problem() *errs.Error {
	if t.trusted == nil {
		return errs.From(t.repair.refusal)
	}
	inStore := failureOf(&t.trusted.Status.CommonStatus, t.trusted.Generation)
	if failure := cmp.Or(errs.From(t.repair.refusal), t.consentError(), inStore, t.ownFailure()); failure != nil {
		return failure
	}
	for _, each := range t.copies {
		if each != nil && each.Status.Tenant != nil && each.Status.Tenant.Error != nil {
			return errs.From(loop.Error(each.Status.Tenant.Error))
		}
	}
	if s := t.schedule; s != nil && s.Status.LastSuccess == nil && s.Status.LastFailed() {
		run := s.Status.LastRun
		return errs.New(errs.Reason(run.Error.Reason), "it has no backup yet, since %s failed: %s", run.Name, run.Error.Message)
	}
	return nil
}

func (t *tenant) working() bool {
	return t.key() != "" && t.repository != nil && !t.schedulesOutdated() && t.schedule != nil &&
		readiness(&t.schedule.Status.CommonStatus, t.schedule.Generation).Status == metav1.ConditionTrue
}

func deriveStatus(f *facts, outcome rules.Outcome) {
	status := &f.policy.Status
	var working, backedUp, failing int32
	status.Unprotected = nil
	for _, t := range f.tenants {
		if problem := t.problem(); problem != nil {
			failing++
			failure := loop.Failure(problem)
			entry := v1alpha1.UnprotectedNamespace{Namespace: t.namespace.Name, Reason: failure.Reason, Message: failure.Message}
			status.Unprotected = append(status.Unprotected, entry)
		} else if t.working() {
			working++
			if t.schedule.Status.LastSuccess != nil || t.schedule.Status.LastGoodBackup != nil {
				backedUp++
			}
		}
	}
	status.Unprotected = status.Unprotected[:min(failing, mostListed)]
	status.Namespaces, status.Protected = int32(len(f.tenants)), backedUp
	serving := servingCondition(f, outcome)
	if f.policy.Spec.Suspend || serving.Status == metav1.ConditionFalse {
		status.Protected = 0
	}
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse}
	switch {
	case serving.Status != metav1.ConditionTrue:
		ready.Status, ready.Reason, ready.Message = serving.Status, serving.Reason, serving.Message
	case failing > 0:
		first := status.Unprotected[0]
		ready.Reason = first.Reason
		ready.Message = fmt.Sprintf("%d of %d namespaces are not protected; %s: %s", failing, status.Namespaces, first.Namespace, first.Message)
	case f.copyProblem != nil:
		ready.Reason, ready.Message = string(errs.From(f.copyProblem).Reason), f.copyProblem.Error()
	case working < status.Namespaces:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionUnknown, "SettingUp", fmt.Sprintf("%d of %d namespaces are set up", working, status.Namespaces)
	case f.policy.Spec.Suspend:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Suspended", "it is suspended"
	case backedUp < working:
		ready.Status, ready.Reason = metav1.ConditionTrue, "AwaitingBackups"
		ready.Message = fmt.Sprintf("all %d namespaces that match are set up; %d of them have no backup yet", working, working-backedUp)
	default:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Protecting", fmt.Sprintf("all %d namespaces that match are protected", working)
	}
	loop.SetCondition(&status.CommonStatus, f.policy.Generation, f.now, serving)
	loop.Summarize(&status.CommonStatus, f.policy.Generation, f.now, ready)
}

func servingCondition(f *facts, outcome rules.Outcome) metav1.Condition {
	serving := metav1.Condition{Type: v1alpha1.ConditionServing, Status: metav1.ConditionFalse}
	failure := errs.From(f.refusal)
	if failure == nil && f.root != nil && !f.rootOutdated() {
		failure = failureOf(&f.root.Status.CommonStatus, f.root.Generation)
	}
	switch {
	case failure != nil:
		serving.Reason, serving.Message = string(failure.Reason), failure.Message
	case f.gatewayLate():
		serving.Reason = string(errs.Unschedulable)
		serving.Message = fmt.Sprintf("the gateway's pods do not start; run `kubectl describe deployment,pods -n %s -l %s=%s`",
			f.home, v1alpha1.LabelBackupPolicy, f.policy.Name)
	case outcome.Reason != "":
		serving.Status, serving.Reason, serving.Message = metav1.ConditionUnknown, outcome.Reason, outcome.Message
	default:
		serving.Status, serving.Reason, serving.Message = metav1.ConditionTrue, "Up", "the store works, and the gateway is up"
	}
	return serving
}
