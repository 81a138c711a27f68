package repository

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
)

// changeIndex finds finished ActionSets by the ids of the repositories that they may have changed.
var changeIndex = loop.Index{Of: &v1alpha1.ActionSet{}, Name: "changedRepository", Keys: changedIDs}

func changes(set *v1alpha1.ActionSet, i int) bool {
	action := &set.Status.Actions[i]
	return set.Status.State.Finished() && action.RepositoryID != "" && action.StartTime != nil && (action.Backup != nil || !set.Call(i).Reads()) &&
		(action.Blueprint != v1alpha1.BlueprintMaintenance || action.Name == string(repostate.Forget) || action.Name == string(repostate.Prune))
}

func changedIDs(object client.Object) []string {
	set, _ := object.(*v1alpha1.ActionSet)
	var ids []string
	for i, action := range set.Status.Actions {
		if changes(set, i) {
			ids = append(ids, action.RepositoryID)
		}
	}
	return ids
}

func (c controller) changedBy(ctx context.Context, set client.Object) []reconcile.Request {
	var requests []reconcile.Request
	for _, id := range changedIDs(set) {
		repositories, _ := c.RepositoriesWith(ctx, id) // fails only at shutdown
		requests = append(requests, loop.Requests(repositories)...)
	}
	return requests
}

// lastChange is the time that a catalogue has to be newer than. A backup made, or forgotten, through this very
// object has listed the repository before it ended. Another namespace's never writes into this one.
func (c controller) lastChange(ctx context.Context, repository *v1alpha1.Repository) (time.Time, error) {
	last := metatime.Time(repository.Status.ChangedAt)
	if !c.InCluster() || repository.Status.ID == "" {
		return last, nil
	}
	var sets v1alpha1.ActionSetList
	err := c.Cache.List(ctx, &sets, client.MatchingFields{changeIndex.Name: repository.Status.ID}, client.UnsafeDisableDeepCopy)
	for s := range sets.Items {
		set := &sets.Items[s]
		for i, action := range set.Status.Actions {
			at := metatime.Time(set.Status.EndTime)
			listed := action.Backup != nil || action.Blueprint == v1alpha1.BlueprintMaintenance && action.State == v1alpha1.StateComplete
			if set.Namespace == repository.Namespace && set.Call(i).Repository == repository.Name && listed {
				at = metatime.Time(action.StartTime)
			}
			if changes(set, i) && action.RepositoryID == repository.Status.ID && at.After(last) {
				last = at
			}
		}
	}
	return last, err
}
