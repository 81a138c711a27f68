// Package async runs a slow call in the background, so that no reconcile waits for it.
// One reconcile starts the call, and a later one reads the result. A call lives only in memory,
// so its controller has to be able to start it again after a restart.
package async

import (
	"context"
	"runtime/debug"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/base/errs"
)

// Spec describes a call. Only Do is required.
type Spec[T any] struct {
	// Subject says what the call is for, so that a later reconcile can tell whether the result is still wanted.
	Subject string
	// Timeout limits the context that Do gets. Zero means no limit.
	Timeout time.Duration
	// Do is the work. If it panics, the call fails with a permanent error and the operator keeps running.
	Do func(context.Context) (T, error)
	// OnDone runs in the call's goroutine once Done reports true, also after a cancellation or a panic.
	// It usually enqueues a reconcile.
	OnDone func(T, error)
	// Go replaces the go statement, so that a test can count calls or run them synchronously.
	Go func(func())
}

// Call is a call that has been started. Its methods are safe for concurrent use.
// A nil Call stands for one that was never started: it is neither running nor done.
type Call[T any] struct {
	subject string
	cancel  context.CancelCauseFunc
	// done is closed after value and err are set.
	done  chan struct{}
	value T
	err   error
}

// Start begins a call and returns at once. The context must outlive the reconcile, so it is usually the controller's.
func Start[T any](ctx context.Context, spec Spec[T]) *Call[T] {
	ctx, cancel := context.WithCancelCause(ctx)
	call := &Call[T]{subject: spec.Subject, cancel: cancel, done: make(chan struct{})}
	run := func() {
		call.value, call.err = spec.do(ctx)
		cancel(nil)
		close(call.done)
		if spec.OnDone != nil {
			spec.OnDone(call.value, call.err)
		}
	}
	if spec.Go != nil {
		spec.Go(run)
	} else {
		go run()
	}
	return call
}

// do runs Do within the timeout, and turns a panic into an error.
func (s Spec[T]) do(ctx context.Context) (value T, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = errs.New(errs.Failed, "belay has a bug: %v", cause)
			log.FromContext(ctx).Error(err, "panic", "subject", s.Subject, "stack", string(debug.Stack()))
		}
	}()
	if s.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Timeout)
		defer cancel()
	}
	return s.Do(ctx)
}

// IsFor reports whether the call was started for the subject.
func (c *Call[T]) IsFor(subject string) bool { return c != nil && c.subject == subject }

// Done reports whether the call has ended, so that Result does not block.
func (c *Call[T]) Done() bool {
	if c == nil {
		return false
	}
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Cancel cancels the call's context with a cause, which may be nil. It does not wait for the call to end.
func (c *Call[T]) Cancel(cause error) {
	if c != nil {
		c.cancel(cause)
	}
}

// Result waits for the call to end, and returns what Do returned. A nil Call returns zero values at once.
// A reconcile checks Done first.
func (c *Call[T]) Result() (value T, err error) {
	if c == nil {
		return value, nil
	}
	<-c.done
	return c.value, c.err
}

// Slots limits how many calls work at once. Its capacity is the limit.
type Slots chan struct{}

// Take waits for a slot, and returns the function that frees it. The slot is also freed after maxHold, so that a call which hangs
// delays no other for long.
func (s Slots) Take(ctx context.Context, maxHold time.Duration) (free func(), err error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case s <- struct{}{}:
	}
	free = sync.OnceFunc(func() { <-s })
	time.AfterFunc(maxHold, free)
	return free, nil
}
