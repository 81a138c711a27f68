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
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// holderPoll is how often a waiting set checks that the lock's holder still exists. Any other change to a lock causes an event.
const holderPoll = 5 * time.Second

// locks holds the queues of the locks that the set's status lists.
type locks struct {
	queues []lock.Queue
	// blocker is the request that keeps the set from pickup, or a sub-job from starting.
	// blockerGone means that the blocker's ActionSet no longer exists.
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
		for _, request := range wanted[name] {
			if request.State == lock.Held {
				if preemptor, found := lock.Preemptor(request, read.Requests); found {
					f.locks.preemptor = &preemptor
				}
			} else if blocker, blocked := lock.Blocker(request, read.Requests); blocked && (f.locks.blocker == nil || blocker.State == lock.Abandoned) {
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
	return len(f.dependencies.Repositories) > 0 || f.waiting() && len(f.status.Gates) == 0 && slices.ContainsFunc(f.Actions(), plan.Action.LocksTargetOnly)
}

func (f *facts) blocked() bool { return f.waiting() && f.locks.blocker != nil }

func (f *facts) blockedByDeletedSet() bool { return f.locks.blockerGone }

// listLocks lists the set's locks in status before any is requested, so that the requests can be found and released after a crash.
func listLocks(_ context.Context, f *facts) (rules.Outcome, error) {
	if err := f.dependencies.ResolveLocks(); err != nil {
		f.end(loop.Failure(err))
		return rules.Acted()
	}
	f.status.Gates = slices.Sorted(maps.Keys(f.lockRequests(lock.Waiting)))
	return rules.Acted()
}

func (c controller) evict(ctx context.Context, f *facts) (rules.Outcome, error) {
	gone := f.locks.blocker
	if err := c.Workers.Remove(ctx, worker.Owner{Namespace: gone.Namespace, UID: gone.UID, Account: gone.Account}); err != nil {
		return rules.Outcome{}, err
	}
	return rules.Outcome{Acted: true}, c.writeLocks(ctx, f, func(queue lock.Queue) []lock.Request { return queue.Without(gone.UID) })
}

// awaitLocks queues the set for all its locks. The set holds none of them while it waits for one.
func (c controller) awaitLocks(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.requestLocks(ctx, f, lock.Waiting); err != nil {
		return rules.Outcome{}, err
	}
	blocker := f.locks.blocker
	message := fmt.Sprintf("waiting for the ActionSet %s/%s to be done with %s", blocker.Namespace, blocker.Name, cmp.Or(blocker.Scope, "the repository"))
	return rules.Wait("WaitingForGate", message, f.pickupBudget().Cap(f.Now.Add(holderPoll)))
}

func (c controller) pickUp(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.requestLocks(ctx, f, lock.Held); err != nil {
		return rules.Outcome{}, err
	}
	f.status.State = v1alpha1.StateRunning
	f.status.StartTime = metatime.Micro(f.Now)
	f.status.Deadline = metatime.Micro(budget.Start(f.Now, f.limits.timeout).Deadline)
	return rules.Acted()
}

func (c controller) requestLocks(ctx context.Context, f *facts, state lock.State) error {
	wanted := f.lockRequests(state)
	return c.writeLocks(ctx, f, func(queue lock.Queue) []lock.Request {
		if slices.EqualFunc(queue.Of(string(f.Set.UID)), wanted[queue.Name()], lock.Request.Equal) {
			return queue.Requests
		}
		return append(queue.Without(string(f.Set.UID)), wanted[queue.Name()]...)
	})
}

func (c controller) writeLocks(ctx context.Context, f *facts, requests func(lock.Queue) []lock.Request) error {
	for _, queue := range f.locks.queues {
		if err := queue.Write(ctx, c.Client, requests(queue)); err != nil {
			return err
		}
	}
	return nil
}
