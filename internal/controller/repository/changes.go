package repository

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
)

// changeIndex finds finished ActionSets by the ids of the repositories that they may have changed.
var changeIndex = loop.IndexBy("changedRepository", changedIDs)

// mayHaveChanged reports whether action i of a finished ActionSet may have added or removed backups.
func mayHaveChanged(set *v1alpha1.ActionSet, i int) bool {
	action := &set.Status.Actions[i]
	if !set.Status.State.Finished() || action.RepositoryID == "" || action.StartTime == nil {
		return false
	}
	if action.Backup == nil && set.Call(i).Reads() {
		return false
	}
	changing := []repostate.Task{repostate.Forget, repostate.Prune, repostate.Copy}
	return action.Blueprint != v1alpha1.BlueprintMaintenance || slices.Contains(changing, repostate.Task(action.Name))
}

func changedIDs(set *v1alpha1.ActionSet) []string {
	var ids []string
	for i, action := range set.Status.Actions {
		if mayHaveChanged(set, i) {
			ids = append(ids, action.RepositoryID)
		}
	}
	return ids
}

func (c controller) changedBy(ctx context.Context, set *v1alpha1.ActionSet) []reconcile.Request {
	var requests []reconcile.Request
	for _, id := range append(changedIDs(set), doubtedIDs(set)...) {
		repositories, _ := c.RepositoriesWith(ctx, id) // fails only at shutdown
		requests = append(requests, loop.Requests(repositories)...)
	}
	return requests
}

// lastChange returns the time after which a stored listing must have been made to be current. A backup or forget through this very
// Repository stores a listing before it ends, so its start time counts. A run in another namespace stores no listing here.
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
			if mayHaveChanged(set, i) && action.RepositoryID == repository.Status.ID && at.After(last) {
				last = at
			}
		}
	}
	return last, err
}
