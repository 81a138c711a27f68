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
	"belay.dev/belay/internal/base/errs"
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

// Launch creates an ActionSet once it has a slot, so the wait costs its budget nothing. Until then the outcome is Queued.
// The claims are those on the gate of its repository.
func (s *Queue) Launch(ctx context.Context, env loop.Env, who Waiter, due time.Time, set *v1alpha1.ActionSet, claims []lock.Request) (rules.Outcome, error) {
	closed := slices.ContainsFunc(claims, func(claim lock.Request) bool { return claim.Exclusive })
	if outcome, err := s.take(ctx, env, place{who, due}, client.ObjectKeyFromObject(set), closed); err != nil || !outcome.Acted {
		return outcome, err
	}
	err := env.Client.Create(ctx, set)
	if s.Leave(who); err != nil {
		s.NoteSeen(client.ObjectKeyFromObject(set))
	}
	if loop.Refused(err) {
		err = errs.New(errs.Invalid, "its ActionSet was refused: %v", err)
	}
	return rules.Outcome{Acted: true}, err
}

func (s *Queue) take(ctx context.Context, env loop.Env, me place, set client.ObjectKey, gateClosed bool) (rules.Outcome, error) {
	if s.most == 0 {
		return rules.Acted()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var underWay v1alpha1.ActionSetList
	if err := env.Cache.List(ctx, &underWay, client.MatchingFields{underWayIndex: underWayKey}, client.UnsafeDisableDeepCopy); err != nil {
		return rules.Outcome{}, err
	}
	free := s.most - len(s.unseen)
	for _, running := range underWay.Items {
		if !s.unseen[client.ObjectKeyFromObject(&running)] {
			free--
		}
	}
	// Runs that would only wait at a gate leave half the slots to other repositories.
	if gateClosed && free <= s.most/2 {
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

// NoteSeen is called when the cache has news of an ActionSet that takes a slot.
func (s *Queue) NoteSeen(set client.ObjectKey) {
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
