// Package childrun is how a controller runs an ActionSet for one of its objects, the parent.
//
// Each run is created at most once, whenever the operator crashes, because every step is stored before the next is taken:
//
//  1. The controller stores a Name in the parent.
//  2. While the Run NeedsCreate, the controller calls Create or CreateQueued.
//  3. The controller stores that the ActionSet exists. From then on, a missing ActionSet is Deleted and is not created again.
//  4. When the Run has Finished or is Deleted, the controller stores the result.
//  5. TrimRule deletes the ActionSets that are over the history limit.
//
// Each kind of parent stores these facts in its own format, and builds a Run from them.
package childrun

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/reconcile/runqueue"
)

// DeletedMessage follows the subject in the failure message of a Deleted run.
const DeletedMessage = "was deleted before its end was seen"

// Name returns the name PREFIX-DATE-TIME-SUFFIX for an ActionSet, with the time in UTC.
func Name(prefix string, at time.Time, suffix string) string {
	return fmt.Sprintf("%s-%s-%s", prefix, at.UTC().Format("20060102-150405"), suffix)
}

// Run is what a parent has stored about its current run, and what was observed of it. The zero value means that there is no run.
type Run struct {
	// Key is the stored name of the ActionSet.
	Key client.ObjectKey
	// Created is true once the parent has stored that the ActionSet exists.
	Created bool
	// Set is the result of Find. It may belong to the cache, and must not be changed.
	Set *v1alpha1.ActionSet
}

// Find returns the run's ActionSet, or nil if there is none. It searches a cached history first, and then asks the API server.
func (r Run) Find(ctx context.Context, env loop.Env, history []v1alpha1.ActionSet) (*v1alpha1.ActionSet, error) {
	if !r.Active() {
		return nil, nil
	}
	return env.FindSet(ctx, history, r.Key)
}

// Active reports whether the parent has named a run and has not yet stored its result.
func (r Run) Active() bool { return r.Key.Name != "" }

// NeedsFreshParent reports whether the parent must be read from the API server instead of the cache.
// A stale parent could make the controller create a run again that has already finished and been deleted.
func (r Run) NeedsFreshParent() bool { return r.Active() && !r.Created }

// NeedsCreate reports whether the ActionSet has been named and has never been seen to exist.
func (r Run) NeedsCreate() bool { return r.Active() && !r.Created && r.Set == nil }

// Unrecorded reports whether the ActionSet exists although the parent does not say so yet.
func (r Run) Unrecorded() bool { return r.Set != nil && !r.Created }

// Finished reports whether the ActionSet has succeeded or failed.
func (r Run) Finished() bool { return r.Set != nil && r.Set.Status.State.Finished() }

// Deleted reports whether the ActionSet was deleted before the parent stored its result.
func (r Run) Deleted() bool { return r.Active() && r.Created && r.Set == nil }

// Create creates an ActionSet. If the API server refuses it, the error is permanent, and the run should be stored as failed.
func Create(ctx context.Context, c client.Client, set *v1alpha1.ActionSet) error {
	err := c.Create(ctx, set)
	if loop.Refused(err) {
		return errs.New(errs.Invalid, "its ActionSet was refused: %v", err)
	}
	return err
}

// CreateQueued calls Create once the queue has a free slot, so that waiting uses none of the ActionSet's timeout.
// Until then the outcome has the reason runqueue.Queued. An outcome that has Acted, with no error, means that the ActionSet exists.
func CreateQueued(ctx context.Context, env loop.Env, queue *runqueue.Queue, request runqueue.Request, set *v1alpha1.ActionSet) (rules.Outcome, error) {
	key := client.ObjectKeyFromObject(set)
	outcome, err := queue.Acquire(ctx, env, request, key)
	if err != nil || !outcome.Acted {
		return outcome, err
	}
	err = Create(ctx, env.Client, set)
	queue.Leave(request.Waiter)
	if err != nil {
		queue.EndReservation(key)
	}
	return outcome, err
}

// Await is the outcome of waiting for an ActionSet. It sets no timer, because the controller watches ActionSets.
func Await(name string) (rules.Outcome, error) {
	return rules.Wait("Running", name+" is under way", time.Time{})
}

// TrimRule returns the rule that deletes the ActionSet that overLimit returns, if any. See loop.OverHistoryLimit.
func TrimRule[F any](env loop.Env, overLimit func(F) *v1alpha1.ActionSet) rules.Rule[F] {
	return rules.About("TrimHistory", overLimit, func(ctx context.Context, _ F, set *v1alpha1.ActionSet) (rules.Outcome, error) {
		return env.Trim(ctx, set)
	})
}
