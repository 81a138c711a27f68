package stack

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/release"
)

var precedence = []v1alpha1.ManifestState{v1alpha1.ManifestError, v1alpha1.ManifestDeleting, v1alpha1.ManifestProcessing, v1alpha1.ManifestReady}

func (m *member) status(members []*member) (status v1alpha1.StackModuleStatus, reason string) {
	status = v1alpha1.StackModuleStatus{Name: m.name, Channel: m.channel(), Version: string(m.version())}
	if m.module == nil {
		status.State, status.Message = v1alpha1.ManifestError, m.problem.Error()
		return status, string(errs.From(m.problem).Reason)
	}
	if key := cmp.Or(m.module.Status.Resource, release.ResourceKey(&m.module.Spec)); key != nil {
		status.Resource = &v1alpha1.ResourceReference{
			APIVersion: key.APIVersion, Kind: key.Kind, Metadata: v1alpha1.ResourceName{Name: key.Name, Namespace: key.Namespace},
		}
	}
	ready := meta.FindStatusCondition(m.module.Status.Conditions, v1alpha1.ConditionReady)
	current := ready != nil && !m.outcome.Acted && m.module.Status.ObservedGeneration == m.module.Generation
	switch {
	case current && !m.importsPending(members):
		status.State, status.Message, reason = m.module.Status.ManifestState, ready.Message, ready.Reason
	case m.entry == nil || m.deleting():
		status.State, status.Message, reason = v1alpha1.ManifestDeleting, "waiting to be picked up", "Queued"
	default:
		status.State, status.Message, reason = v1alpha1.ManifestProcessing, "waiting to be picked up", "Queued"
	}
	if m.problem != nil && status.State == v1alpha1.ManifestReady {
		status.Message = m.problem.Error()
	}
	return status, reason
}

func deriveStatus(stack *v1alpha1.Stack, members []*member, now time.Time) {
	status := &stack.Status
	status.Modules, status.State = nil, v1alpha1.ManifestReady
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Ready",
		Message: fmt.Sprintf("%d of %[1]d modules are ready", len(members)),
	}
	held := metav1.Condition{Type: v1alpha1.ConditionHeldBack}
	for _, m := range members {
		own, reason := m.status(members)
		status.Modules = append(status.Modules, own)
		if slices.Index(precedence, own.State) < slices.Index(precedence, status.State) {
			status.State = own.State
			ready.Status, ready.Reason, ready.Message = metav1.ConditionUnknown, reason, m.name+": "+own.Message
		}
		if m.problem != nil && m.module != nil {
			held.Status, held.Reason = metav1.ConditionTrue, cmp.Or(held.Reason, string(errs.From(m.problem).Reason))
			held.Message = strings.TrimPrefix(held.Message+"; "+m.problem.Error(), "; ")
		}
		if m.outcome.Acted {
			status.LastRule = m.outcome.Rule
		}
	}
	if status.State == v1alpha1.ManifestError {
		ready.Status = metav1.ConditionFalse
	} else if status.State == v1alpha1.ManifestReady && held.Status == metav1.ConditionTrue {
		ready.Message += ", but " + held.Message
	}
	loop.SetCondition(&status.CommonStatus, stack.Generation, now, held)
	loop.Summarize(&status.CommonStatus, stack.Generation, now, ready)
}

func (c controller) emitEvents(stack *v1alpha1.Stack, before *v1alpha1.StackStatus) {
	now := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionHeldBack)
	was := meta.FindStatusCondition(before.Conditions, v1alpha1.ConditionHeldBack)
	if now != nil && (was == nil || was.Message != now.Message) {
		c.Events.Event(stack, corev1.EventTypeWarning, now.Reason, now.Message)
	}
}
