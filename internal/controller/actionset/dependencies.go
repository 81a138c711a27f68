package actionset

import (
	"context"
	"time"

	"belay.dev/belay/internal/reconcile/rules"
)

const (
	// dependencyGrace lets objects that are applied together arrive in any order.
	dependencyGrace = 15 * time.Second
	dependencyPoll  = 500 * time.Millisecond
)

func (f *facts) lacksDependency() bool { return f.dependencies.Missing != "" }

func (f *facts) repositoryUnopened() bool { return f.dependencies.Unopened() != nil }

func awaitDependency(_ context.Context, f *facts) (rules.Outcome, error) {
	return rules.Wait("WaitingForDependency", "waiting for "+f.dependencies.Missing+" to be created", f.pickupBudget().Cap(f.Now.Add(dependencyPoll)))
}

func awaitRepository(_ context.Context, f *facts) (rules.Outcome, error) {
	repository := f.dependencies.Unopened()
	reason, message := "WaitingForRepository", "opening the repository "+repository.Spec.URL
	if waiting := repository.Status.Access.Waiting; waiting != nil {
		reason, message = waiting.Reason, message+": "+waiting.Message
	}
	return rules.Wait(reason, message, f.pickupBudget().Cap(f.Now.Add(dependencyPoll)))
}
