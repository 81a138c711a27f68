package schedule

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/drill"
)

// drillSet drills what the newest good run has stored. If no such run is on record, it takes the target's latest backup.
func (c controller) drillSet(ctx context.Context, f *facts) (*v1alpha1.ActionSet, error) {
	set, own := f.mainSet(), f.schedule.Spec.Drill
	made := set.Spec.Actions
	if run := f.newestRun(); run != nil {
		made = nil
		for i, action := range run.Status.Actions {
			call := *run.Call(i)
			call.Artifacts, call.Backup = action.Artifacts, cmp.Or(action.Backup, &v1alpha1.BackupSummary{}).ID
			made = append(made, call)
		}
	} else if made[0].Repository == "" || made[0].Object.KnownKind() == v1alpha1.KindNamespace {
		return nil, errs.New(errs.NoMatch, "no run is on record whose backup could be drilled")
	}
	options := map[string]string{}
	if maps.Copy(options, own.Options); own.Query != "" {
		options["query"] = own.Query
	}
	set.Spec.Actions, set.Spec.Timeout, set.Labels = nil, own.Timeout, map[string]string{v1alpha1.LabelMaintenance: drill.Label}
	for _, call := range made {
		actions, err := blueprint.Of(ctx, c.Cache, f.schedule.Namespace, &call)
		if err != nil {
			return nil, err
		}
		call.PodOverride = cmp.Or(own.PodOverride, call.PodOverride)
		set.Spec.Actions = append(set.Spec.Actions, drill.Call(call, actions, options, len(made) > 1, c.InCluster()))
	}
	return set, nil
}

func (f *facts) newestRun() *v1alpha1.ActionSet {
	for i := range f.sets {
		if set := &f.sets[i]; f.main().owns(set) && set.Status.State == v1alpha1.StateComplete && set.DeletionTimestamp.IsZero() {
			return set
		}
	}
	return nil
}

func (f *facts) drills() *lane { return f.lanes[slices.Index(tasks, drill.Label)] }

// noteDrills counts a drill that a person has retried, too.
func noteDrills(f *facts) {
	for i := range f.sets {
		if set := &f.sets[i]; f.drills().owns(set) && set.Status.State.Finished() {
			if results := drill.Results(set); len(results) > 0 && (len(f.status.Drill.Results) == 0 || !results[0].Time.Before(&f.status.Drill.Results[0].Time)) {
				f.status.Drill.Results = results
				return
			}
		}
	}
}

func drilledCondition(f *facts) metav1.Condition {
	l, condition := f.drills(), metav1.Condition{Type: v1alpha1.ConditionDrilled}
	results := f.status.Drill.Results
	switch {
	case l.line == "":
	case l.LastFailed() && (l.LastRun.Error.Reason != string(errs.NoMatch) || f.status.LastSuccess != nil):
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, l.LastRun.Error.Reason, l.describeFailure()
	case slices.ContainsFunc(results, func(result v1alpha1.DrillResult) bool { return !result.Passed }): // while the next is under way
		was := meta.FindStatusCondition(f.status.Conditions, condition.Type)
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, string(errs.Failed), results[0].ActionSet+" failed"
		if was != nil && was.Status == metav1.ConditionFalse {
			condition = *was
		}
	case len(results) == 1:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "Passed", "the last drill passed, and its restore took "+results[0].RestoreTime
	case len(results) > 1:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "Passed", fmt.Sprintf("the last drill passed for %d backups", len(results))
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, "NotYet", "no backup has been drilled yet"
	}
	return condition
}
