package plan

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
)

// StoreFindings keeps in status what a worker has found out about the backup that it read, whether or not it has succeeded.
func (a Action) StoreFindings(result protocol.Result) {
	if read := result.Restored; read != nil {
		a.Restored = &v1alpha1.BackupSummary{ID: read.ID, Bytes: read.Bytes, Files: read.Files, Live: read.Live}
	}
	if guard := a.Guard(); guard != nil && result.Survey != nil {
		guard.Begin(a.ActionStatus, result.Survey)
	}
}

// StoreParts keeps in status what a worker that has succeeded has written to the repository.
func (a Action) StoreParts(phase *v1alpha1.PhaseStatus, result protocol.Result) {
	for _, part := range result.Parts {
		phase.Snapshots = append(phase.Snapshots, v1alpha1.Snapshot{
			ID: part.Snapshot, Kind: string(part.Kind), Name: part.Name, Path: part.Path, Bytes: part.Bytes, Files: part.Files, Live: part.Live,
			Consistency: string(part.Consistency),
		})
	}
	if result.Recorded {
		bytes, files := backup.Total(a.parts())
		a.Backup = &v1alpha1.BackupSummary{ID: a.BackupID(), Bytes: bytes, Files: files, Live: backup.AnyLive(a.parts())}
		a.Backup.Consistency = string(backup.ConsistencyOf(a.parts()))
		setVerified(a.Backup, result.Verified, result.EndTime)
	}
}

func (a Action) parts() []backup.Part {
	var parts []backup.Part
	for _, step := range a.Steps() {
		for _, stored := range step.Snapshots {
			parts = append(parts, backup.Part{
				Snapshot: stored.ID, Kind: backup.Kind(stored.Kind), Name: stored.Name, Path: stored.Path, Bytes: stored.Bytes,
				Files: stored.Files, Live: stored.Live, Consistency: backup.Consistency(stored.Consistency),
			})
		}
	}
	return parts
}

// Conclude is called once all steps have succeeded. It reports whether a step has yet to record the result in the repository.
func (a Action) Conclude(left budget.Budget) (recordDue bool, _ error) {
	switch {
	case len(a.parts()) > 0:
		return a.Backup == nil, nil
	case a.Spec.Purpose != "":
		return false, errs.New(errs.NothingStored,
			"the action stored nothing in the repository, so there is no backup; a phase has to call BackupFiles or `kando backup-stream`")
	case a.drilledBackup():
		setVerified(a.Restored, backup.VerifiedRestore, a.Now)
		return !left.Expired(a.Now.Add(drillRecordTime)), nil
	}
	return false, nil
}

// Excuse returns the warning that stands in for a step's failure, or nothing if the failure counts.
// A drill has passed even if its result cannot be stored, as on read-only media.
func (a Action) Excuse(role v1alpha1.Role, failure *v1alpha1.Failure) string {
	if !a.recordsDrill(role) {
		return ""
	}
	return "the drill has passed, but that could not be noted in the repository, so the backup does not show as verified by it: " + failure.Message
}

// Advice tells the user how to go on after the action has failed, if it has left data half written or a workload stopped.
func (a Action) Advice() string {
	if !a.Cluster {
		return ""
	}
	return volume.Advice(a.Set, a.host(""), a.ActionStatus)
}

// DropReplaced returns the next move towards deleting the data that a restore has replaced, as far as its workloads are ready again.
func (a Action) DropReplaced(ctx context.Context) (rules.Move, error) {
	return volume.DropReplaced(ctx, a.API, a.host(""), a.ActionStatus)
}

// drillRecordTime is what has to be left of a drill's timeout for its result to be stored in the repository.
const drillRecordTime = 30 * time.Second

// drilledBackup reports whether the action is a drill of a backup in a repository, and has stored nothing itself.
// The record step of such an action records the result in the repository.
func (a Action) drilledBackup() bool {
	return a.Spec.Drill && a.Restored != nil && len(a.parts()) == 0
}

// recordsDrill reports whether a step only stores a drill's result.
func (a Action) recordsDrill(role v1alpha1.Role) bool {
	return role == v1alpha1.RoleRecord && a.drilledBackup()
}

func setVerified(summary *v1alpha1.BackupSummary, level backup.Verification, at time.Time) {
	if level != "" {
		summary.Verified = string(level)
		summary.VerifiedTime = new(metav1.NewTime(at.Truncate(time.Second)))
	}
}
