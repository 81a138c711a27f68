package maintain

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/testkit"
)

func TestHealthOfAnAction(t *testing.T) {
	end := time.Date(2026, 3, 1, 2, 0, 0, 0, time.UTC)
	damage := repostate.Health{Damage: repostate.Finding{Time: end, ActionSet: "shop/run", Message: "pack 1f"}}
	failed := func(function string, reason errs.Reason) v1alpha1.PhaseStatus {
		return v1alpha1.PhaseStatus{Func: function, State: v1alpha1.StateFailed, Error: &v1alpha1.Failure{Reason: string(reason), Message: "pack 1f"}}
	}
	checked := func(share restic.Share) v1alpha1.PhaseStatus {
		return v1alpha1.PhaseStatus{
			Func: "VerifyRepository", State: v1alpha1.StateComplete, Output: map[string]string{protocol.OutputCheckCount: "3", protocol.OutputRead: share.String()},
		}
	}
	for name, test := range map[string]struct {
		phase v1alpha1.PhaseStatus
		want  repostate.Health
	}{
		"a prune":                       {v1alpha1.PhaseStatus{Func: "PruneRepository", State: v1alpha1.StateComplete}, repostate.Health{LastPrune: end}},
		"a prune that ran out of time":  {failed("PruneRepository", errs.DeadlineExceeded), repostate.Health{}},
		"a check of a part":             {checked(restic.Share{}), repostate.Health{LastCheck: end, CheckCount: 4}},
		"a check of everything":         {checked(restic.Everything), repostate.Health{LastCheck: end, CheckCount: 4, SoundAt: end}},
		"a restore that met damage":     {failed("RestoreFiles", errs.Damaged), damage},
		"a good backup that met damage": {v1alpha1.PhaseStatus{Func: "BackupFiles", State: v1alpha1.StateComplete, Damage: "pack 1f"}, damage},
	} {
		t.Run(name, func(t *testing.T) {
			test.phase.EndTime = new(metav1.NewMicroTime(end))
			testkit.Equal(t, healthOf("shop/run", &v1alpha1.ActionStatus{Phases: []v1alpha1.PhaseStatus{test.phase}}), test.want)
		})
	}
}
