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

// drillSet returns an ActionSet that drills what the newest successful run has stored. If that run's ActionSet no longer exists, it
// drills the target's latest backup.
func (c controller) drillSet(ctx context.Context, f *facts) (*v1alpha1.ActionSet, error) {
	set := f.mainSet()
	spec := f.schedule.Spec.Drill
	backups := set.Spec.Actions
	dumped := map[int]bool{}
	if run := f.newestRun(); run != nil {
		backups = nil
		for i, action := range run.Status.Actions {
			call := *run.Call(i)
			call.Artifacts = action.Artifacts
			call.Backup = cmp.Or(action.Backup, &v1alpha1.BackupSummary{}).ID
			dumped[i] = action.DumpedWorkload != nil
			backups = append(backups, call)
		}
	} else if backups[0].Repository == "" || backups[0].Object.KnownKind() == v1alpha1.KindNamespace {
		return nil, errs.New(errs.NoMatch, "no run is on record whose backup could be drilled")
	}
	options := map[string]string{}
	maps.Copy(options, spec.Options)
	if spec.Query != "" {
		options["query"] = spec.Query
	}
	set.Spec.Actions = nil
	set.Spec.Timeout = spec.Timeout
	set.Labels = map[string]string{v1alpha1.LabelMaintenance: drill.Label}
	for i, call := range backups {
		actions, err := blueprint.Of(ctx, c.Cache, f.schedule.Namespace, &call)
		if err != nil {
			return nil, err
		}
		call.PodOverride = cmp.Or(spec.PodOverride, call.PodOverride)
		var member *drill.Member
		if len(backups) > 1 {
			member = &drill.Member{Dumped: dumped[i]}
		}
		set.Spec.Actions = append(set.Spec.Actions, drill.Call(call, actions, options, member, c.InCluster()))
	}
	asked := slices.ContainsFunc(set.Spec.Actions, func(call v1alpha1.Action) bool { return call.Options["query"] != "" })
	if options["query"] != "" && !asked {
		return nil, errs.New(errs.Invalid, "no member of the backup has a dump that could answer the drill's query; "+
			"remove spec.drill.query, or give the database its Blueprint")
	}
	return set, nil
}

// newestRun returns the newest successful run of the Schedule's action, or nil.
func (f *facts) newestRun() *v1alpha1.ActionSet {
	for i := range f.sets {
		if set := &f.sets[i]; f.main().owns(set) && set.Status.State == v1alpha1.StateComplete && set.DeletionTimestamp.IsZero() {
			return set
		}
	}
	return nil
}

func (f *facts) drills() *lane { return f.lanes[slices.Index(tasks, drill.Label)] }

// recordDrills copies the results of the newest finished drill into status. A drill that a user has retried counts too.
func recordDrills(f *facts) {
	for i := range f.sets {
		set := &f.sets[i]
		if !f.drills().owns(set) || !set.Status.State.Finished() {
			continue
		}
		results := drill.Results(set)
		recorded := f.status.Drill.Results
		if len(results) > 0 && (len(recorded) == 0 || !results[0].Time.Before(&recorded[0].Time)) {
			f.status.Drill.Results = results
			return
		}
	}
}

func drilledCondition(f *facts) metav1.Condition {
	l := f.drills()
	condition := metav1.Condition{Type: v1alpha1.ConditionDrilled}
	results := f.status.Drill.Results
	ofCopy := slices.IndexFunc(f.copies, func(each *replica) bool { return each.drills.LastFailed() })
	switch {
	case l.cronLine == "":
	case ofCopy >= 0:
		failed := f.copies[ofCopy].drills
		condition.Status, condition.Reason = metav1.ConditionFalse, failed.LastRun.Error.Reason
		condition.Message = "in the copy " + failed.copyName() + ", " + failed.describeFailure()
	case l.LastFailed() && (l.LastRun.Error.Reason != string(errs.NoMatch) || f.status.LastSuccess != nil):
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, l.LastRun.Error.Reason, l.describeFailure()
	case slices.ContainsFunc(results, func(result v1alpha1.DrillResult) bool { return !result.Passed }): // the next drill is running
		was := meta.FindStatusCondition(f.status.Conditions, condition.Type)
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, string(errs.Failed), results[0].ActionSet+" failed"
		if was != nil && was.Status == metav1.ConditionFalse {
			condition = *was
		}
	case len(results) == 1:
		condition.Status, condition.Reason = metav1.ConditionTrue, "Passed"
		condition.Message = "the last drill passed, and its restore took " + results[0].RestoreTime
	case len(results) > 1:
		condition.Status, condition.Reason = metav1.ConditionTrue, "Passed"
		condition.Message = fmt.Sprintf("the last drill passed for %d backups", len(results))
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionUnknown, "NotYet", "no backup has been drilled yet"
	}
	return condition
}
