package server

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	shortestBackoff, longestBackoff = 2 * time.Second, 2 * time.Minute
	// refusalPause follows a permanent error. It is long, so that a wrong password does not get its account locked.
	refusalPause = 10 * time.Minute
	// longestQuery is the timeout of a query, including all pages of a list.
	longestQuery = 5 * openstack.RequestTimeout
)

// query is one kind of request to the cloud: its latest answer, and when it may be sent again. The controller's mutex protects it.
type query[T any] struct {
	rules.Remote[T]
	// asOf is the start of the request that returned Data.
	asOf      time.Time
	failures  int
	notBefore time.Time
}

// storeReply stores the data, or else the error and the backoff that follows it.
func (q *query[T]) storeReply(now time.Time, data T, err error) {
	if err == nil {
		q.Receive(now, data)
		q.asOf = q.AskedAt
		q.failures = 0
		q.notBefore = time.Time{}
		return
	}
	q.Fail(now, err)
	pause := loop.Backoff(shortestBackoff, q.failures, longestBackoff)
	if q.failedPermanently() {
		pause = refusalPause
	}
	q.failures++
	q.notBefore = now.Add(pause + rand.N(pause/2))
}

func (q *query[T]) failedPermanently() bool {
	return q.Err != nil && openstack.ErrorOf(q.Err).Permanent
}

// snapshot is a copy of a query, taken when a reconcile began.
type snapshot[T any] struct {
	query[T]
	// live is the query itself. Only start uses it.
	live *query[T]
	// name is the query's name in status.remotes.
	name string
	send request[T]
	// usedBy is set if several Servers share the query. It selects them, so that a reply enqueues them all.
	usedBy func(*serverState) bool
}

func (q *query[T]) snapshot(name string, send request[T], usedBy func(*serverState) bool) snapshot[T] {
	return snapshot[T]{query: *q, live: q, name: name, send: send, usedBy: usedBy}
}

// stale reports whether there is no answer to a request that began at or after t.
func (s snapshot[T]) stale(t time.Time) bool { return !s.Known() || s.asOf.Before(t) }

// next returns when the query is due, if it is polled at an interval. It is never due while a request is in flight.
func (s snapshot[T]) next(interval time.Duration) time.Time {
	switch {
	case s.Loading():
		return never
	case s.Err != nil:
		return s.notBefore
	}
	return s.ReceivedAt.Add(interval)
}

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// request reads or changes something in the cloud. It has the type of a method of the client that takes no argument.
type request[T any] func(*openstack.Client, context.Context) (T, error)

// with makes a request of a method that takes one argument.
func with[A, T any](method func(*openstack.Client, context.Context, A) (T, error), argument A) request[T] {
	return func(cloud *openstack.Client, ctx context.Context) (T, error) { return method(cloud, ctx, argument) }
}

// asker is a snapshot of any type.
type asker interface {
	ask(*controller, *facts) (rules.Outcome, error)
}

// ask returns the action that sends one of the queries.
func (c *controller) ask(which func(*facts) asker) func(context.Context, *facts) (rules.Outcome, error) {
	return func(_ context.Context, f *facts) (rules.Outcome, error) { return which(f).ask(c, f) }
}

// ask sends a request, unless one is in flight or it is too soon. A permanent error fails the running operation, but only if the
// request began during that operation.
func (s snapshot[T]) ask(c *controller, f *facts) (rules.Outcome, error) {
	switch {
	case s.Loading():
		return f.wait(never)
	case s.failedPermanently() && f.running() && s.SettledSince(f.op.StartTime.Time):
		return f.fail(s.Err)
	case f.now.Before(s.notBefore) && (!s.failedPermanently() || !f.running()):
		return f.wait(s.notBefore)
	case f.now.Before(f.retryAfter):
		return f.wait(f.retryAfter)
	}
	s.start(c, f)
	return rules.Acted()
}

// poll is like ask, but first waits until the answer is as old as the interval.
func (s snapshot[T]) poll(c *controller, f *facts, interval time.Duration) (rules.Outcome, error) {
	if due := s.next(interval); s.Err == nil && f.now.Before(due) {
		return f.wait(due)
	}
	return s.ask(c, f)
}

// start sends a request in the background. The reply is stored in the query, and the Servers that use the query are enqueued.
func (s snapshot[T]) start(c *controller, f *facts) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.live.Loading() || !s.live.AskedAt.Equal(s.AskedAt) || s.Loading() {
		return // another Server has asked meanwhile
	}
	s.live.Ask(c.Now(), longestQuery)
	state, account, client := f.state, f.account, f.login.Data
	shared := s.usedBy != nil
	sharedList := shared && f.sharedLists
	ctx := state.ctx
	if shared {
		ctx = c.Lifetime
	}
	c.inFlight++
	panicked := true
	do := func(ctx context.Context) (T, error) {
		data, err := s.send(client, ctx)
		panicked = false
		return data, err
	}
	store := func(data T, err error) {
		if panicked {
			// A permanent error would count as proof that the request had no effect.
			err = errors.New(err.Error())
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		now := c.Now()
		if sharedList && errs.Is(err, errs.Forbidden) {
			*s.live = s.query // the project's other accounts must not see this account's refusal
			account.useOwnLists()
		} else {
			s.live.storeReply(now, data, err)
			account.recordFailure(now, client, err)
		}
		c.inFlight--
		for _, other := range c.states {
			if other == state || shared && (s.usedBy(other) || other.account == account) {
				c.enqueue(other)
			}
		}
	}
	async.Start(ctx, async.Spec[T]{Subject: s.name, Timeout: longestQuery, Do: do, OnDone: store, Go: c.run})
}
