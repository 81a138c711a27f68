// Package drill builds the action that drills a backup, which is a trial restore, and reads its result.
package drill

import (
	"cmp"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
)

// Label is the value of belay.dev/maintenance on a drill.
const Label = "drill"

// Options are the names of the options that say how to drill. They never select a backup.
var Options = []string{"at", "query", "queryDatabase", "serverArgs", "acceptUnopened", "scratch", "size", "storageClass"}

// Call returns the action that drills what a backup action has stored. actions are those of the backup's Blueprint; if they include no
// verify, the backup is drilled as plain files. options override the backup's options.
// It serves a Schedule whose action may have no repository, and so no listing that restore.MakeDrill could read.
func Call(made v1alpha1.Action, actions blueprint.Actions, options map[string]string, cluster bool) v1alpha1.Action {
	call := *made.DeepCopy()
	call.Name = v1alpha1.ActionVerify
	call.Drill = true
	call.Purpose = ""
	call.ReadBack = false
	call.Restore = nil
	if _, own := actions[call.Name]; !own && call.Repository != "" {
		call.Blueprint, call.InlineBlueprint, call.Artifacts = Plain(cluster), nil, nil
		actions = blueprint.Builtin(call.Blueprint)
	}
	call.Options = blueprint.Accepted(actions[call.Name], call.Options)
	maps.Copy(call.Options, options)
	return call
}

// Plain names the Blueprint that drills any backup as files.
func Plain(cluster bool) string {
	if cluster {
		return v1alpha1.BlueprintVolumes
	}
	return blueprint.Files
}

// Results returns the result of each drill in a finished ActionSet that got as far as finding its backup.
func Results(set *v1alpha1.ActionSet) (results []v1alpha1.DrillResult) {
	for i := range set.Status.Actions {
		if result, found := ResultOf(set, i); found {
			results = append(results, result)
		}
	}
	return results
}

// ResultOf returns the drill result of one action. An interrupted drill has none, since it says nothing about the backup.
func ResultOf(set *v1alpha1.ActionSet, index int) (_ v1alpha1.DrillResult, found bool) {
	action := &set.Status.Actions[index]
	if !set.Call(index).Drill || !action.State.Finished() || set.Status.EndTime == nil || action.Restored == nil && set.Call(index).Repository != "" ||
		action.Error != nil && action.Error.Reason == string(errs.Interrupted) {
		return v1alpha1.DrillResult{}, false
	}
	result := v1alpha1.DrillResult{
		Backup: cmp.Or(action.Restored, &v1alpha1.BackupSummary{}).ID, Passed: action.State == v1alpha1.StateComplete,
		Time: metav1.NewTime(set.Status.EndTime.Truncate(time.Second)), ActionSet: set.Namespace + "/" + set.Name,
	}
	if result.Passed {
		result.RestoreTime = budget.Format(restoreTime(action))
		if ready, err := time.ParseDuration(set.Annotations[v1alpha1.AnnotationReadyTime]); err == nil {
			result.ReadyTime = budget.Format(ready)
		}
	} else if action.Error != nil {
		result.Reason = action.Error.Reason
	}
	return result, true
}

// restoreTime returns the restore time that the phases report or, if none reports one, the duration of the phases.
func restoreTime(action *v1alpha1.ActionStatus) time.Duration {
	var stated, spent time.Duration
	for _, phase := range action.Phases {
		if own, err := time.ParseDuration(phase.Output[protocol.OutputRestoreTime]); err == nil {
			stated += max(own, time.Millisecond)
		}
		if phase.StartTime != nil && phase.EndTime != nil {
			spent += phase.EndTime.Sub(phase.StartTime.Time)
		}
	}
	return cmp.Or(stated, spent)
}
