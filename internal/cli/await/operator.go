package await

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/env"
)

// OperatorTimeout is how long a command waits for the operator to react. It outlasts a change of leader.
const OperatorTimeout = 30 * time.Second

// ErrNoOperator means that no operator has reacted in time.
var ErrNoOperator = errors.New("no operator answers; check its pod with `kubectl get pods -A -l app.kubernetes.io/name=belay`")

// Operator watches an object until done returns true. In a cluster it prints a warning if reacted stays false for long.
func Operator(ctx context.Context, e *env.Env, object client.Object, reacted, done func() bool) error {
	silence := time.AfterFunc(OperatorTimeout/3, func() { e.Infof("Warning: %v", ErrNoOperator) })
	defer silence.Stop()
	return e.Watch(ctx, object, func() bool {
		if reacted() || !e.InCluster() {
			silence.Stop()
		}
		return done()
	})
}

// WorkerWaitReporter returns a function that prints each new reason for which a worker is waiting.
func WorkerWaitReporter(e *env.Env) func(*v1alpha1.Wait) {
	var last string
	return func(waiting *v1alpha1.Wait) {
		if waiting != nil && waiting.Message != last {
			last = waiting.Message
			e.Infof("Waiting for the worker: %s", last)
		}
	}
}
