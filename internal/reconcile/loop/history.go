package loop

import (
	"cmp"
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/rules"
)

// DefaultHistory is how many complete ActionSets of one kind are kept, and how many failed ones.
const DefaultHistory = 3

// BeyondProgress filters out the updates of an ActionSet that change neither its state nor the number of its locks.
var BeyondProgress = Changed(func(set *v1alpha1.ActionSet) [2]any { return [2]any{set.Status.State, len(set.Status.Gates)} })

// History lists ActionSets from the cache, newest first. They must not be changed.
func (e Env) History(ctx context.Context, options ...client.ListOption) ([]v1alpha1.ActionSet, error) {
	var sets v1alpha1.ActionSetList
	err := e.Cache.List(ctx, &sets, append(options, client.UnsafeDisableDeepCopy)...)
	slices.SortFunc(sets.Items, func(a, b v1alpha1.ActionSet) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(b.Name, a.Name))
	})
	return sets.Items, err
}

// FindSet returns an ActionSet, or nil if it does not exist. If the cached history lacks it, FindSet asks the API server, because only
// the API server can tell that an object does not exist.
func (e Env) FindSet(ctx context.Context, history []v1alpha1.ActionSet, key client.ObjectKey) (*v1alpha1.ActionSet, error) {
	if i := slices.IndexFunc(history, func(set v1alpha1.ActionSet) bool { return client.ObjectKeyFromObject(&set) == key }); i >= 0 {
		return &history[i], nil
	}
	var set v1alpha1.ActionSet
	if err := e.Client.Get(ctx, key, &set); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &set, nil
}

// OverHistoryLimit returns an ActionSet that is over the history limit, or nil. Each task, copy and final state is counted separately.
func OverHistoryLimit(history []v1alpha1.ActionSet, limit func(*v1alpha1.ActionSet) int32) *v1alpha1.ActionSet {
	seen := map[[3]string]int32{}
	for i := range history {
		set := &history[i]
		if !set.Status.State.Finished() || !set.DeletionTimestamp.IsZero() {
			continue
		}
		kind := [3]string{set.Labels[v1alpha1.LabelMaintenance], set.Labels[v1alpha1.LabelCopy], string(set.Status.State)}
		seen[kind]++
		if seen[kind] > limit(set) && !mustKeep(set) {
			return set
		}
	}
	return nil
}

// mustKeep reports whether an ActionSet is the only record of a half-written target, or of a backup that has no backup record.
func mustKeep(set *v1alpha1.ActionSet) bool {
	return len(set.Status.Gates) > 0 || slices.ContainsFunc(set.Status.Actions, func(action v1alpha1.ActionStatus) bool {
		return len(action.Artifacts) > 0 && action.Backup == nil
	})
}

// Trim deletes an ActionSet. It then pauses for the cache to catch up, since the next reconcile would otherwise delete it again.
func (e Env) Trim(ctx context.Context, set *v1alpha1.ActionSet) (rules.Outcome, error) {
	const pause = 5 * time.Millisecond
	return rules.Outcome{Until: e.Now().Add(pause)}, client.IgnoreNotFound(e.Client.Delete(ctx, set.DeepCopy()))
}
