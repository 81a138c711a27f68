package module

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/release"
)

const (
	// keptBackups is how many backups status lists, besides those of the last good revision.
	keptBackups = 5
	// maxBackupAge is how old a backup may be when the operator first sees that it has finished. An older one is taken again.
	maxBackupAge = longestOutage
)

// protectionFacts are all that a protected upgrade and a recovery need: neither depends on other Modules, or on an observation.
type protectionFacts struct {
	objectFacts
	// run is the ActionSet of the operation's stage, if the stage has one and it exists.
	run *v1alpha1.ActionSet
}

func (f *protectionFacts) protection() *v1alpha1.Protection { return f.module.Spec.Protect }

// protectionDigest identifies how the backup is taken. It leaves out onFailure and writers, which are read when the upgrade fails.
func (f *protectionFacts) protectionDigest() string {
	if f.protection() == nil {
		return ""
	}
	own := *f.protection()
	own.OnFailure, own.Writers = "", nil
	return release.Digest(own)
}

// backupSpecChanged reports whether spec.protect has changed while the upgrade still waits for its backup.
func (f *protectionFacts) backupSpecChanged() bool {
	return f.op.Stage == v1alpha1.StageBackup && f.op.Protection != f.protectionDigest()
}

func dataTimeout(protection *v1alpha1.Protection) time.Duration {
	if protection != nil {
		if limit, err := budget.Parse(string(protection.Timeout)); err == nil {
			return limit
		}
	}
	return budget.DefaultProtection
}

func (f *protectionFacts) beginBackup() {
	f.op.Steps = nil
	f.op.Protection = f.protectionDigest()
	f.startBudget(dataTimeout(f.protection()))
	f.enterStage(v1alpha1.StageBackup)
}

// backupPurpose labels a backup, so that the data of a failed upgrade is not taken for that of the last good revision.
func (f *protectionFacts) backupPurpose() v1alpha1.Purpose {
	if f.dirty() || f.status.Recovery != nil {
		return v1alpha1.PurposeFailedState
	}
	return v1alpha1.PurposePreUpgrade
}

// recordBackup lists the backup of the stage's ActionSet in status, as the data of the current revision.
func (f *protectionFacts) recordBackup(protection *v1alpha1.Protection) (id string) {
	saved := v1alpha1.RevisionBackup{
		Revision: max(f.op.Revision, f.lastGoodRevision()), Purpose: f.backupPurpose(),
		Time: metav1.NewTime(metatime.Time(f.run.Status.StartTime)).Rfc3339Copy(), Protection: *protection.DeepCopy(),
	}
	for i, action := range f.run.Status.Actions {
		saved.ID = action.Backup.ID
		if action.Member != nil {
			saved.ID = f.run.GroupID(action.Call)
		}
		if call := f.run.Call(i); call.Object.KnownKind() != v1alpha1.KindObjects {
			saved.Shares = append(saved.Shares,
				v1alpha1.BackupShare{
					ID: action.Backup.ID, Blueprint: call.Blueprint, Object: call.Object, Options: call.Options, Artifacts: action.Artifacts,
					DumpedWorkload: action.DumpedWorkload,
				})
		}
	}
	backups := append(slices.Clip(f.status.Backups), saved)
	if len(backups) > keptBackups {
		oldest := max(0, slices.IndexFunc(backups, func(b v1alpha1.RevisionBackup) bool { return b.Revision != f.lastGoodRevision() }))
		backups = slices.Delete(backups, oldest, oldest+1)
	}
	f.status.Backups = backups
	return saved.ID
}

// fail ends the operation and, in the same write, begins the recovery that onFailure asks for.
func (f *protectionFacts) fail(failure *v1alpha1.Failure) {
	op := f.op
	op.State, op.EndTime, op.Error = v1alpha1.StateFailed, metatime.Micro(f.now), failure
	if op.Uninstall || f.status.Recovery != nil {
		return
	}
	if !f.dirty() && !op.Unsettled {
		// The upgrade changed nothing, so no rollback will need its backup.
		f.status.Backups = slices.DeleteFunc(f.status.Backups, func(b v1alpha1.RevisionBackup) bool { return b.ID == op.Backup })
		return
	}
	if recovery := f.automaticRecovery(failure); recovery != nil {
		f.beginRecovery(recovery)
	}
}

// automaticRecovery is the recovery that follows a failed upgrade, or nil if a person has to choose.
func (f *protectionFacts) automaticRecovery(failure *v1alpha1.Failure) *v1alpha1.Recovery {
	if !f.dirty() || f.protection() == nil {
		return nil
	}
	if f.op.Held || f.deleting() || f.suspended() || failure.Reason == string(errs.Interrupted) {
		return nil
	}
	policy := f.protection().OnFailure
	backup := f.status.BackupOf(f.lastGoodRevision())
	switch {
	case policy == v1alpha1.OnFailureRollback:
		return &v1alpha1.Recovery{To: f.lastGoodRevision(), Cause: failure}
	case policy == v1alpha1.OnFailureRestore && backup != nil:
		return &v1alpha1.Recovery{To: f.lastGoodRevision(), Cause: failure, Data: backup.DeepCopy()}
	}
	return nil
}

// held reports whether a protected upgrade has failed half way, so that a person has to choose what happens next.
func (f *protectionFacts) held() bool {
	return f.failed() && !f.op.Uninstall && f.status.Recovery == nil && f.protection() != nil && f.dirty()
}

func formatTime(t metav1.Time) string { return t.UTC().Format(time.RFC3339) }

func (f *protectionFacts) describeChoices() string {
	rollback := "rollback module/" + f.module.Name
	text := fmt.Sprintf("Nothing more is changed. %s returns to revision %d and leaves the data as it is", f.command(rollback), f.lastGoodRevision())
	if saved := f.status.BackupOf(f.lastGoodRevision()); saved != nil {
		text += fmt.Sprintf("; %s also restores the backup %s, and discards what was written since %s", f.command(rollback+" --with-data"),
			saved.ID, formatTime(saved.Time))
	}
	return text + "; " + f.retryCommand() + " or a change to the spec goes forward"
}
