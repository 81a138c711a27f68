// Package budget is the one time limit that all steps of a piece of work share.
package budget

import "time"

// Defaults for objects that state no budget.
const (
	DefaultActionSet  = 24 * time.Hour
	DefaultModule     = 10 * time.Minute
	DefaultServer     = time.Hour
	DefaultProtection = time.Hour
	DefaultCleanup    = 10 * time.Minute
)

// Budget is a stored deadline. The zero value has not been picked up, and never expires.
type Budget struct {
	Deadline time.Time
}

// Start begins the clock at pickup.
func Start(pickup time.Time, timeout time.Duration) Budget {
	return Budget{Deadline: pickup.Add(timeout)}
}

// Expired reports whether nothing remains.
func (b Budget) Expired(now time.Time) bool {
	return !b.Deadline.IsZero() && !now.Before(b.Deadline)
}

// Overdue reports whether the budget ran out at least grace ago.
func (b Budget) Overdue(now time.Time, grace time.Duration) bool {
	return b.Expired(now.Add(-grace))
}

// Cap returns the deadline, or t if that comes first.
func (b Budget) Cap(t time.Time) time.Time {
	if b.Expired(t) {
		return b.Deadline
	}
	return t
}
