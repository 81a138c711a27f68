package repository

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// Each opening of a repository with Object Lock also extends its locks, so such a repository is opened at intervals.

// extendTimeout allows for one request for each file of a large repository.
const extendTimeout = 3 * time.Hour

func (f *facts) locked() bool {
	lock, err := access.LockOf(f.repository)
	return lock != nil && err == nil
}

// nextExtension returns when a repository that is locked has to be opened again.
func (f *facts) nextExtension() time.Time {
	lock, _ := access.LockOf(f.repository)
	interval := lock.Interval()
	// These are reported by an extension that has succeeded.
	findings := []errs.Reason{errs.Disturbed, errs.Bypassable}
	if status := f.repository.Status.Lock; status != nil && status.Error != nil && !slices.Contains(findings, errs.Reason(status.Error.Reason)) {
		interval = min(interval, retryAfter)
	}
	return rules.Later(f.id.ReceivedAt, f.id.ErrAt).Add(interval)
}

func (c controller) awaitExtension(_ context.Context, f *facts) (rules.Outcome, error) {
	return rules.Outcome{Until: rules.Sooner(f.nextExtension(), c.LatestWake())}, nil
}

func (f *facts) lockState() protocol.LockState {
	status := f.repository.Status.Lock
	if status == nil {
		return protocol.LockState{}
	}
	return protocol.LockState{Until: metatime.Time(status.ProtectedUntil), CheckedAt: metatime.Time(status.CheckedAt), Mode: status.Mode}
}

func (f *facts) storeLock(state *protocol.LockState) {
	if state == nil {
		return
	}
	status := &v1alpha1.LockStatus{ProtectedUntil: metatime.Second(state.Until), CheckedAt: metatime.Second(state.CheckedAt), Mode: state.Mode}
	if state.Error != nil {
		status.Error = loop.Failure(state.Error)
	}
	f.repository.Status.Lock = status
}

func deriveLock(f *facts) {
	status := &f.repository.Status
	condition := metav1.Condition{Type: v1alpha1.ConditionLocked, Status: metav1.ConditionFalse}
	lock, _ := access.LockOf(f.repository) // The condition Ready reports a period that is not valid.
	switch until := f.lockState().Until; {
	case lock == nil:
		status.Lock, condition.Status = nil, ""
	case status.Lock == nil:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, "NotProven", "the store's Object Lock has not been tested yet"
	case status.Lock.Error != nil:
		condition.Reason, condition.Message = status.Lock.Error.Reason, status.Lock.Error.Message
	case until.Sub(f.now) < lock.Period:
		condition.Reason = "RunningOut"
		condition.Message = "some locks end at " + until.UTC().Format(time.RFC3339) + ", which is within the period, and have not been extended yet"
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, "Extended"
		condition.Message = "the store keeps every file until " + until.UTC().Format(time.RFC3339) + " or later, in " + status.Lock.Mode + " mode"
	}
	loop.SetCondition(&status.CommonStatus, f.repository.Generation, f.now, condition)
}
