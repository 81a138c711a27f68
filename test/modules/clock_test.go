package modules_test

import (
	"sync"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
)

// skipClock runs as time does, and jumps when told to. Its timers fire only at a jump, so no budget runs out because the machine is busy.
type skipClock struct {
	*clocktesting.FakeClock
	mu    sync.Mutex
	ahead time.Duration
}

func newSkipClock() *skipClock { return &skipClock{FakeClock: clocktesting.NewFakeClock(time.Now())} }

func (c *skipClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Now().Add(c.ahead)
}

func (c *skipClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

func (c *skipClock) skip(d time.Duration) {
	c.mu.Lock()
	c.ahead += d
	c.mu.Unlock()
	c.Step(d)
}
