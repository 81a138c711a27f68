package module

import (
	"fmt"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestRollbacksDoNotCrowdOutTheLastBackup(t *testing.T) {
	history := make([]v1alpha1.ActionSet, keptRuns+2)
	for i := range history {
		history[i].Name, history[i].Status.State, history[i].Spec.Actions = fmt.Sprint(i), v1alpha1.StateComplete, make([]v1alpha1.Action, 1)
		if i >= keptRuns {
			history[i].Spec.Actions[0].Purpose = v1alpha1.PurposePreUpgrade
		}
	}
	testkit.Equal(t, runToTrim(history).Name, fmt.Sprint(keptRuns+1))
}
