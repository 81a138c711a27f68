package await

import (
	"errors"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/env"
)

// OperatorTimeout is how long a command waits for the operator to react. It outlasts a change of leader.
const OperatorTimeout = 30 * time.Second

// ErrNoOperator means that no operator has reacted in time.
var ErrNoOperator = errors.New("no operator answers; check its pod with `kubectl get pods -A -l app.kubernetes.io/name=belay`")

// WarnIfNoOperator starts a timer that prints a warning. The caller stops the timer when the operator reacts.
func WarnIfNoOperator(e *env.Env) *time.Timer {
	return time.AfterFunc(OperatorTimeout/3, func() { e.Infof("Warning: %v", ErrNoOperator) })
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
