package module

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
)

const reasonRecovering = "Recovering"

func (f *facts) recovering() bool { return f.running() && f.status.Recovery != nil }

func (f *facts) recoveryFailed() bool { return f.failed() && f.status.Recovery != nil }

// halfRestored holds back every upgrade, which would start the application on a mix of old and new data.
func (f *facts) halfRestored() bool {
	return f.status.HalfRestored() && !f.deleting()
}

// beginRecovery keeps what the last operation was for, so that the failed version is not tried again until that changes.
func (f *facts) beginRecovery(recovery *v1alpha1.Recovery) {
	last := f.op
	f.op = &v1alpha1.Operation{
		ID: rand.String(10), State: v1alpha1.StateRunning, Request: last.Request, Imports: last.Imports, Retry: last.Retry, Inputs: last.Inputs,
		Revision: last.Revision, Base: last.Base, Stopped: last.Stopped, Unsettled: last.Unsettled,
	}
	recovery.From = cmp.Or(recovery.From, max(last.Revision, f.good()))
	f.status.Operation, f.status.Recovery, f.status.Fault = f.op, recovery, nil
	if recovery.Data == nil {
		f.enter("")
		return
	}
	f.startBudget(dataTimeout(cmp.Or(f.protection(), &recovery.Data.Protection)))
	f.enter(v1alpha1.StageVerify)
}

// advance goes on to the stage after one that has succeeded.
func (f *facts) advance() {
	next := map[v1alpha1.Stage]v1alpha1.Stage{
		v1alpha1.StageVerify: v1alpha1.StageStop, v1alpha1.StageStop: v1alpha1.StageSave, v1alpha1.StageSave: v1alpha1.StageRevert, v1alpha1.StageRevert: v1alpha1.StageRestore,
	}[f.op.Stage]
	// Once a restore has written, the state before it has been saved.
	if recovery := f.status.Recovery; next == v1alpha1.StageSave && (recovery.SkipSave || recovery.Series != "") {
		next = v1alpha1.StageRevert
	}
	f.enter(next)
}

func (f *facts) recoveryRetried() bool {
	return f.recoveryFailed() && !f.deleting() && f.op.Retry != f.module.Annotations[v1alpha1.AnnotationRetry]
}

// retryRecovery never restores twice: once the data is back, the application may have written to it.
func retryRecovery(_ context.Context, f *facts) (rules.Outcome, error) {
	recovery, restored := f.status.Recovery, f.op.Stage == ""
	f.repin(recovery.Data)
	f.beginRecovery(recovery)
	if f.op.Retry = f.module.Annotations[v1alpha1.AnnotationRetry]; restored {
		f.op.Steps = nil
		f.enter("")
	}
	return rules.Acted()
}

// repin lets a person mend an option, a pod's settings or the writers, but not turn the restore on another target.
func (f *facts) repin(saved *v1alpha1.RevisionBackup) {
	now := f.protection()
	if saved == nil || now == nil {
		return
	}
	if was := &saved.Protection.Action; now.Action.Blueprint == was.Blueprint && equality.Semantic.DeepEqual(now.Action.Object, was.Object) {
		saved.Protection = *now.DeepCopy()
	}
}

// rollbackAsked is false for a request that status has, and while another recovery is under way.
func (f *facts) rollbackAsked() bool {
	return f.module.Annotations[v1alpha1.AnnotationRollback] != "" && !f.rollbackNoted() && !f.recovering()
}

func (f *facts) rollbackNoted() bool {
	recovery := f.status.Recovery
	return recovery != nil && recovery.Request != "" && recovery.Request == f.module.Annotations[v1alpha1.AnnotationRollback]
}

func (f *facts) rollbackRequest() (request v1alpha1.RollbackRequest, flaw error) {
	decoder := json.NewDecoder(strings.NewReader(f.module.Annotations[v1alpha1.AnnotationRollback]))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&request); {
	case err != nil || request.Revision < 1:
		return request, errors.New(`write it like {"revision": 3, "withData": true}, or use belay rollback`)
	case f.deleting():
		return request, errors.New("the Module is being deleted")
	case f.op == nil || request.Revision > max(f.op.Revision, f.good()):
		return request, fmt.Errorf("the Module has no revision %d; choose one from belay history", request.Revision)
	case f.halfRestored() && !request.WithData && !request.KeepData:
		return request, errors.New("the data may be half restored; set withData, or keepData to start on it as it is")
	case request.WithData && f.status.BackupOf(request.Revision) == nil:
		return request, fmt.Errorf("there is no backup of revision %d; choose one from belay history", request.Revision)
	}
	return request, nil
}

func (f *facts) rollbackFlawed() bool {
	if !f.rollbackAsked() {
		return false
	}
	_, flaw := f.rollbackRequest()
	return flaw != nil
}

func (c *controller) refuseRollback(ctx context.Context, f *facts) (rules.Outcome, error) {
	_, flaw := f.rollbackRequest()
	c.Events.Eventf(f.module, corev1.EventTypeWarning, "RollbackRefused", "the annotation %s was dropped: %v", v1alpha1.AnnotationRollback, flaw)
	return c.clear(v1alpha1.AnnotationRollback)(ctx, f)
}

// beginRollback counts the spec as it is now as tried, or a change that was waiting would undo the rollback at once.
func beginRollback(_ context.Context, f *facts) (rules.Outcome, error) {
	request, _ := f.rollbackRequest()
	recovery := &v1alpha1.Recovery{To: request.Revision, Request: f.module.Annotations[v1alpha1.AnnotationRollback], SkipSave: request.SkipSave, Cause: f.op.Error}
	if earlier := f.status.Recovery; earlier != nil {
		if recovery.Cause = earlier.Cause; f.halfRestored() {
			recovery.Series, recovery.FailedState = earlier.Series, earlier.FailedState
		}
	}
	if request.WithData {
		recovery.Data = f.status.BackupOf(request.Revision).DeepCopy()
		f.repin(recovery.Data)
	}
	f.beginRecovery(recovery)
	f.op.Request, f.op.Retry, f.op.Inputs = f.request, f.module.Annotations[v1alpha1.AnnotationRetry], ""
	if f.unmet == "" && f.flaw == nil {
		f.op.Imports = f.importsDigest()
	}
	return rules.Acted()
}

func recoveredCondition(f *facts) metav1.Condition {
	condition, recovery := metav1.Condition{Type: v1alpha1.ConditionRecovered}, f.status.Recovery
	if recovery == nil {
		return condition
	}
	data := ""
	if saved := recovery.Data; saved != nil {
		data = fmt.Sprintf(", with the data as of %s from the backup %s", moment(saved.Time), saved.ID)
		if recovery.FailedState != "" {
			data += "; what was written since is in the backup " + recovery.FailedState
		}
	}
	switch {
	case f.running():
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, reasonRecovering, fmt.Sprintf("returning to revision %d%s", recovery.To, data)
	case f.failed():
		condition.Status, condition.Reason = metav1.ConditionFalse, f.op.Error.Reason
		condition.Message = fmt.Sprintf("the return to revision %d failed: %s. %s; %s tries it again", recovery.To, f.op.Error.Message, f.aftermath(), f.retryCommand())
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "RolledBack", fmt.Sprintf("revision %d is revision %d again%s", f.status.Revision, recovery.To, data)
		if recovery.Data != nil {
			condition.Reason = "Restored"
		}
	}
	return condition
}

// aftermath says what a failed recovery has left.
func (f *facts) aftermath() string {
	switch recovery := f.status.Recovery; {
	case f.halfRestored():
		return "The data may be half restored, so the writers stay stopped and no upgrade begins"
	case f.op.Stage == "" && recovery.Data != nil:
		return "The data is restored, as of " + moment(recovery.Data.Time)
	case f.op.Stage == v1alpha1.StageSave:
		return "The data is unchanged and the writers are stopped; " + f.command("rollback module/"+f.module.Name+" --with-data --skip-save") + " restores without saving it"
	case f.op.Stopped:
		return "The data is unchanged, and the writers may be stopped"
	}
	return "The data is unchanged"
}
