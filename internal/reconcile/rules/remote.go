package rules

import "time"

// Remote is data that lives elsewhere. It holds the last answer and, independently,
// the state of refreshing it, so that a failed read never looks like absence.
type Remote[T any] struct {
	// Data is meaningful once ReceivedAt is set.
	Data       T
	ReceivedAt time.Time

	// AskedAt is when the latest request began, whether or not it is still in flight.
	AskedAt time.Time
	// SettledAsk is when the last request that has ended began.
	SettledAsk time.Time
	// Deadline is set exactly while a request is in flight.
	Deadline time.Time

	// Err is the failure of the last request that ended.
	Err   error
	ErrAt time.Time
}

// Known reports whether an answer has ever arrived.
func (r Remote[T]) Known() bool { return !r.ReceivedAt.IsZero() }

// Loading reports whether a request is in flight.
func (r Remote[T]) Loading() bool { return !r.Deadline.IsZero() }

// SettledSince reports whether a request that began at or after t has ended, with an answer or an error.
func (r Remote[T]) SettledSince(t time.Time) bool {
	return !r.SettledAsk.IsZero() && !r.SettledAsk.Before(t)
}

// Due reports whether to send a request, because none that began at or after since has ended. It is false while a request is in
// flight.
func (r Remote[T]) Due(since time.Time) bool { return !r.Loading() && !r.SettledSince(since) }

// Ask records a request that must end within timeout.
func (r *Remote[T]) Ask(now time.Time, timeout time.Duration) {
	r.AskedAt, r.Deadline = now, now.Add(timeout)
}

// Receive stores an answer and clears the last error.
func (r *Remote[T]) Receive(now time.Time, data T) {
	r.Data, r.ReceivedAt, r.SettledAsk = data, now, r.AskedAt
	r.Deadline, r.Err, r.ErrAt = time.Time{}, nil, time.Time{}
}

// Fail stores an error and keeps the last answer.
func (r *Remote[T]) Fail(now time.Time, err error) {
	r.Deadline, r.Err, r.ErrAt, r.SettledAsk = time.Time{}, err, now, r.AskedAt
}
