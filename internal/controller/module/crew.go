package module

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/release"
)

const (
	// longestTurn frees the worker of an operation that neither ends nor waits, as in a request that hangs.
	longestTurn = 5 * time.Second
	lookTimeout = 30 * time.Second
	// lookPause is the least time between two looks, and resync the most.
	lookPause = 500 * time.Millisecond
	resync    = 10 * time.Minute
	// troublePoll is for what no watch reports, such as why a pod is not ready.
	troublePoll = 15 * time.Second
	failurePoll = 3 * time.Second
)

var errDismissed = errors.New("the Module is gone")

// crew is what runs in the background for one Module. Only its passes touch it, apart from stale.
type crew struct {
	uid  types.UID
	site *release.Site
	// written is the resourceVersion of our last write.
	written   string
	writtenAt time.Time

	work    *errand[error]
	tracker *release.Tracker

	look     *errand[lookResult]
	observed rules.Remote[release.Observation]
	// failures counts the looks in a row that have failed, and told means that the last has had its Events.
	failures int
	told     bool
	freshAt  time.Time
	stale    atomic.Bool
}

type lookResult struct {
	seen release.Observation
	err  error
}

// errand is one goroutine. subject says what it was started for.
type errand[T any] struct {
	subject string
	stop    context.CancelCauseFunc
	done    chan struct{}
	result  T
}

func (e *errand[T]) ended() bool {
	select {
	case <-e.done:
		return true
	default:
		return false
	}
}

func start[T any](c *controller, key client.ObjectKey, subject string, do func(context.Context) T, panicked func(error) T) *errand[T] {
	ctx, stop := context.WithCancelCause(c.lifetime)
	e := &errand[T]{subject: subject, stop: stop, done: make(chan struct{})}
	go func() {
		defer c.wake(key, 0)
		defer close(e.done)
		defer stop(nil)
		defer func() { // one Module's content must not take the operator down
			if cause := recover(); cause != nil {
				err := errs.New(errs.Failed, "belay has a bug: %v", cause)
				ctrllog.Log.Error(err, "panic", "module", key, "stack", string(debug.Stack()))
				e.result = panicked(err)
			}
		}()
		e.result = do(ctx)
	}()
	return e
}

func (c *controller) crewOf(module *v1alpha1.Module) *crew {
	key := client.ObjectKeyFromObject(module)
	c.mu.Lock()
	known := c.crews[key]
	c.mu.Unlock()
	if known != nil && known.uid == module.UID {
		return known
	}
	c.dismiss(key)
	fresh := &crew{uid: module.UID}
	fresh.site = release.NewSite(c.cluster, c.Clock, func() {
		if !fresh.stale.Swap(true) {
			c.wake(key, 0)
		}
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	c.crews[key] = fresh
	return fresh
}

func (c *controller) dismiss(key client.ObjectKey) {
	c.mu.Lock()
	gone := c.crews[key]
	delete(c.crews, key)
	c.mu.Unlock()
	if c.workers.leave(key); gone == nil {
		return
	}
	if gone.work != nil {
		gone.work.stop(errs.New(errs.Interrupted, "%v", errDismissed))
	}
	if gone.look != nil {
		gone.look.stop(errDismissed)
	}
	gone.site.Close()
}

// workSubject tells an operation from the next, which may go on under the same id.
func workSubject(op *v1alpha1.Operation) string {
	return fmt.Sprint(op.ID, metatime.Time(op.StartTime).UnixMicro(), op.Stage)
}

func (c *controller) launch(_ context.Context, f *facts) (rules.Outcome, error) {
	key, job, crew := client.ObjectKeyFromObject(f.module), c.job(f), f.crew
	idle := sync.OnceFunc(func() { c.workers.leave(key) })
	tracker, look := crew.site.NewTracker(&job.Module.Status, idle), crew.look
	crew.tracker = tracker
	stopped := f.noteStop() // even then it has a revision to settle
	crew.work = start(c, key, workSubject(f.op), func(ctx context.Context) error {
		defer idle()
		defer time.AfterFunc(longestTurn, idle).Stop()
		if look != nil { // it may be repairing
			look.stop(nil)
			<-look.done
		}
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		if stopped != nil {
			stop(stopped)
		}
		return crew.site.Run(ctx, job, tracker)
	}, func(err error) error { return err })
	return rules.Acted()
}

// lookSubject changes with all that would make an observation out of date.
func lookSubject(f *facts) string {
	return fmt.Sprint(workSubject(f.op), f.op.State, f.op.Inputs, f.module.Generation, f.importsDigest())
}

// collectLook only stores the answer.
func (crew *crew) collectLook(now time.Time) {
	if crew.look == nil || !crew.observed.Loading() || !crew.look.ended() {
		return
	}
	if err := crew.look.result.err; err != nil {
		crew.observed.Fail(now, err)
		crew.failures++
		return
	}
	crew.observed.Receive(now, crew.look.result.seen)
	crew.failures, crew.told = 0, false
}

// look starts one if it is due, and returns when the next will be.
func (c *controller) look(f *facts) time.Time {
	crew := f.crew
	if f.op == nil || f.running() && (f.unlaunched() || f.op.Inputs == "" && f.status.Resource == nil) {
		return time.Time{}
	}
	subject := lookSubject(f)
	if crew.observed.Loading() {
		if crew.look.subject != subject {
			crew.look.stop(nil)
		}
		return time.Time{}
	}
	if crew.look == nil || crew.look.subject != subject {
		crew.observed, crew.failures = rules.Remote[release.Observation]{}, 0
	} else if due := crew.observed.AskedAt.Add(f.lookInterval()); f.now.Before(due) {
		return due
	}
	if f.now.After(crew.freshAt) && !f.running() {
		if !crew.freshAt.IsZero() {
			crew.site.Forget()
		}
		crew.freshAt = f.now.Add(wait.Jitter(resync/2, 1))
	}
	job := c.job(f)
	crew.stale.Store(false)
	crew.observed.Ask(f.now, lookTimeout)
	crew.look = start(c, client.ObjectKeyFromObject(f.module), subject, func(ctx context.Context) (result lookResult) {
		select {
		case <-ctx.Done():
			return lookResult{err: ctx.Err()}
		case c.lookers <- struct{}{}:
		}
		leave := sync.OnceFunc(func() { <-c.lookers })
		defer leave()
		defer time.AfterFunc(time.Second, leave).Stop()
		ctx, cancel := context.WithTimeout(ctx, lookTimeout)
		defer cancel()
		result.seen, result.err = crew.site.Look(ctx, job)
		return result
	}, func(err error) lookResult { return lookResult{err: err} })
	return time.Time{}
}

func (f *facts) lookInterval() time.Duration {
	switch crew := f.crew; {
	case crew.failures > 0:
		return min(time.Duration(crew.failures)*failurePoll, lookTimeout)
	case crew.stale.Load():
		return lookPause
	case f.op.Unsettled || crew.observed.Data.Partial:
		return failurePoll
	case f.status.Fault != nil || f.deleting():
		return troublePoll
	case f.running():
		return resync
	default:
		return max(crew.freshAt.Sub(crew.observed.AskedAt), lookPause)
	}
}
