package actionset

import (
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

const (
	// killGrace and stopGrace are how long an agent has to end by itself, after its deadline and after Stop.
	killGrace = 3 * time.Second
	stopGrace = 10 * time.Second
	// unlockTimeout is short, since the failure is reported only afterwards.
	unlockTimeout = 8 * time.Second
	// podStart is added to that in a cluster.
	podStart = 30 * time.Second
	// stuckAfter is how long a pod may fail to start while it holds a repository alone.
	stuckAfter = 5 * time.Minute
)

// action is one action of the set, with the facts of the set.
type action struct {
	plan.Action
	facts *facts
}

func (a action) currentStep() (step, bool) {
	phaseBegan := slices.ContainsFunc(a.Phases, func(phase v1alpha1.PhaseStatus) bool { return phase.State != v1alpha1.StatePending })
	for _, candidate := range a.Steps() {
		wanted := a.Error == nil
		switch {
		case candidate.State.Finished():
			continue
		case candidate.State == v1alpha1.StateRunning, candidate.Role == v1alpha1.RoleUnlock, candidate.Role == v1alpha1.RoleTidy:
			wanted = true
		case candidate.Role == v1alpha1.RoleDefer:
			wanted = phaseBegan
		}
		if wanted {
			return step{Step: candidate, action: a}, true
		}
	}
	return step{}, false
}

// step is the current step of an action, with its worker as just seen.
type step struct {
	v1alpha1.Step
	action action
	worker worker.Observation
	// move is for a step that has no worker.
	move rules.Move
	// fault is why there is no observation or no move.
	fault error
	// disturbance is why the action's Guard objects to going on.
	disturbance error
}

func (s step) now() time.Time { return s.action.Now }

func (s step) workerID() worker.ID {
	return worker.StepID(s.action.Set, s.action.Index, s.Step, s.LastWorker())
}

func (s step) budget() budget.Budget {
	work := s.action.facts.budget()
	cleanup := budget.Budget{Deadline: metatime.Time(s.action.CleanupDeadline)}
	switch {
	case s.Role == v1alpha1.RoleDefer:
		return cleanup
	case s.Role == v1alpha1.RoleRecord && cleanup.Deadline.After(work.Deadline):
		return cleanup // the data was stored in time, and only the deferPhase came between
	case (s.Role == v1alpha1.RoleUnlock || s.Role == v1alpha1.RoleTidy) && s.StartTime == nil:
		return budget.Budget{}
	case s.Role == v1alpha1.RoleTidy:
		return budget.Start(s.StartTime.Time, s.action.facts.limits.cleanup)
	case s.Role == v1alpha1.RoleUnlock:
		return budget.Start(s.StartTime.Time, s.action.facts.unlockTimeout())
	}
	return work
}

func (f *facts) unlockTimeout() time.Duration {
	if f.Cluster {
		return unlockTimeout + podStart
	}
	return unlockTimeout
}

// interruption says why the step has to stop early, if it does. Steps that clean up, or record finished work, are never interrupted.
func (s step) interruption() error {
	if s.Role != v1alpha1.RolePhase && s.Role != v1alpha1.RoleVerify && s.Role != v1alpha1.RoleReadBack {
		return nil
	}
	if cause := s.action.GuardState().Aborted; cause != nil {
		return loop.Error(cause)
	}
	if s.Waiting != nil && s.function().Maintains != "" && s.now().Sub(metatime.Time(s.StartTime)) >= stuckAfter {
		return errs.New(errs.Interrupted, "interrupted after %s, since backups wait for it: %s", budget.Format(stuckAfter), s.Waiting.Message)
	}
	return s.action.facts.interruption()
}

func (s step) inFlight() bool { return s.State == v1alpha1.StateRunning && s.RetryTime == nil }

// observeFailed reports whether the worker could not be observed, and so may well be running.
func (s step) observeFailed() bool { return s.inFlight() && !s.runsInOperator() && s.fault != nil }

// workerUnreachable reports whether to give up on a worker that cannot be observed.
// If only rights are missing, the step waits for them until its time runs out or it is interrupted.
func (s step) workerUnreachable() bool {
	return s.observeFailed() && (!errs.Is(s.fault, errs.Forbidden) || s.action.facts.deleting() || s.interruption() != nil ||
		s.budget().Overdue(s.now(), killGrace))
}

func (s step) running() bool {
	return s.observeFailed() || s.inFlight() && s.worker.State == worker.Running
}

func (s step) ended() bool { return s.inFlight() && s.worker.Ended() }

func (s step) stopping() bool { return !s.worker.StoppedAt.IsZero() }

func (s step) overdue() bool {
	return s.running() && (s.budget().Overdue(s.now(), killGrace) || s.stopping() && s.now().Sub(s.worker.StoppedAt) >= stopGrace)
}

func (s step) mustStop() bool { return s.running() && !s.stopping() && s.interruption() != nil }

func (s step) mustNotStart() bool {
	return !s.running() && !s.subJobsDone() && (s.interruption() != nil || s.budget().Expired(s.now()))
}

func (s step) unlaunched() bool {
	return s.inFlight() && !s.runsInOperator() && !s.subJobQueued() && !s.running() && !s.ended()
}

func (s step) due() bool {
	return s.State == v1alpha1.StatePending || s.RetryTime != nil && !s.now().Before(s.RetryTime.Time)
}
