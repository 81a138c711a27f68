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
	// refusalPause keeps a wrong password from having its account locked.
	refusalPause = 10 * time.Minute
	// longestQuery covers all pages of a list.
	longestQuery = 5 * openstack.RequestTimeout
)

// query is a Remote, and when it may be asked again. The controller's lock guards it.
type query[T any] struct {
	rules.Remote[T]
	// asOf is when the request began that Data answers.
	asOf      time.Time
	failures  int
	notBefore time.Time
}

func (q *query[T]) settle(now time.Time, data T, err error) {
	if err == nil {
		q.Receive(now, data)
		q.asOf, q.failures, q.notBefore = q.AskedAt, 0, time.Time{}
		return
	}
	q.Fail(now, err)
	pause := loop.Backoff(shortestBackoff, q.failures, longestBackoff)
	if q.refused() {
		pause = refusalPause
	}
	q.failures, q.notBefore = q.failures+1, now.Add(pause+rand.N(pause/2))
}

func (q *query[T]) refused() bool { return q.Err != nil && openstack.ErrorOf(q.Err).Final }

// seen is a query as it was when a pass began.
type seen[T any] struct {
	query[T]
	live *query[T]
	// name is that in status. users are told of its answers, and shared means that it is not one Server's alone.
	name   string
	users  func(*crew) bool
	shared bool
}

// stale means that it has no answer to a request that began at or after t.
func (s seen[T]) stale(t time.Time) bool { return !s.Known() || s.asOf.Before(t) }

// next is when it is due, if it is asked at an interval. While a request is out, it never is.
func (s seen[T]) next(interval time.Duration) time.Time {
	switch {
	case s.Loading():
		return never
	case s.Err != nil:
		return s.notBefore
	}
	return s.ReceivedAt.Add(interval)
}

var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// request is what a rule wants to know, or to have done.
type request[T any] func(context.Context, *openstack.Client) (T, error)

// ask sends a request, unless one is out or it is too soon. A refusal fails the operation, which is then the first to have met it.
func ask[T any](c *controller, f *facts, s seen[T], send request[T]) (rules.Outcome, error) {
	switch {
	case s.Loading():
		return f.wait(never)
	case s.refused() && f.running() && s.SettledSince(f.op.StartTime.Time):
		return f.fail(s.Err)
	case f.now.Before(s.notBefore) && (!s.refused() || !f.running()):
		return f.wait(s.notBefore)
	case f.now.Before(f.heldUntil):
		return f.wait(f.heldUntil)
	}
	launch(c, f, s, send)
	return rules.Acted()
}

// poll asks once the answer is as old as an interval.
func poll[T any](c *controller, f *facts, s seen[T], interval time.Duration, send request[T]) (rules.Outcome, error) {
	if due := s.next(interval); s.Err == nil && f.now.Before(due) {
		return f.wait(due)
	}
	return ask(c, f, s, send)
}

// launch runs a request in the background. Its reply is only stored.
func launch[T any](c *controller, f *facts, s seen[T], send request[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.live.Loading() || !s.live.AskedAt.Equal(s.AskedAt) || s.Loading() {
		return // another Server has asked meanwhile
	}
	s.live.Ask(c.Now(), longestQuery)
	ctx, crew, account, client := f.crew.ctx, f.crew, f.account, f.login.Data
	common := s.shared && f.common
	if s.shared {
		ctx = c.lifetime
	}
	c.asking++
	panicked := true
	do := func(ctx context.Context) (T, error) {
		data, err := send(ctx, client)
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
		if common && errs.Is(err, errs.Forbidden) {
			*s.live = s.query // for the others, it was never asked
			account.part()
		} else {
			s.live.settle(now, data, err)
			account.learn(now, client, err)
		}
		c.asking--
		for _, other := range c.crews {
			if other == crew || s.shared && (s.users(other) || other.account == account) {
				c.rouse(other)
			}
		}
	}
	async.Start(ctx, async.Spec[T]{Subject: s.name, Timeout: longestQuery, Do: do, OnDone: store, Go: c.run})
}
