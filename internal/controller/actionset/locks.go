package actionset

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// holderPoll finds a holder that vanished without a word; any other change to a gate is an event.
const holderPoll = 5 * time.Second

// locks are those that the set's status names.
type locks struct {
	queues []lock.Queue
	// blocker keeps the set from pickup or a turn from starting, and is a ghost if its ActionSet no longer exists.
	blocker     *lock.Request
	blockerGone bool
	// preemptor is a restore that this set has to make way for.
	preemptor *lock.Request
}

func (c controller) gatherLocks(ctx context.Context, f *facts) error {
	wanted := f.lockRequests(lock.Held)
	if f.waiting() {
		wanted = f.lockRequests(lock.Waiting)
	}
	for _, name := range f.status.Gates {
		read, err := lock.Read(ctx, c.Client, c.Namespace, name)
		if err != nil {
			return err
		}
		f.locks.queues = append(f.locks.queues, read)
		for _, claim := range wanted[name] {
			if claim.State == lock.Held {
				if displacer, found := lock.Preemptor(claim, read.Requests); found {
					f.locks.preemptor = &displacer
				}
			} else if blocker, blocked := lock.Blocker(claim, read.Requests); blocked && (f.locks.blocker == nil || blocker.State == lock.Abandoned) {
				f.locks.blocker = &blocker
			}
		}
	}
	blocker := f.locks.blocker
	if blocker == nil {
		return nil
	}
	var holder v1alpha1.ActionSet
	err := c.Client.Get(ctx, client.ObjectKey{Namespace: blocker.Namespace, Name: blocker.Name}, &holder)
	f.locks.blockerGone = string(holder.UID) != blocker.UID
	return client.IgnoreNotFound(err)
}

func (f *facts) locksUnlisted() bool {
	return len(f.dependencies.repositories) > 0 || f.waiting() && len(f.status.Gates) == 0 && slices.ContainsFunc(f.actions(), action.locksTargetOnly)
}

func (f *facts) blocked() bool { return f.waiting() && f.locks.blocker != nil }

func (f *facts) blockedByDeletedSet() bool { return f.locks.blockerGone }

// listLocks records the intent, so that the claims can be found and released after any crash.
func listLocks(_ context.Context, f *facts) (rules.Outcome, error) {
	for _, action := range f.actions() {
		if repository := f.dependencies.repositories[action.call.Repository]; repository != nil {
			action.RepositoryID, action.RepositoryURL, action.RepositoryPlace = repository.Status.ID, repository.Spec.URL, repository.Status.Place
			action.Target, action.Claims = action.narrowToServer(action.resolveTarget())
		} else if action.locksTargetOnly() {
			action.Target, _ = action.resolveTarget()
		}
	}
	if err := f.selfCollision(); err != nil {
		f.end(loop.Failure(err))
		return rules.Acted()
	}
	f.status.Gates = slices.Sorted(maps.Keys(f.lockRequests(lock.Waiting)))
	return rules.Acted()
}

func (c controller) evict(ctx context.Context, f *facts) (rules.Outcome, error) {
	ghost := f.locks.blocker
	if err := c.Workers.Remove(ctx, worker.Owner{Namespace: ghost.Namespace, UID: ghost.UID, Account: ghost.Account}); err != nil {
		return rules.Outcome{}, err
	}
	return rules.Outcome{Acted: true}, c.writeLocks(ctx, f, func(g lock.Queue) []lock.Request { return g.Without(ghost.UID) })
}

// awaitLocks holds none while it waits for one.
func (c controller) awaitLocks(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.requestLocks(ctx, f, lock.Waiting); err != nil {
		return rules.Outcome{}, err
	}
	blocker := f.locks.blocker
	message := fmt.Sprintf("waiting for the ActionSet %s/%s to be done with %s", blocker.Namespace, blocker.Name, cmp.Or(blocker.Scope, "the repository"))
	return rules.Wait("WaitingForGate", message, f.pickupBudget().Cap(f.now.Add(holderPoll)))
}

func (c controller) pickUp(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.requestLocks(ctx, f, lock.Held); err != nil {
		return rules.Outcome{}, err
	}
	f.status.State, f.status.StartTime = v1alpha1.StateRunning, metatime.Micro(f.now)
	f.status.Deadline = metatime.Micro(budget.Start(f.now, f.limits.timeout).Deadline)
	return rules.Acted()
}

func (c controller) requestLocks(ctx context.Context, f *facts, stage lock.State) error {
	wanted := f.lockRequests(stage)
	return c.writeLocks(ctx, f, func(g lock.Queue) []lock.Request {
		if slices.EqualFunc(g.Of(string(f.set.UID)), wanted[g.Name()], lock.Request.Equal) {
			return g.Requests
		}
		return append(g.Without(string(f.set.UID)), wanted[g.Name()]...)
	})
}

func (c controller) writeLocks(ctx context.Context, f *facts, claims func(lock.Queue) []lock.Request) error {
	for _, g := range f.locks.queues {
		if err := g.Write(ctx, c.Client, claims(g)); err != nil {
			return err
		}
	}
	return nil
}
