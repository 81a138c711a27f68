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

func (f *protectionFacts) recovering() bool { return f.running() && f.status.Recovery != nil }

func (f *protectionFacts) recoveryFailed() bool { return f.failed() && f.status.Recovery != nil }

// halfRestored reports whether a restore has failed after it began to write. No upgrade may begin then, since that would start the
// application on a mix of old and new data.
func (f *protectionFacts) halfRestored() bool {
	return f.status.HalfRestored() && !f.deleting()
}

// beginRecovery replaces the operation with a recovery. It copies the last operation's digests, so that the failed version is not
// tried again until the spec or an input changes.
func (f *protectionFacts) beginRecovery(recovery *v1alpha1.Recovery) {
	last := f.op
	f.op = &v1alpha1.Operation{
		ID: rand.String(10), State: v1alpha1.StateRunning, Request: last.Request, Imports: last.Imports, Retry: last.Retry, Inputs: last.Inputs,
		Revision: last.Revision, Base: last.Base, Stopped: last.Stopped, Unsettled: last.Unsettled,
	}
	recovery.From = cmp.Or(recovery.From, max(last.Revision, f.lastGoodRevision()))
	f.status.Operation = f.op
	f.status.Recovery = recovery
	f.status.Fault = nil
	if recovery.Data == nil {
		f.enterStage(stageApply)
		return
	}
	f.startBudget(dataTimeout(cmp.Or(f.protection(), &recovery.Data.Protection)))
	f.enterStage(v1alpha1.StageVerify)
}

func (f *protectionFacts) recoveryRetried() bool {
	return f.recoveryFailed() && !f.deleting() && f.op.Retry != f.module.Annotations[v1alpha1.AnnotationRetry]
}

// retryRecovery starts a failed recovery again. It never restores twice: once the data is back, the application may have written to it.
func retryRecovery(f *facts) {
	recovery := f.status.Recovery
	restored := f.op.Stage == stageApply
	f.refreshProtection(recovery.Data)
	f.beginRecovery(recovery)
	f.op.Retry = f.module.Annotations[v1alpha1.AnnotationRetry]
	if restored {
		f.op.Steps = nil
		f.enterStage(stageApply)
	}
}

// refreshProtection copies the current spec.protect into a backup's record, unless it names another Blueprint or target.
// So a person can correct an option, a pod's settings or the writers, but cannot redirect the restore.
func (f *protectionFacts) refreshProtection(saved *v1alpha1.RevisionBackup) {
	current := f.protection()
	if saved == nil || current == nil {
		return
	}
	was := &saved.Protection.Action
	if current.Action.Blueprint == was.Blueprint && equality.Semantic.DeepEqual(current.Action.Object, was.Object) {
		saved.Protection = *current.DeepCopy()
	}
}

// rollbackRequested reports whether the rollback annotation is waiting to be acted on. It is false during another recovery.
func (f *protectionFacts) rollbackRequested() bool {
	return f.module.Annotations[v1alpha1.AnnotationRollback] != "" && !f.rollbackRecorded() && !f.recovering()
}

func (f *protectionFacts) rollbackRecorded() bool {
	recovery := f.status.Recovery
	return recovery != nil && recovery.Request != "" && recovery.Request == f.module.Annotations[v1alpha1.AnnotationRollback]
}

func (f *protectionFacts) rollbackRequest() (request v1alpha1.RollbackRequest, err error) {
	decoder := json.NewDecoder(strings.NewReader(f.module.Annotations[v1alpha1.AnnotationRollback]))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&request)
	switch {
	case err != nil || request.Revision < 1:
		return request, errors.New(`write it like {"revision": 3, "withData": true}, or use belay rollback`)
	case f.deleting():
		return request, errors.New("the Module is being deleted")
	case f.op == nil || request.Revision > max(f.op.Revision, f.lastGoodRevision()):
		return request, fmt.Errorf("the Module has no revision %d; choose one from belay history", request.Revision)
	case f.halfRestored() && !request.WithData && !request.KeepData:
		return request, errors.New("the data may be half restored; set withData, or keepData to start on it as it is")
	case request.WithData && f.status.BackupOf(request.Revision) == nil:
		return request, fmt.Errorf("there is no backup of revision %d; choose one from belay history", request.Revision)
	}
	return request, nil
}

func (f *protectionFacts) rollbackInvalid() bool {
	if !f.rollbackRequested() {
		return false
	}
	_, err := f.rollbackRequest()
	return err != nil
}

func (c *controller) refuseRollback(ctx context.Context, f *facts) (rules.Outcome, error) {
	_, err := f.rollbackRequest()
	c.Events.Eventf(f.module, corev1.EventTypeWarning, "RollbackRefused", "the annotation %s was dropped: %v", v1alpha1.AnnotationRollback, err)
	return c.clearAnnotation(v1alpha1.AnnotationRollback)(ctx, f)
}

// beginRollback starts the recovery that the annotation asks for. It records the current spec as tried, because a change that was
// waiting would otherwise undo the rollback at once.
func beginRollback(f *facts) {
	request, _ := f.rollbackRequest()
	recovery := &v1alpha1.Recovery{
		To: request.Revision, Request: f.module.Annotations[v1alpha1.AnnotationRollback], SkipSave: request.SkipSave, Cause: f.op.Error,
	}
	if earlier := f.status.Recovery; earlier != nil {
		recovery.Cause = earlier.Cause
		if f.halfRestored() {
			recovery.Series, recovery.FailedState = earlier.Series, earlier.FailedState
		}
	}
	if request.WithData {
		recovery.Data = f.status.BackupOf(request.Revision).DeepCopy()
		f.refreshProtection(recovery.Data)
	}
	f.beginRecovery(recovery)
	f.op.Request = f.specDigest
	f.op.Retry = f.module.Annotations[v1alpha1.AnnotationRetry]
	f.op.Inputs = ""
	if f.met() {
		f.op.Imports = f.importsDigest()
	}
}

func recoveredCondition(f *facts) metav1.Condition {
	condition, recovery := metav1.Condition{Type: v1alpha1.ConditionRecovered}, f.status.Recovery
	if recovery == nil {
		return condition
	}
	data := ""
	if saved := recovery.Data; saved != nil {
		data = fmt.Sprintf(", with the data as of %s from the backup %s", formatTime(saved.Time), saved.ID)
		if recovery.FailedState != "" {
			data += "; what was written since is in the backup " + recovery.FailedState
		}
	}
	switch {
	case f.running():
		condition.Status, condition.Reason = metav1.ConditionUnknown, reasonRecovering
		condition.Message = fmt.Sprintf("returning to revision %d%s", recovery.To, data)
	case f.failed():
		condition.Status, condition.Reason = metav1.ConditionFalse, f.op.Error.Reason
		condition.Message = fmt.Sprintf("the return to revision %d failed: %s. %s; %s tries it again", recovery.To, f.op.Error.Message,
			f.describeFailedRecovery(), f.retryCommand())
	default:
		condition.Status, condition.Reason = metav1.ConditionTrue, "RolledBack"
		condition.Message = fmt.Sprintf("revision %d is revision %d again%s", f.status.Revision, recovery.To, data)
		if recovery.Data != nil {
			condition.Reason = "Restored"
		}
	}
	return condition
}

// describeFailedRecovery says in what state a failed recovery has left the data and the writers.
func (f *protectionFacts) describeFailedRecovery() string {
	switch recovery := f.status.Recovery; {
	case f.halfRestored():
		return "The data may be half restored, so the writers stay stopped and no upgrade begins"
	case f.op.Stage == stageApply && recovery.Data != nil:
		return "The data is restored, as of " + formatTime(recovery.Data.Time)
	case f.op.Stage == v1alpha1.StageSave:
		return "The data is unchanged and the writers are stopped; " +
			f.command("rollback module/"+f.module.Name+" --with-data --skip-save") + " restores without saving it"
	case f.op.Stopped:
		return "The data is unchanged, and the writers may be stopped"
	}
	return "The data is unchanged"
}
