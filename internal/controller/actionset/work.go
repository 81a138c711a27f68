package actionset

import (
	"context"
	"fmt"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
)

// begin records the intent to run an attempt. The next reconcile launches it.
func (c controller) begin(ctx context.Context, s step) error {
	a, now := s.action, s.now()
	if a.StartTime == nil {
		a.State = v1alpha1.StateRunning
		a.StartTime = metatime.Micro(now)
	}
	if s.State == v1alpha1.StatePending {
		phase, wanted, err := c.wanted(ctx, s)
		if err == nil && wanted && s.Role == v1alpha1.RolePhase && s.Item == nil && s.function().Divide != nil {
			if err = c.divide(ctx, s); err == nil {
				return nil
			}
		}
		if err == nil && wanted {
			err = c.recordWorkloadPort(ctx, s)
		}
		if err != nil && !errs.IsPermanent(err) {
			return err
		}
		if err == nil && !wanted {
			s.State = v1alpha1.StateSkipped
			return nil
		}
		s.State = v1alpha1.StateRunning
		s.StartTime = metatime.Micro(now)
		if err != nil {
			s.fail(now, loop.Failure(err))
			return nil
		}
		if c.verifyFromListing(ctx, s) {
			return nil
		}
		a.TargetWritten = a.TargetWritten || s.Role == v1alpha1.RolePhase && a.WritesFromStart(phase)
		if s.Role == v1alpha1.RoleDefer {
			a.CleanupDeadline = metatime.Micro(budget.Start(now, a.facts.limits.cleanup).Deadline)
		}
	}
	s.Attempts, s.RetryTime = s.Attempts+1, nil
	return nil
}

// verifyFromListing completes the step belay-verify with no worker, if the stored listing has all that one would find. It reports whether it did.
// After any error, the worker runs as usual.
func (c controller) verifyFromListing(ctx context.Context, s step) bool {
	if s.Role != v1alpha1.RoleVerify || !s.action.MaySurveyFromListing() {
		return false
	}
	var job protocol.Job
	repository, _, err := c.repository(ctx, s.action)
	if err != nil || s.action.Guard().Prepare(ctx, c.call(s), &job) != nil || len(job.Kept) > 0 {
		return false
	}
	result, found := s.action.SurveyFromListing(ctx, repository)
	if found {
		s.action.StoreFindings(result)
		s.succeed(result)
	}
	return found
}

func (c controller) launch(ctx context.Context, s step) error {
	spec, err := c.jobFor(ctx, s)
	if err == nil {
		err = c.Workers.Start(ctx, s.workerID(), spec)
	}
	if !errs.IsPermanent(err) {
		return err
	}
	if !function.TolerateFailure(s.PhaseStatus, errs.From(err)) {
		s.fail(s.now(), loop.Failure(err))
	}
	return nil
}

func (c controller) stop(ctx context.Context, s step) error { return c.Workers.Stop(ctx, s.workerID()) }

// kill ends an agent that has not ended by itself. Stopping it first records that the controller caused its death.
func (c controller) kill(ctx context.Context, s step) error {
	if err := c.stop(ctx, s); err != nil && !errs.IsPermanent(err) {
		return err
	}
	return c.Workers.Kill(ctx, s.workerID())
}

func abandon(_ context.Context, s step) error {
	s.worker.Overwriting = true // for all that is known
	s.recordProgress()
	s.fail(s.now(), loop.Failure(s.fault))
	return nil
}

func halt(_ context.Context, s step) error {
	failure := loop.Failure(s.stopCause())
	if s.State == v1alpha1.StatePending {
		s.action.fail(s.Name, failure)
		return nil
	}
	if s.Error != nil {
		failure.LastLines = s.Error.LastLines
	}
	s.fail(s.now(), failure)
	return nil
}

// stopCause explains why the controller has ended the step: an interruption, or a timeout.
func (s step) stopCause() error {
	if cause := s.interruption(); cause != nil {
		return cause
	}
	field, limit := "timeout", s.action.facts.limits.timeout
	if s.budget() != s.action.facts.budget() {
		field, limit = "cleanupTimeout", s.action.facts.limits.cleanup
	}
	if s.Role == v1alpha1.RoleUnlock {
		return errs.New(errs.DeadlineExceeded, "the repository did not answer in %s; if a lock is left, run `restic unlock`", s.action.facts.unlockTimeout())
	}
	var spent []string
	for _, earlier := range s.action.Steps() {
		if earlier.StartTime != nil {
			end := s.budget().Deadline
			if earlier.EndTime != nil {
				end = earlier.EndTime.Time
			}
			spent = append(spent, fmt.Sprintf("%s took %s", earlier.Name, budget.Format(max(end.Sub(earlier.StartTime.Time), 0))))
		}
	}
	if s.StartTime == nil {
		spent = append(spent, s.Name+" had not begun")
	}
	if s.Waiting != nil {
		spent = append(spent, s.Waiting.Message)
	}
	if s.Error != nil {
		spent = append(spent, "last error: "+s.Error.Message)
	}
	return errs.New(errs.DeadlineExceeded, "the %s of %s ran out (%s); raise it if the work needs longer", field, budget.Format(limit),
		strings.Join(spent, ", "))
}

// recordWorkloadPort completes the action's server from the job that a phase would have.
func (c controller) recordWorkloadPort(ctx context.Context, s step) error {
	if s.Role != v1alpha1.RolePhase || !s.action.LacksWorkloadPort() {
		return nil
	}
	spec, err := c.jobFor(ctx, s)
	if err == nil {
		s.action.SetWorkloadPort(spec.Env)
	}
	return err
}
