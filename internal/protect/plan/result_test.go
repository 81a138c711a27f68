package plan

import (
	"testing"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestWhatFollowsAnActionsLastStep(t *testing.T) {
	stored := []v1alpha1.PhaseStatus{{Snapshots: []v1alpha1.Snapshot{{ID: "a"}}}}
	drilled := func() v1alpha1.ActionStatus { return v1alpha1.ActionStatus{Restored: &v1alpha1.BackupSummary{}} }
	for name, c := range map[string]struct {
		call                     v1alpha1.Action
		status                   v1alpha1.ActionStatus
		left                     time.Duration
		recordDue, nothingStored bool
	}{
		"data needs a record":              {status: v1alpha1.ActionStatus{Phases: stored}, recordDue: true},
		"a worker has written the record":  {status: v1alpha1.ActionStatus{Phases: stored, Backup: &v1alpha1.BackupSummary{}}},
		"a plain command needs none":       {},
		"a backup has to store something":  {call: v1alpha1.Action{Purpose: v1alpha1.PurposePreUpgrade}, nothingStored: true},
		"a drill is recorded":              {call: v1alpha1.Action{Drill: true}, status: drilled(), left: time.Hour, recordDue: true},
		"a drill near its deadline is not": {call: v1alpha1.Action{Drill: true}, status: drilled(), left: time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			a := actionOf(c.call, c.status)
			recordDue, err := a.Conclude(budget.Start(a.Now, c.left))
			testkit.Equal(t, recordDue, c.recordDue)
			testkit.Equal(t, errs.Is(err, errs.NothingStored), c.nothingStored)
		})
	}
}
