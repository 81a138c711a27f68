package repository

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// In a cluster a run does not open its repository first. If its worker finds the repository gone or closed, each Repository that has
// that id is opened again, so that none stays Ready.

// doubtIndex finds failed ActionSets by the ids of the repositories that they could not open.
var doubtIndex = loop.IndexBy("doubtedRepository", doubtedIDs)

func doubtedIDs(set *v1alpha1.ActionSet) (ids []string) {
	closed := []errs.Reason{errs.RepositoryMissing, errs.RepositoryChanged, errs.WrongPassword}
	for _, action := range set.Status.Actions {
		if set.Status.State.Finished() && action.Error != nil && action.RepositoryID != "" && slices.Contains(closed, errs.Reason(action.Error.Reason)) {
			ids = append(ids, action.RepositoryID)
		}
	}
	return ids
}

// lastDoubt returns when a run last failed to open the repository, or zero.
func (c controller) lastDoubt(ctx context.Context, repository *v1alpha1.Repository) (last time.Time, _ error) {
	if !c.InCluster() || repository.Status.ID == "" {
		return last, nil
	}
	var sets v1alpha1.ActionSetList
	err := c.Cache.List(ctx, &sets, client.MatchingFields{doubtIndex.Name: repository.Status.ID}, client.UnsafeDisableDeepCopy)
	for i := range sets.Items {
		last = rules.Later(last, metatime.Time(sets.Items[i].Status.EndTime))
	}
	return last, err
}
