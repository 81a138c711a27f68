package maintain

import (
	"context"
	"encoding/json"
	"strconv"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/storage/retention"
)

// RecordFindings stores what a finished ActionSet has found out in the state of each repository.
// It has to run before the set's locks are released, so that no prune gets in between.
func (l RepositoryStates) RecordFindings(ctx context.Context, set *v1alpha1.ActionSet) error {
	for i := range set.Status.Actions {
		action := &set.Status.Actions[i]
		found := healthOf(set.Namespace+"/"+set.Name, action)
		result, drilled := drill.ResultOf(set, i)
		losses, checked := lossesOf(action)
		if found == (repostate.Health{}) && !checked && !drilled || action.RepositoryID == "" {
			continue
		}
		state, err := repostate.Read(ctx, l.Client, l.Namespace, action.RepositoryID)
		if err != nil {
			return err
		}
		state.Amend(action.RepositoryPlace, func(endpoint *repostate.Endpoint) {
			if checked {
				endpoint.Losses = losses
			}
			endpoint.Health.Merge(found)
			if drilled {
				endpoint.Drills = repostate.MergeDrills(endpoint.Drills, result)
			}
		})
		if err := state.Write(ctx, l.Client); err != nil {
			return err
		}
	}
	return nil
}

// completed returns the maintenance that a step has completed, or nothing.
func completed(step v1alpha1.Step) protocol.Operation {
	if step.State != v1alpha1.StateComplete {
		return ""
	}
	return registry.Get(step.Func).Maintains
}

// healthOf returns what an action of the named ActionSet has learnt about the health of its repository.
func healthOf(set string, action *v1alpha1.ActionStatus) (health repostate.Health) {
	for _, step := range action.Steps() {
		end := metatime.Time(step.EndTime).UTC()
		if step.Damage != "" {
			health.Damage = repostate.Finding{Time: end, ActionSet: set, Message: step.Damage}
		}
		switch {
		case step.State == v1alpha1.StateFailed && step.Error != nil && step.Error.Reason == string(errs.Damaged):
			health.Damage = repostate.Finding{Time: end, ActionSet: set, Message: step.Error.Message}
		case completed(step) == protocol.Prune:
			health.LastPrune = end
		case completed(step) == protocol.Check:
			subset, _ := strconv.Atoi(step.Output[protocol.OutputCheckCount])
			health.LastCheck = end
			health.CheckCount = subset + 1
			if step.Output[protocol.OutputRead] == restic.Everything.String() {
				health.SoundAt = end
			}
		}
	}
	return health
}

// lossesOf returns an action's reports of sources that have lost data, and whether any step checked for those.
// Each step that forgets backups checks all sources, so the last report counts.
func lossesOf(action *v1alpha1.ActionStatus) (reports []retention.Report, checked bool) {
	for _, step := range action.Steps() {
		if done := completed(step); done == protocol.ForgetExpired || done == protocol.Prune {
			reports, checked = nil, true
			_ = json.Unmarshal([]byte(step.Output[protocol.OutputLosses]), &reports) // there is no output if nothing is lost
		}
	}
	return reports, checked
}
