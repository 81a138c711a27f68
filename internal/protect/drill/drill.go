// Package drill says how a backup is drilled, and reads how that went.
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

// Options are those that say how to drill, and so never choose a backup.
var Options = []string{"query", "queryDatabase", "serverArgs", "scratch", "size", "storageClass"}

// Call drills what a call of the action backup has stored. actions are its Blueprint's. If those
// have no verify, the backup is drilled as plain files. options win over the backup's; the member of a namespace takes those that it knows.
func Call(made v1alpha1.Action, actions blueprint.Actions, options map[string]string, member, cluster bool) v1alpha1.Action {
	call := *made.DeepCopy()
	call.Name, call.Drill, call.Purpose, call.ReadBack, call.Restore = v1alpha1.ActionVerify, true, "", false, nil
	if _, own := actions[call.Name]; !own && call.Repository != "" {
		call.Blueprint, call.InlineBlueprint, call.Artifacts = Plain(cluster), nil, nil
		actions = blueprint.Builtin(call.Blueprint)
	}
	if call.Options = blueprint.Accepted(actions[call.Name], call.Options); member {
		options = blueprint.Accepted(actions[call.Name], options)
	}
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

// Results has one for each drill of a finished set that has got as far as its backup.
func Results(set *v1alpha1.ActionSet) (results []v1alpha1.DrillResult) {
	for i := range set.Status.Actions {
		if result, found := ResultOf(set, i); found {
			results = append(results, result)
		}
	}
	return results
}

// ResultOf is that of one action. A drill that a person has stopped says nothing of the backup.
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
	} else if action.Error != nil {
		result.Reason = action.Error.Reason
	}
	return result, true
}

// restoreTime is what the phases say that the restore took or, if none does, their own time.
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
