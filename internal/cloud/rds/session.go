package rds

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	requestTimeout = 30 * time.Second
	// lateEffect is how long after it was sent a change may still show for the first time.
	lateEffect = 3 * requestTimeout

	shortestPoll, longestPoll = time.Second, 30 * time.Second
	longestBackoff            = time.Minute
)

// exchange is a Remote whose requests run in the background. The next reconcile collects the reply, and stamps it with its own time.
type exchange[T any] struct {
	rules.Remote[T]
	// call is the request whose reply has not been collected yet.
	call *async.Call[T]
	// what is the purpose of the latest request, and failures counts its failures in a row.
	what     string
	failures int
	// next is the earliest time to repeat the request.
	next time.Time
}

// start sends a request in the background.
func (e *exchange[T]) start(s *Session, what string, request func(context.Context) (T, error)) {
	if what != e.what {
		e.what, e.failures = what, 0
	}
	e.Ask(s.now, requestTimeout)
	e.call = async.Start(context.Background(), async.Spec[T]{Subject: what, Timeout: requestTimeout, Do: request, Go: s.run})
}

// collect stores the reply if one has arrived, and returns the SDK's own error.
func (e *exchange[T]) collect(now time.Time) (arrived bool, err error) {
	if !e.call.Done() {
		return false, nil
	}
	data, err := e.call.Result()
	e.call = nil
	if err == nil {
		e.Receive(now, data)
		e.failures = 0
		e.next = now.Add(shortestPoll)
		return true, nil
	}
	e.Fail(now, judge(e.what, err))
	// The jitter spreads out phases that were throttled together.
	pause := min(shortestPoll<<min(e.failures, 10), longestBackoff)
	e.failures++
	e.next = now.Add(pause + rand.N(pause/4))
	return true, err
}

// Session is one phase's dealings with AWS. It has one request out at a time, so a look that follows
// a write was made after it. Losing it costs a look. It serves one pass at a time.
type Session struct {
	account Account
	client  Client
	run     func(request func())
	now     time.Time
	attempt int32

	read  exchange[View]
	write exchange[struct{}]
	// query is what the view answers, or nothing once a write has outdated it.
	query Query
	// changed is when the latest write was sent, and doubt when the latest that AWS did not decline can no longer take effect.
	changed, doubt time.Time

	// Shown is the latest wait, which stands while a request is out.
	Shown rules.Move
}

func (s *Session) advance(now time.Time, account Account, attempt int32) {
	if s.now = now; account != s.account {
		s.account, s.client = account, account.client()
	}
	_, _ = s.read.collect(now) // Err reports a failure
	arrived, err := s.write.collect(now)
	if arrived && !declined(err) {
		s.doubt = s.write.AskedAt.Add(lateEffect)
	}
	// A reply that is still to come belongs to the earlier attempt.
	if attempt != s.attempt && !s.Loading() {
		s.attempt, s.read.Err, s.write.Err, s.query, s.Shown = attempt, nil, nil, Query{}, rules.Move{}
	}
}

// Loading reports whether a request is out.
func (s *Session) Loading() bool { return s.read.Loading() || s.write.Loading() }

// Err is the failure of the latest look or, failing that, of the latest write.
func (s *Session) Err() error {
	if s.read.Err != nil {
		return s.read.Err
	}
	return s.write.Err
}

// Refused means that Err will not pass.
func (s *Session) Refused() bool { return errors.As(s.Err(), new(*errs.Error)) }

// BackingOff holds for a while after a look has failed.
func (s *Session) BackingOff() bool { return s.read.Err != nil && s.now.Before(s.read.next) }

// Outdated means that View must not be relied on. A reply may have lain long before a pass took it in.
func (s *Session) Outdated(query Query) bool {
	return s.query != query || s.read.Err != nil || !s.now.Before(s.nextLook()) || s.now.Sub(s.read.SettledAsk) > requestTimeout+longestPoll
}

// nextLook comes later the longer nothing has been changed, since RDS takes minutes over most things.
func (s *Session) nextLook() time.Time {
	if s.read.Err != nil {
		return s.read.next
	}
	if s.write.Err != nil && s.write.next.After(s.read.ReceivedAt) {
		return s.write.next
	}
	return s.read.ReceivedAt.Add(min(max(s.read.ReceivedAt.Sub(s.changed)/4, shortestPoll), longestPoll))
}

// View is the latest answer.
func (s *Session) View() View { return s.read.Data }

// Conclusive reports whether View shows the effect of every write, also of one whose reply was lost.
func (s *Session) Conclusive() bool { return !s.read.SettledAsk.Before(s.doubt) }

// Look asks for a new View.
func (s *Session) Look(query Query) {
	client := s.client
	s.query = query
	what := "look up " + cmp.Or(query.Database, query.Snapshot)
	s.read.start(s, what, func(ctx context.Context) (View, error) { return client.look(ctx, query) })
}

// TooSoon means that the same change was tried too recently.
func (s *Session) TooSoon(write Write) bool {
	return write.What == s.write.what && s.now.Before(s.write.next)
}

// Send asks for a change, and does not wait for the reply.
func (s *Session) Send(write Write) {
	api := s.client.api
	s.query, s.changed = Query{}, s.now
	s.write.start(s, write.What, func(ctx context.Context) (struct{}, error) { return struct{}{}, write.send(ctx, api) })
}

// Settle drops the failure of a write that has turned out to be needless.
func (s *Session) Settle() { s.write.Err = nil }

// Wake is when there may be news.
func (s *Session) Wake() time.Time {
	if !s.Loading() {
		return s.nextLook()
	}
	out := min(s.now.Sub(s.read.AskedAt), s.now.Sub(s.write.AskedAt))
	return s.now.Add(min(max(out, 50*time.Millisecond), time.Second))
}
