package actionset

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
)

// drillRecordTime is what has to be left of a drill's timeout for its result to be stored in the repository.
const drillRecordTime = 30 * time.Second

// drilledBackup reports whether the action is a drill of a backup in a repository, and has stored nothing itself.
// The record step of such an action records the result in the repository.
func (a action) drilledBackup() bool {
	return a.call.Drill && a.Restored != nil && len(a.parts()) == 0
}

// passDrill marks the backup as restored, and reports whether a step was added that says so in the repository.
func (a action) passDrill() bool {
	setVerified(a.Restored, backup.VerifiedRestore, a.facts.now)
	if a.facts.budget().Expired(a.facts.now.Add(drillRecordTime)) {
		return false
	}
	a.Record = pendingStep(v1alpha1.RoleRecord)
	return true
}

// recordsDrill reports whether the step only stores a drill's result. The drill has passed even if that fails, as on read-only media.
func (s step) recordsDrill() bool { return s.Role == v1alpha1.RoleRecord && s.action.drilledBackup() }

func setVerified(summary *v1alpha1.BackupSummary, level backup.Verification, at time.Time) {
	if level != "" {
		summary.Verified = string(level)
		summary.VerifiedTime = new(metav1.NewTime(at.Truncate(time.Second)))
	}
}
