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
	e.Fail(now, classify(e.what, err))
	// The jitter spreads out phases that were throttled together.
	pause := min(shortestPoll<<min(e.failures, 10), longestBackoff)
	e.failures++
	e.next = now.Add(pause + rand.N(pause/4))
	return true, err
}

// Session holds one phase's requests to AWS. Only one request is in flight at a time, so a read that follows a write began after the
// write ended. Losing a Session only costs another read. It serves one reconcile at a time.
type Session struct {
	account Account
	client  Client
	run     func(request func())
	now     time.Time
	attempt int32

	read  exchange[View]
	write exchange[struct{}]
	// query is the Query that the View answers. A write clears it, since the View is then out of date.
	query Query
	// changedAt is when the latest write was sent.
	changedAt time.Time
	// doubtUntil is when the latest write that AWS did not decline can no longer take effect.
	doubtUntil time.Time

	// Shown is the latest Move that waited. Status keeps showing it while a request is in flight.
	Shown rules.Move
}

// advance begins a reconcile: it sets the time and the account, and collects the replies that have arrived.
func (s *Session) advance(now time.Time, account Account, attempt int32) {
	s.now = now
	if account != s.account {
		s.account, s.client = account, account.client()
	}
	_, _ = s.read.collect(now) // Err reports a failure
	arrived, err := s.write.collect(now)
	if arrived && !declined(err) {
		s.doubtUntil = s.write.AskedAt.Add(lateEffect)
	}
	// A reply that is still to come belongs to the earlier attempt.
	if attempt != s.attempt && !s.Loading() {
		s.attempt = attempt
		s.read.Err, s.write.Err = nil, nil
		s.query = Query{}
		s.Shown = rules.Move{}
	}
}

// Loading reports whether a request is in flight.
func (s *Session) Loading() bool { return s.read.Loading() || s.write.Loading() }

// Err returns the error of the latest read or, if that has none, of the latest write.
func (s *Session) Err() error {
	if s.read.Err != nil {
		return s.read.Err
	}
	return s.write.Err
}

// Refused reports whether Err is permanent.
func (s *Session) Refused() bool { return errors.As(s.Err(), new(*errs.Error)) }

// BackingOff reports whether a read has failed too recently to be repeated.
func (s *Session) BackingOff() bool { return s.read.Err != nil && s.now.Before(s.read.next) }

// Outdated reports whether View must not be relied on for the query. That includes a reply that waited long for a reconcile to collect
// it.
func (s *Session) Outdated(query Query) bool {
	return s.query != query || s.read.Err != nil || !s.now.Before(s.nextRead()) || s.now.Sub(s.read.SettledAsk) > requestTimeout+longestPoll
}

// nextRead returns when to read again. The interval grows with the time since the last write, since RDS takes minutes for most
// changes.
func (s *Session) nextRead() time.Time {
	if s.read.Err != nil {
		return s.read.next
	}
	if s.write.Err != nil && s.write.next.After(s.read.ReceivedAt) {
		return s.write.next
	}
	return s.read.ReceivedAt.Add(min(max(s.read.ReceivedAt.Sub(s.changedAt)/4, shortestPoll), longestPoll))
}

// View returns the answer to the latest successful read.
func (s *Session) View() View { return s.read.Data }

// Conclusive reports whether View shows the effect of every write, also of one whose reply was lost.
func (s *Session) Conclusive() bool { return !s.read.SettledAsk.Before(s.doubtUntil) }

// Look starts a read of a new View, and does not wait for the reply.
func (s *Session) Look(query Query) {
	client := s.client
	s.query = query
	what := "look up " + cmp.Or(query.Database, query.Snapshot)
	s.read.start(s, what, func(ctx context.Context) (View, error) { return client.describe(ctx, query) })
}

// TooSoon reports whether the same change was tried too recently to be repeated.
func (s *Session) TooSoon(write Write) bool {
	return write.What == s.write.what && s.now.Before(s.write.next)
}

// Send asks for a change, and does not wait for the reply.
func (s *Session) Send(write Write) {
	api := s.client.api
	s.query = Query{}
	s.changedAt = s.now
	s.write.start(s, write.What, func(ctx context.Context) (struct{}, error) { return struct{}{}, write.send(ctx, api) })
}

// Settle drops the failure of a write that has turned out to be needless.
func (s *Session) Settle() { s.write.Err = nil }

// Wake returns when the next reconcile is due, to collect a reply or to read again.
func (s *Session) Wake() time.Time {
	if !s.Loading() {
		return s.nextRead()
	}
	out := min(s.now.Sub(s.read.AskedAt), s.now.Sub(s.write.AskedAt))
	return s.now.Add(min(max(out, 50*time.Millisecond), time.Second))
}
