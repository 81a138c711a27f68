package plan

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/testkit"
)

func actionOf(call v1alpha1.Action, status v1alpha1.ActionStatus) Action {
	status.Name = call.Name
	set := &v1alpha1.ActionSet{Spec: v1alpha1.ActionSetSpec{Actions: []v1alpha1.Action{call}}}
	set.Namespace = "shop"
	set.Status.Actions = []v1alpha1.ActionStatus{status}
	return (&Run{Set: set, Cluster: true}).Actions()[0]
}

func TestWhatAnActionLocks(t *testing.T) {
	repository := lock.ForRepository("id")
	shared := LockUse{Name: repository}
	target := func(scope string, exclusive bool) LockUse {
		return LockUse{lock.Targets, lock.Use{Scope: scope, Exclusive: exclusive}}
	}
	for name, c := range map[string]struct {
		call     v1alpha1.Action
		function string
		want     []LockUse
	}{
		"a backup shares": {v1alpha1.Action{Name: "backup"}, "Task", []LockUse{shared, target("shop/db", false), target("shop/pvc/data", false)}},
		"a restore has its target alone": {
			v1alpha1.Action{Name: "restore"}, "Task", []LockUse{shared, target("shop/db", true), target("shop/pvc/data", true)},
		},
		"a drill has no target":      {v1alpha1.Action{Name: "verify", Drill: true}, "Task", []LockUse{shared}},
		"a function declares a lock": {v1alpha1.Action{Name: "tidy"}, "PruneRepository", []LockUse{{repository, lock.Use{Exclusive: true}}}},
		"a check makes way":          {v1alpha1.Action{Name: "check"}, "Task", []LockUse{{repository, lock.Use{Exclusive: true, Preemptible: true}}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.call.Repository = "main"
			status := v1alpha1.ActionStatus{RepositoryID: "id", Target: "shop/db", Claims: []string{"data"}, Phases: []v1alpha1.PhaseStatus{{Func: c.function}}}
			testkit.Equal(t, actionOf(c.call, status).LockUses(), c.want)
		})
	}
}

func TestWhatARestoreOfVolumesAsksOfTheController(t *testing.T) {
	disturbance := &v1alpha1.Failure{Reason: "Disturbed"}
	for name, c := range map[string]struct {
		state    v1alpha1.VolumeRestore
		unlocked string
		watching bool
	}{
		"nothing before its PVCs are chosen": {state: v1alpha1.VolumeRestore{Stage: v1alpha1.StageRead}},
		"the locks that it lacks":            {state: v1alpha1.VolumeRestore{Stage: v1alpha1.StageStopping}, unlocked: "wal"},
		"to be watched while it writes":      {state: v1alpha1.VolumeRestore{Stage: v1alpha1.StageQuiet}, watching: true},
		"nothing once it has written":        {state: v1alpha1.VolumeRestore{Stage: v1alpha1.StageWritten}},
		"only to end once it is disturbed":   {state: v1alpha1.VolumeRestore{Stage: v1alpha1.StageStopping, Disturbance: disturbance}},
	} {
		t.Run(name, func(t *testing.T) {
			c.state.Volumes = []v1alpha1.Volume{{Claim: "data"}, {Claim: "wal"}}
			a := actionOf(v1alpha1.Action{Name: "restore"}, v1alpha1.ActionStatus{
				Claims: []string{"data"}, VolumeRestore: &c.state, Phases: []v1alpha1.PhaseStatus{{Func: "Task"}, {Func: "StopWorkloads"}},
			})
			testkit.Equal(t, strings.Join(a.Unlocked(), " "), c.unlocked)
			testkit.Equal(t, a.GuardState().Watching, c.watching)
			testkit.Equal(t, a.GuardState().Aborted, c.state.Disturbance)
		})
	}
}
