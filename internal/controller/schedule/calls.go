package schedule

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/loop"
)

// calls runs those of webhooks in the background, so that a slow one holds up no run. After a restart, one is made again.
type calls struct {
	// lifetime and wake are set before the first pass.
	lifetime context.Context
	wake     func(reconcile.Request)

	mu     sync.Mutex
	latest map[reconcile.Request]*call
}

type call struct {
	subject string
	ended   bool
	err     error
}

// Start makes it a source of passes.
func (c *calls) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	c.lifetime, c.wake = ctx, queue.Add
	return nil
}

// subjectOf names the next attempt at the first notice.
func subjectOf(schedule *v1alpha1.Schedule) string {
	if len(schedule.Status.Notices) == 0 {
		return ""
	}
	notice := schedule.Status.Notices[0]
	return fmt.Sprintln(schedule.UID, notice.ActionSet, notice.Attempts)
}

// of returns that attempt as it is now, or nil if it has not begun.
func (c *calls) of(schedule *v1alpha1.Schedule) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	if latest := c.latest[loop.Request(schedule.Namespace, schedule.Name)]; latest != nil && latest.subject == subjectOf(schedule) {
		return new(*latest)
	}
	return nil
}

func (c *calls) start(schedule *v1alpha1.Schedule, do func(context.Context) error) {
	request, begun := loop.Request(schedule.Namespace, schedule.Name), &call{subject: subjectOf(schedule)}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		c.latest = map[reconcile.Request]*call{}
	}
	c.latest[request] = begun
	go func() {
		err := do(c.lifetime)
		defer c.wake(request)
		c.mu.Lock()
		defer c.mu.Unlock()
		begun.ended, begun.err = c.lifetime.Err() == nil, err
	}()
}

func (c *calls) forget(request reconcile.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.latest, request)
}
