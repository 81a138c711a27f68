package repository

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

func deriveStatus(f *facts, outcome rules.Outcome) {
	status, access := &f.repository.Status, &f.repository.Status.Access
	status.ID = f.id.Data
	access.ReceivedAt = metatime.Micro(f.id.ReceivedAt)
	access.AskedAt = metatime.Micro(f.id.AskedAt)
	access.SettledAsk = metatime.Micro(f.id.SettledAsk)
	access.Deadline = metatime.Micro(f.id.Deadline)
	access.Error, access.ErrorAt = loop.Failure(f.id.Err), metatime.Micro(f.id.ErrAt)
	status.ChangedAt = metatime.Micro(f.changedAt)
	access.Waiting = nil
	if f.running() && f.worker.Waiting != nil {
		access.Waiting = loop.Wait(f.worker.Waiting)
	}
	if outcome.Acted {
		status.LastRule = outcome.Rule
	}

	status.Listing = f.listing
	damage := deriveMaintenance(f)
	deriveLock(f)

	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionUnknown}
	// Ready keeps its value while the repository is opened again, unless the spec or a Secret has changed.
	wasUnknown := meta.IsStatusConditionPresentAndEqual(status.Conditions, v1alpha1.ConditionReady, metav1.ConditionUnknown)
	switch {
	case access.Waiting != nil && !f.id.Known():
		ready.Reason, ready.Message = access.Waiting.Reason, access.Waiting.Message
	case access.Unseen:
		ready.Reason, ready.Message = "Opening", "opening the repository, or creating it if the location is empty"
	case f.creating():
		ready.Reason, ready.Message = "Creating", "the location is empty; creating the repository"
	case f.changed && !f.implicit(), f.id.Loading() && (wasUnknown || f.changed):
		ready.Reason, ready.Message = "Opening", "opening the repository"
	case f.id.Err != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, access.Error.Reason, access.Error.Message
	case damage != "":
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, v1alpha1.ConditionDamaged, damage
	case f.id.Known():
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, "Opened", fmt.Sprintf("opened the repository %.10s", f.id.Data)
	default:
		ready.Reason, ready.Message = "NotOpened", "it is opened when a run needs it"
	}
	loop.Summarize(&status.CommonStatus, f.repository.Generation, f.now, ready)
}

func (c controller) emitEvents(repository *v1alpha1.Repository, before *v1alpha1.RepositoryStatus) {
	now, was := repository.Status.Access, before.Access
	damaged := loop.Raised(repository.Status.Conditions, before.Conditions, v1alpha1.ConditionDamaged)
	switch {
	case damaged != nil:
		c.Events.Event(repository, corev1.EventTypeWarning, damaged.Type, damaged.Message)
	case now.CreatedAt != nil && was.CreatedAt == nil:
		c.Events.Eventf(repository, corev1.EventTypeNormal, "Created", "created the repository %.10s at %s", repository.Status.ID, repository.Spec.URL)
	case now.Error != nil && (was.Error == nil || was.Error.Reason != now.Error.Reason):
		c.Events.Event(repository, corev1.EventTypeWarning, now.Error.Reason, now.Error.Message)
	case now.Error == nil && repository.Status.ID != "" && (was.Error != nil || before.ID == ""):
		c.Events.Eventf(repository, corev1.EventTypeNormal, "Opened", "opened the repository %.10s", repository.Status.ID)
	}
}
