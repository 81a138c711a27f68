package storage

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestDrillFailsWithoutAnImageForItsDatabase(t *testing.T) {
	const key = protocol.OutputFiles + "postgres"
	failure := span{0, 100}.subJob(taskOpen, key).Name + ".failure"
	call := function.Call{
		Action: &v1alpha1.Action{},
		Status: &v1alpha1.ActionStatus{Phases: []v1alpha1.PhaseStatus{{Func: drillFiles.Name, Output: map[string]string{key: "postgres:18"}}}},
		Phase:  &v1alpha1.PhaseStatus{Stages: &v1alpha1.Stages{Notes: map[string]string{failure: string(errs.ImageUnavailable) + " the pull failed"}}},
	}
	_, err := reconcileDrillDatabases(t.Context(), call)
	testkit.Because(t, err, errs.ImageUnavailable, "the pull failed", "acceptUnopened=true")

	call.Action.Options = map[string]string{"acceptUnopened": "true"}
	move, err := reconcileDrillDatabases(t.Context(), call)
	testkit.Must(t, err)
	move.Note()
	testkit.Names(t, strings.Join(call.Phase.Warnings, "\n"), "the files of postgres were not opened")
}
