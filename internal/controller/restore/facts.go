package restore

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/loop"
)

// facts are the values that one reconcile reads.
type facts struct {
	now     time.Time
	restore *v1alpha1.Restore
	// status is that of the Restore. Rules record what they do in it.
	status *v1alpha1.RestoreStatus
	// sets are the ActionSets of all attempts.
	sets []v1alpha1.ActionSet
	// planning is gathered only for an attempt that has no ActionSet yet.
	planning planning
}

func (c controller) gather(ctx context.Context, object *v1alpha1.Restore) (*facts, error) {
	f := &facts{now: c.Now(), restore: object, status: &object.Status}
	var sets v1alpha1.ActionSetList
	if err := c.Client.List(ctx, &sets, client.InNamespace(object.Namespace), client.MatchingLabels{v1alpha1.LabelRestore: object.Name}); err != nil {
		return nil, err
	}
	f.sets = slices.DeleteFunc(sets.Items, func(set v1alpha1.ActionSet) bool { return !metav1.IsControlledBy(&set, object) })
	if !f.unstarted() || f.deleting() {
		return f, nil
	}
	var err error
	f.planning, err = c.gatherPlanning(ctx, f)
	return f, err
}

func (f *facts) account() account.Account {
	return account.Account{Namespace: f.restore.Namespace, Name: f.restore.Spec.ServiceAccountName.OrDefault()}
}

// run is the ActionSet of the last attempt.
func (f *facts) run() childrun.Run {
	run := childrun.Run{Key: client.ObjectKey{Namespace: f.restore.Namespace, Name: f.status.ActionSet}, Created: f.status.Attempt.Created}
	if i := slices.IndexFunc(f.sets, func(set v1alpha1.ActionSet) bool { return set.Name == f.status.ActionSet }); i >= 0 {
		run.Set = &f.sets[i]
	}
	return run
}

// earlier returns the ActionSets of the earlier attempts, apart from dry runs.
func (f *facts) earlier() []v1alpha1.ActionSet {
	return slices.DeleteFunc(slices.Clone(f.sets), func(set v1alpha1.ActionSet) bool {
		return set.Name == f.status.ActionSet || set.Spec.Actions[0].Options[objects.OptionDryRun] == "true"
	})
}

func (f *facts) deleting() bool { return !f.restore.DeletionTimestamp.IsZero() }

func (f *facts) operation() string { return f.restore.Annotations[v1alpha1.AnnotationOperation] }

// concluded reports whether the attempt has its result. It has ended once what was lent for it has been taken back.
func (f *facts) concluded() bool { return f.status.EndTime != nil }

func (f *facts) underWay() bool { return f.status.Attempt.Number > 0 && !f.concluded() }

func (f *facts) unstarted() bool {
	return f.underWay() && !f.status.Attempt.Created && f.run().Set == nil
}

func (f *facts) succeeded() bool { return f.concluded() && f.status.Error == nil }

func (f *facts) needsAttempt() bool { return f.restore.NeedsAttempt() }

// outdated reports whether the spec has changed before the attempt has started anything, so that it can simply be planned again.
func (f *facts) outdated() bool {
	return f.unstarted() && !f.deleting() && f.status.Attempt.Generation != f.restore.Generation
}

func (f *facts) needsTakingBack() bool { return f.concluded() && !f.status.Attempt.Ended }

// setToAnnotate returns an ActionSet that has yet to get the Restore's operation, or nil.
func (f *facts) setToAnnotate() *v1alpha1.ActionSet {
	for i, set := range f.sets {
		concerned := f.operation() == v1alpha1.OperationInterrupt && !set.Status.State.Finished() ||
			f.operation() == v1alpha1.OperationRelease && set.HoldsTarget()
		if concerned && set.Annotations[v1alpha1.AnnotationOperation] != f.operation() {
			return &f.sets[i]
		}
	}
	return nil
}

func (f *facts) interruptedEarly() bool {
	return f.unstarted() && (f.deleting() || f.operation() == v1alpha1.OperationInterrupt)
}

// setToDelete returns an ActionSet of a deleted Restore that is not being deleted yet, or nil.
func (f *facts) setToDelete() *v1alpha1.ActionSet {
	if i := slices.IndexFunc(f.sets, func(set v1alpha1.ActionSet) bool { return set.DeletionTimestamp.IsZero() }); i >= 0 && f.deleting() {
		return &f.sets[i]
	}
	return nil
}

func (f *facts) removable() bool {
	return f.deleting() && len(f.sets) == 0 && loop.HasFinalizer(f.restore)
}
