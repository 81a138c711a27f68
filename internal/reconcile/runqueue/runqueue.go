// Package runqueue caps the runs that the operator starts by itself, and lets the longest due go first. It keeps
// nothing that matters: the runs are counted from the API, and after a restart whoever waits gets in line again.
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

// Queued is the reason of a wait for a slot.
const Queued = "Queued"

const (
	underWayIndex = "startedAndUnderWay"
	underWayKey   = "true"
	gatePoll      = 2 * time.Second
)

// Index finds the ActionSets that take a slot.
var Index = loop.Index{Of: &v1alpha1.ActionSet{}, Name: underWayIndex, Keys: func(object client.Object) []string {
	set, _ := object.(*v1alpha1.ActionSet)
	if (set.Labels[v1alpha1.LabelSchedule] != "" || set.Labels[v1alpha1.LabelRepositoryID] != "") && !set.Status.State.Finished() {
		return []string{underWayKey}
	}
	return nil
}}

// Queue is the cap of one installation.
type Queue struct {
	most int

	mu   sync.Mutex
	line []place
	due  map[Waiter]time.Time
	// unseen are ActionSets that have been given a slot, and that the cache does not have yet.
	unseen map[client.ObjectKey]bool
	wake   map[string]func(reconcile.Request)
}

// Waiter is one kind of run of one object.
type Waiter struct {
	Controller string
	reconcile.Request
	Lane string
}

type place struct {
	Waiter
	due time.Time
}

func comparePlaces(a, b place) int {
	return cmp.Or(a.due.Compare(b.due), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Lane, b.Lane))
}

// New makes so many slots. Zero is no limit.
func New(most int) *Queue {
	return &Queue{most: most, due: map[Waiter]time.Time{}, unseen: map[client.ObjectKey]bool{}, wake: map[string]func(reconcile.Request){}}
}

// Freed starts a pass of a controller when it may be the turn of one of its waiters.
func (s *Queue) Freed(controller string) source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.wake[controller] = queue.Add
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
func (s *Queue) Acquire(ctx context.Context, env loop.Env, request Request, set client.ObjectKey) (rules.Outcome, error) {
	if s.most == 0 {
		return rules.Acted()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var underWay v1alpha1.ActionSetList
	if err := env.Cache.List(ctx, &underWay, client.MatchingFields{underWayIndex: underWayKey}, client.UnsafeDisableDeepCopy); err != nil {
		return rules.Outcome{}, err
	}
	me := place{request.Waiter, request.Due}
	free := s.most - len(s.unseen)
	for _, running := range underWay.Items {
		if !s.unseen[client.ObjectKeyFromObject(&running)] {
			free--
		}
	}
	// Runs that would only wait at a gate leave half the slots to other repositories.
	locked := slices.ContainsFunc(request.Locks, func(other lock.Request) bool { return other.Exclusive })
	if locked && free <= s.most/2 {
		s.leave(me.Waiter)
		return rules.Wait(Queued, set.Name+" waits for the maintenance of its repository to end", env.Now().Add(gatePoll))
	}
	if due, waiting := s.due[me.Waiter]; waiting && !due.Equal(me.due) {
		s.leave(me.Waiter)
	}
	ahead, waiting := slices.BinarySearchFunc(s.line, me, comparePlaces)
	if ahead < free {
		s.unseen[set] = true
		return rules.Acted()
	}
	if !waiting {
		s.line, s.due[me.Waiter] = slices.Insert(s.line, ahead, me), me.due
	}
	return rules.Wait(Queued, fmt.Sprintf("%s waits for one of the %d scheduled runs that are under way to end", set.Name, s.most), time.Time{})
}

// Leave takes a waiter out of the line, if it is in it.
func (s *Queue) Leave(who Waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.leave(who)
}

func (s *Queue) leave(who Waiter) {
	due, waiting := s.due[who]
	if !waiting {
		return
	}
	at, _ := slices.BinarySearchFunc(s.line, place{who, due}, comparePlaces)
	s.line = slices.Delete(s.line, at, at+1)
	delete(s.due, who)
	s.wakeFirst()
}

// EndReservation is called when the cache has news of an ActionSet that takes a slot.
func (s *Queue) EndReservation(set client.ObjectKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unseen, set)
	s.wakeFirst()
}

// wakeFirst is enough, since that one wakes the next as it leaves the line.
func (s *Queue) wakeFirst() {
	if len(s.line) > 0 && s.wake[s.line[0].Controller] != nil {
		s.wake[s.line[0].Controller](s.line[0].Request)
	}
}
