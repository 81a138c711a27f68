package module

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/release"
)

const (
	// maxWorkerHold frees the worker of an operation that neither ends nor waits, as when a request hangs.
	maxWorkerHold  = 5 * time.Second
	observeTimeout = 30 * time.Second
	// minObserveInterval is the least time between two observations, and resync the most.
	minObserveInterval = 500 * time.Millisecond
	resync             = 10 * time.Minute
	// faultPoll is the interval for changes that no watch reports, such as why a pod is not ready.
	faultPoll   = 15 * time.Second
	failurePoll = 3 * time.Second
)

var errModuleGone = errors.New("the Module is gone")

// runtimeState is what the controller keeps in memory for one Module. Only that Module's reconciles touch it, except for stale.
type runtimeState struct {
	uid     types.UID
	release *release.Release
	// writtenVersion is the resourceVersion of the controller's last write.
	writtenVersion string
	writtenAt      time.Time

	// work runs the operation, which reports its progress to tracker.
	work    *async.Call[struct{}]
	tracker *release.Tracker

	observation *async.Call[release.Observation]
	observed    rules.Remote[release.Observation]
	// observeFailures counts the observations in a row that have failed.
	observeFailures int
	// repairsReported means that the Event for the last observation's repairs has been emitted.
	repairsReported bool
	// resyncAt is when all objects are next read again, changed or not.
	resyncAt time.Time
	// stale means that a watched object has changed since the last observation began.
	stale atomic.Bool
}

// stateOf returns a Module's state. A new Module of the same name gets a new one.
func (c *controller) stateOf(module *v1alpha1.Module) *runtimeState {
	key := client.ObjectKeyFromObject(module)
	c.mu.Lock()
	known := c.states[key]
	c.mu.Unlock()
	if known != nil && known.uid == module.UID {
		return known
	}
	c.dropState(key)
	state := &runtimeState{uid: module.UID}
	state.release = release.New(c.cluster, c.Clock, func() {
		if wasStale := state.stale.Swap(true); !wasStale {
			c.Wake(key)
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.states[key] = state
	return state
}

// dropState cancels a Module's background calls and watches, and frees its worker.
func (c *controller) dropState(key client.ObjectKey) {
	c.mu.Lock()
	state := c.states[key]
	delete(c.states, key)
	c.mu.Unlock()
	c.workers.Release(waiter(key))
	if state == nil {
		return
	}
	state.work.Cancel(errs.New(errs.Interrupted, "%v", errModuleGone))
	state.observation.Cancel(errModuleGone)
	state.release.Close()
}

// workSubject identifies one stretch of background work. The id alone does not, since an operation can go on under the same id.
func workSubject(op *v1alpha1.Operation) string {
	return fmt.Sprint(op.ID, metatime.Time(op.StartTime).UnixMicro(), op.Stage)
}

// startWork runs the operation in the background.
func (c *controller) startWork(_ context.Context, f *facts) (rules.Outcome, error) {
	key := f.key()
	state := c.stateOf(f.module)
	job := c.job(f)
	freeWorker := sync.OnceFunc(func() { c.workers.Release(waiter(key)) })
	tracker := state.release.NewTracker(&job.Module.Status, freeWorker)
	observation := state.observation
	stopCause := f.recordStop() // an operation that is stopped still runs, to mark its pending revision as failed
	state.tracker = tracker
	state.work = loop.Call(&c.Waker, key, workSubject(f.op), func(ctx context.Context) (struct{}, error) {
		defer freeWorker()
		defer time.AfterFunc(maxWorkerHold, freeWorker).Stop()
		// An observation may be repairing drift, so it has to end first.
		observation.Cancel(nil)
		_, _ = observation.Result()
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		if stopCause != nil {
			stop(stopCause)
		}
		return struct{}{}, state.release.Run(ctx, job, tracker)
	})
	f.routine = true
	return rules.Acted()
}

// observationSubject changes with everything that would make an observation out of date.
func observationSubject(f *facts) string {
	return fmt.Sprint(workSubject(f.op), f.op.State, f.op.Inputs, f.module.Generation, f.importsDigest())
}

// collectObservation stores the result of an observation that has ended.
func (s *runtimeState) collectObservation(now time.Time) {
	if !s.observed.Loading() || !s.observation.Done() {
		return
	}
	seen, err := s.observation.Result()
	if err != nil {
		s.observed.Fail(now, err)
		s.observeFailures++
		return
	}
	s.observed.Receive(now, seen)
	s.observeFailures = 0
	s.repairsReported = false
}

// canObserve reports whether there is anything to observe yet.
func (s *runtimeState) canObserve(f *facts) bool {
	if !f.running() {
		return f.op != nil
	}
	started := f.awaitsRun() || s.work.IsFor(workSubject(f.op))
	return started && (f.op.Inputs != "" || f.status.Resource != nil)
}

// observeIfDue starts an observation if one is due. If one is due later, it returns that time.
func (c *controller) observeIfDue(f *facts, state *runtimeState) time.Time {
	if !state.canObserve(f) {
		return time.Time{}
	}
	subject := observationSubject(f)
	current := state.observation.IsFor(subject)
	if state.observed.Loading() {
		if !current {
			state.observation.Cancel(nil)
		}
		return time.Time{}
	}
	if !current {
		state.observed = rules.Remote[release.Observation]{}
		state.observeFailures = 0
	} else if due := state.observed.AskedAt.Add(state.observeInterval(f)); f.now.Before(due) {
		return due
	}
	if f.now.After(state.resyncAt) && !f.running() {
		if !state.resyncAt.IsZero() {
			state.release.ClearCache()
		}
		state.resyncAt = f.now.Add(wait.Jitter(resync/2, 1))
	}
	job := c.job(f)
	state.stale.Store(false)
	state.observed.Ask(f.now, observeTimeout)
	state.observation = loop.Call(&c.Waker, f.key(), subject, func(ctx context.Context) (release.Observation, error) {
		return c.observe(ctx, state, job)
	})
	return time.Time{}
}

// observe waits for a slot, holds it for at most a second, and observes the Module.
func (c *controller) observe(ctx context.Context, state *runtimeState, job release.Job) (release.Observation, error) {
	freeSlot, err := c.observeSlots.Take(ctx, time.Second)
	if err != nil {
		return release.Observation{}, err
	}
	defer freeSlot()
	ctx, cancel := context.WithTimeout(ctx, observeTimeout)
	defer cancel()
	return state.release.Observe(ctx, job)
}

func (s *runtimeState) observeInterval(f *facts) time.Duration {
	switch {
	case s.observeFailures > 0:
		return min(time.Duration(s.observeFailures)*failurePoll, observeTimeout)
	case s.stale.Load():
		return minObserveInterval
	case f.op.Unsettled || s.observed.Data.Partial:
		return failurePoll
	case f.status.Fault != nil || f.deleting():
		return faultPoll
	case f.running():
		return resync
	default:
		return max(s.resyncAt.Sub(s.observed.AskedAt), minObserveInterval)
	}
}
