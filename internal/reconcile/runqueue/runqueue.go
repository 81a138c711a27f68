// Package runqueue limits how much work the operator starts by itself at a time, and lets the work that has been due longest go first.
// One Queue is for scheduled ActionSets, and another for the operations of Modules. A Queue stores nothing: running ActionSets are counted
// from the cache, and after a restart every waiter joins the queue again.
package runqueue

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// Queued is the reason of an outcome that waits for a slot.
const Queued = "Queued"

const (
	unfinishedIndex = "startedAndUnderWay"
	unfinishedKey   = "true"
	lockPoll        = 2 * time.Second
)

// Index finds the ActionSets that take a slot.
var Index = loop.IndexBy(unfinishedIndex, func(set *v1alpha1.ActionSet) []string {
	scheduled := set.Labels[v1alpha1.LabelSchedule] != "" || set.Labels[v1alpha1.LabelRepositoryID] != ""
	if scheduled && !set.Status.State.Finished() && set.Labels[v1alpha1.LabelMaintenance] != v1alpha1.ActionCollect {
		return []string{unfinishedKey}
	}
	return nil
})

// Queue hands out the slots of one installation.
type Queue struct {
	limit int

	mu      sync.Mutex
	waiting []entry
	due     map[Waiter]time.Time
	// reserved are the objects that have a slot, except for the ActionSets that the cache has.
	reserved map[client.ObjectKey]bool
	wake     map[string]func(reconcile.Request)
}

// Waiter is one kind of run of one object.
type Waiter struct {
	Controller string
	reconcile.Request
	Lane string
}

type entry struct {
	Waiter
	due time.Time
}

func compareEntries(a, b entry) int {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Lane, b.Lane))
}

// New returns a Queue with limit slots. Zero means no limit.
func New(limit int) *Queue {
	return &Queue{limit: limit, due: map[Waiter]time.Time{}, reserved: map[client.ObjectKey]bool{}, wake: map[string]func(reconcile.Request){}}
}

// Freed returns a source that enqueues a controller's waiter when a slot may be free for it.
func (q *Queue) Freed(controller string) source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.wake[controller] = queue.Add
		return nil
	})
}

// Request asks for a slot.
type Request struct {
	Waiter Waiter
	// Due is when the run was due. The earliest goes first.
	Due time.Time
	// Locks are the requests for the lock on the run's repository.
	Locks []lock.Request
}

// Acquire reserves a slot for an ActionSet that is about to be created, and returns an outcome that has Acted.
// If no slot is free for it, the outcome has the reason Queued.
func (q *Queue) Acquire(ctx context.Context, env loop.Env, request Request, set client.ObjectKey) (rules.Outcome, error) {
	if q.limit == 0 {
		return rules.Acted()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	var unfinished v1alpha1.ActionSetList
	if err := env.Cache.List(ctx, &unfinished, client.MatchingFields{unfinishedIndex: unfinishedKey}, client.UnsafeDisableDeepCopy); err != nil {
		return rules.Outcome{}, err
	}
	me := entry{request.Waiter, request.Due}
	free := q.limit - len(q.reserved)
	for _, running := range unfinished.Items {
		if !q.reserved[client.ObjectKeyFromObject(&running)] {
			free--
		}
	}
	// Runs that would only wait for a lock leave half of the slots to other repositories.
	locked := slices.ContainsFunc(request.Locks, func(other lock.Request) bool { return other.Exclusive })
	if locked && free <= q.limit/2 {
		q.leave(me.Waiter)
		return rules.Wait(Queued, set.Name+" waits for the maintenance of its repository to end", env.Now().Add(lockPoll))
	}
	if due, queued := q.due[me.Waiter]; queued && !due.Equal(me.due) {
		q.leave(me.Waiter)
	}
	if q.reserve(me, set, free) {
		return rules.Acted()
	}
	return rules.Wait(Queued, fmt.Sprintf("%s waits for one of the %d scheduled runs that are under way to end", set.Name, q.limit), time.Time{})
}

// reserve gives an object a slot if more are free than there are waiters ahead of it. Otherwise it adds the waiter to the queue.
func (q *Queue) reserve(me entry, object client.ObjectKey, free int) bool {
	ahead, queued := slices.BinarySearchFunc(q.waiting, me, compareEntries)
	if ahead < free {
		q.reserved[object] = true
		return true
	}
	if !queued {
		q.waiting = slices.Insert(q.waiting, ahead, me)
		q.due[me.Waiter] = me.due
	}
	return false
}

// Take reports whether the waiter's own object has a slot, which it then keeps until Release. Waiters go in order of arrival.
func (q *Queue) Take(who Waiter) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	arrival := entry{who, cmp.Or(q.due[who], time.Now())}
	taken := q.limit == 0 || q.reserved[who.NamespacedName] || q.reserve(arrival, who.NamespacedName, q.limit-len(q.reserved))
	if taken {
		q.leave(who)
	}
	return taken
}

// Release gives up the slot that a waiter has taken, or its position in the queue.
func (q *Queue) Release(who Waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.leave(who)
	if q.reserved[who.NamespacedName] {
		delete(q.reserved, who.NamespacedName)
		q.wakeFirst()
	}
}

// Leave removes a waiter from the queue, if it is queued.
func (q *Queue) Leave(who Waiter) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.leave(who)
}

func (q *Queue) leave(who Waiter) {
	due, queued := q.due[who]
	if !queued {
		return
	}
	at, _ := slices.BinarySearchFunc(q.waiting, entry{who, due}, compareEntries)
	q.waiting = slices.Delete(q.waiting, at, at+1)
	delete(q.due, who)
	q.wakeFirst()
}

// EndReservation is called when the cache has an event for an ActionSet that takes a slot, or when creating it has failed. From then on
// the ActionSet is counted from the cache.
func (q *Queue) EndReservation(set client.ObjectKey) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.reserved, set)
	q.wakeFirst()
}

// wakeFirst enqueues the first waiter. That is enough, since each waiter wakes the next when it leaves the queue.
func (q *Queue) wakeFirst() {
	if len(q.waiting) > 0 && q.wake[q.waiting[0].Controller] != nil {
		q.wake[q.waiting[0].Controller](q.waiting[0].Request)
	}
}
