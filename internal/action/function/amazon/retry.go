package amazon

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/cloud/rds"
)

// A restore that fails after it has begun to delete a database leaves the settings of that database in its plan alone.

// earlierPlans returns the plans that the same phase has made for the same database in the runs which this one retries, newest first.
func (f rdsFacts) earlierPlans(ctx context.Context) (plans []rdsPlan, _ error) {
	if f.Phase.Func != restoreName || !f.unplanned() || f.Set.Series() == string(f.Set.UID) {
		return nil, nil
	}
	var sets v1alpha1.ActionSetList
	if err := f.Operator.List(ctx, &sets, client.InNamespace(f.Set.Namespace)); err != nil {
		return nil, err
	}
	var phases []v1alpha1.PhaseStatus
	slices.SortFunc(sets.Items, func(a, b v1alpha1.ActionSet) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, set := range sets.Items {
		for _, action := range set.Status.Actions {
			if set.Series() == f.Set.Series() {
				phases = append(phases, action.Phases...)
			}
		}
	}
	for _, phase := range phases {
		if phase.Func != restoreName || phase.Name != f.Phase.Name {
			continue
		}
		plan, err := storedPlan.Get(function.Call{Phase: &phase})
		if err != nil {
			return nil, err
		}
		if strings.EqualFold(plan.Name, f.args.InstanceID) && plan.Replaces != "" {
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

// resumedPlan returns the earlier plan that knows the settings better than AWS does now, or nil.
func (f rdsFacts) resumedPlan() *rdsPlan {
	i := slices.IndexFunc(f.earlier, func(plan rdsPlan) bool {
		live := f.Database
		if live == nil {
			return true
		}
		halfDeleted := live.Serial == plan.Replaces && (live.Deleting() || len(live.Members) < len(plan.Members))
		halfBuilt := live.Mark == rds.Mark{Installation: f.Installation, Phase: plan.Phase}
		return halfDeleted || halfBuilt
	})
	if i < 0 {
		return nil
	}
	return &f.earlier[i]
}

// fitting returns the plan's settings as far as they fit the snapshot of a retry, which may be another one.
func (p rdsPlan) fitting(f rdsFacts) (settings rds.Settings, unfit []string) {
	if p.Snapshot == f.args.SnapshotID || f.Snapshot.SameFamily(rds.Resource{Engine: p.Engine, Version: p.Version}) {
		return p.Settings, p.UnfitGroups
	}
	settings, unfit = p.WithoutGroups()
	return settings, append(unfit, p.UnfitGroups...)
}
