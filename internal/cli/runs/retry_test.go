package runs

import (
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestCallsToRetry(t *testing.T) {
	restore := func(overwrite bool) v1alpha1.Action {
		return v1alpha1.Action{Name: "restore", Repository: "main", Restore: &v1alpha1.RestoreOptions{Overwrite: overwrite}}
	}
	backup := v1alpha1.Action{Name: "backup", Repository: "main"}
	drill := v1alpha1.Action{Name: "restore", Repository: "main", Drill: true}
	complete, failed := v1alpha1.ActionStatus{State: v1alpha1.StateComplete}, v1alpha1.ActionStatus{State: v1alpha1.StateFailed}
	written := v1alpha1.ActionStatus{State: v1alpha1.StateFailed, TargetWritten: true}
	type calls = []v1alpha1.Action
	type statuses = []v1alpha1.ActionStatus
	for name, test := range map[string]struct {
		calls     calls
		statuses  statuses
		overwrite bool
		want      calls
	}{
		"a call that succeeded is left out":     {calls{backup, restore(false)}, statuses{complete}, false, calls{restore(false)}},
		"one failed member repeats the call":    {calls{backup}, statuses{complete, failed, complete}, false, calls{backup}},
		"a refused restore gets no consent":     {calls{restore(false)}, statuses{failed}, false, calls{restore(false)}},
		"a restore may replace its own data":    {calls{restore(false)}, statuses{written}, false, calls{restore(true)}},
		"--overwrite is only for real restores": {calls{restore(false), backup, drill}, nil, true, calls{restore(true), backup, drill}},
	} {
		t.Run(name, func(t *testing.T) {
			set := &v1alpha1.ActionSet{}
			set.Spec.Actions, set.Status.Actions = test.calls, test.statuses
			testkit.Equal(t, callsToRetry(set, test.overwrite), test.want)
		})
	}
}
