package testkit

import (
	"testing"
	"time"
)

// Slow moves a test from `make test` to `make test-all`.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("this slow test runs in `make test-all`")
	}
}

// Stretched lengthens a span of real time by as much as other programs slow this one down just now.
// It is for the few tests that give a real process a deadline. The result is in whole seconds.
func Stretched(span time.Duration) time.Duration {
	const sample, preempted = 200 * time.Millisecond, 500 * time.Microsecond
	// A loop that only reads the clock sees a gap whenever it has lost the processor.
	start, running := time.Now(), time.Millisecond
	for last := start; last.Sub(start) < sample; {
		now := time.Now()
		if gap := now.Sub(last); gap < preempted {
			running += gap
		}
		last = now
	}
	// One sample can overstate it a hundredfold, and a deadline has to come before a test gives up waiting for it.
	const mostSlowdown = 10
	slowdown := min(max(1, time.Since(start).Seconds()/running.Seconds()), mostSlowdown)
	return time.Duration(float64(span) * slowdown).Round(time.Second)
}
