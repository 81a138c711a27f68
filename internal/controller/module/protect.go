package module

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/release"
)

const (
	// keptBackups is how many ways back status lists, besides that to the last good revision.
	keptBackups = 5
	// staleAfter is when a backup that the operator has only now seen the end of is taken again.
	staleAfter = longestOutage
)

func (f *facts) protection() *v1alpha1.Protection { return f.module.Spec.Protect }

// protectionDigest leaves out the policy, which counts as it is when the upgrade fails.
func (f *facts) protectionDigest() string {
	if f.protection() == nil {
		return ""
	}
	own := *f.protection()
	own.OnFailure, own.Writers = "", nil
	return release.Digest(own)
}

// good is the last revision that was ready, and dirty means that a later one may have been applied.
func (f *facts) good() int32 { return max(f.status.Revision, f.op.Base) }
func (f *facts) dirty() bool { return f.good() > 0 && f.op.Revision > f.good() }

// awaitsOtherBackup means that an upgrade has got no backup yet, and that the spec now asks for it in another way.
func (f *facts) awaitsOtherBackup() bool {
	return f.op.Stage == v1alpha1.StageBackup && f.op.Protection != f.protectionDigest()
}

func (f *facts) startBudget(limit time.Duration) {
	f.op.StartTime, f.op.Deadline = metatime.Micro(f.now), metatime.Micro(f.now.Add(limit))
	f.op.HeartbeatTime = nil
}

func dataTimeout(protection *v1alpha1.Protection) time.Duration {
	if protection != nil {
		if limit, err := budget.Parse(string(protection.Timeout)); err == nil {
			return limit
		}
	}
	return budget.DefaultProtection
}

// enter records the next stage, with the name of its ActionSet, before anything is done for it.
func (f *facts) enter(stage v1alpha1.Stage) {
	op := f.op
	if last := len(op.Steps) - 1; last >= 0 {
		op.Steps[last].Duration = budget.Format(f.now.Sub(op.Steps[last].StartTime.Time))
	}
	op.Stage, op.ActionSet, op.ActionSetUID, op.BlockedBy, op.LastError = stage, "", "", "", ""
	op.Stopped = op.Stopped || stage == v1alpha1.StageStop
	if stage == "" {
		f.startBudget(f.timeout(false))
		return
	}
	op.Steps = append(op.Steps, v1alpha1.OperationStep{Name: string(stage), StartTime: *metatime.Micro(f.now)})
	if stage != v1alpha1.StageStop && stage != v1alpha1.StageRevert {
		op.ActionSet = fmt.Sprintf("%s-%s-%s-%s", strings.TrimRight(fmt.Sprintf("%.30s", f.module.Name), ".-"), stage, f.now.UTC().Format("20060102-150405"), rand.String(5))
	}
}

func (f *facts) beginBackup() {
	f.op.Steps, f.op.Protection = nil, f.protectionDigest()
	f.startBudget(dataTimeout(f.protection()))
	f.enter(v1alpha1.StageBackup)
}

// purpose keeps what a failed upgrade has left from being taken for the data of the last good revision.
func (f *facts) purpose() v1alpha1.Purpose {
	if f.dirty() || f.status.Recovery != nil {
		return v1alpha1.PurposeFailedState
	}
	return v1alpha1.PurposePreUpgrade
}

// noteBackup lists what the stage's ActionSet has stored as the data of the present revision.
func (f *facts) noteBackup(protection *v1alpha1.Protection) (id string) {
	saved := v1alpha1.RevisionBackup{
		Revision: max(f.op.Revision, f.good()), Purpose: f.purpose(), Time: *metatime.Second(metatime.Time(f.run.Status.StartTime)), Protection: *protection.DeepCopy(),
	}
	for i, action := range f.run.Status.Actions {
		if saved.ID = action.Backup.ID; action.Member != nil {
			saved.ID = f.run.GroupID(action.Call)
		}
		if call := f.run.Call(i); call.Object.KnownKind() != v1alpha1.KindObjects {
			saved.Shares = append(saved.Shares, v1alpha1.BackupShare{ID: action.Backup.ID, Blueprint: call.Blueprint, Object: call.Object, Options: call.Options, Artifacts: action.Artifacts})
		}
	}
	backups := append(slices.Clip(f.status.Backups), saved)
	if i := slices.IndexFunc(backups, func(b v1alpha1.RevisionBackup) bool { return b.Revision != f.good() }); len(backups) > keptBackups {
		backups = slices.Delete(backups, max(i, 0), max(i, 0)+1)
	}
	f.status.Backups = backups
	return saved.ID
}

// fail ends the operation and, in the same write, begins what the policy asks for.
func (f *facts) fail(failure *v1alpha1.Failure) {
	op := f.op
	op.State, op.EndTime, op.Error = v1alpha1.StateFailed, metatime.Micro(f.now), failure
	switch {
	case op.Uninstall || f.status.Recovery != nil:
	case !f.dirty() && !op.Unsettled: // nothing was changed, so its backup is the way back from nothing
		f.status.Backups = slices.DeleteFunc(f.status.Backups, func(b v1alpha1.RevisionBackup) bool { return b.ID == op.Backup })
	case !f.dirty() || op.Held || f.protection() == nil || f.deleting() || f.suspended() || failure.Reason == string(errs.Interrupted):
	case f.protection().OnFailure == v1alpha1.OnFailureRollback:
		f.beginRecovery(&v1alpha1.Recovery{To: f.good(), Cause: failure})
	case f.protection().OnFailure == v1alpha1.OnFailureRestore && f.status.BackupOf(f.good()) != nil:
		f.beginRecovery(&v1alpha1.Recovery{To: f.good(), Cause: failure, Data: f.status.BackupOf(f.good()).DeepCopy()})
	}
}

// held means that a protected upgrade has failed half way, and a person has to choose.
func (f *facts) held() bool {
	return f.failed() && !f.op.Uninstall && f.status.Recovery == nil && f.protection() != nil && f.dirty()
}

func (f *facts) command(words string) string {
	return loop.Command(f.cluster, f.module.Namespace, words)
}

func (f *facts) retryCommand() string { return f.command("retry module/" + f.module.Name) }

func moment(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }

func (f *facts) waysOut() string {
	rollback := "rollback module/" + f.module.Name
	text := fmt.Sprintf("Nothing more is changed. %s returns to revision %d and leaves the data as it is", f.command(rollback), f.good())
	if saved := f.status.BackupOf(f.good()); saved != nil {
		text += fmt.Sprintf("; %s also restores the backup %s, and discards what was written since %s", f.command(rollback+" --with-data"), saved.ID, moment(saved.Time))
	}
	return text + "; " + f.retryCommand() + " or a change to the spec goes forward"
}
