package actionset

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/worker"
)

const (
	longestBackoff = 30 * time.Second
	// ownRetries is how often a phase is tried again whose next worker will be on another node, or run as another user.
	ownRetries = 3
	// largestObject leaves room below the API's limit of 1.5 MiB.
	largestObject = 900 << 10
)

func (c controller) collect(ctx context.Context, s step) error {
	result := s.worker.Result
	if err := c.CollectWorker(ctx, s.workerID(), s.worker); err != nil {
		return err
	}
	if s.worker.State == worker.Lost {
		result.EndTime = s.now()
	}
	s.recordProgress()
	for _, warning := range result.Warnings {
		if !slices.Contains(s.Warnings, warning) {
			s.Warnings = append(s.Warnings, warning)
		}
	}
	s.Damage = cmp.Or(result.Damage, s.Damage)
	s.action.StoreFindings(result)
	if result.Killed && s.action.Spec.Repository != "" && !s.action.Spec.Reads() && s.action.Unlock == nil {
		s.action.Unlock = plan.PendingStep(v1alpha1.RoleUnlock)
	}
	switch subJob := s.CurrentSubJob(); {
	case result.Error != nil:
		return c.collectFailure(ctx, s, result)
	case subJob != nil:
		s.Progress.RawPercent = progress.FormatPercent(float64(subJob.To))
		s.Progress.TimeLeft = ""
		s.Progress.BytesPerSecond = 0
		s.action.StoreParts(s.PhaseStatus, result)
		function.EndSubJob(s.PhaseStatus, result.Outputs)
	default:
		s.succeed(result)
	}
	return nil
}

func (c controller) collectFailure(ctx context.Context, s step, result protocol.Result) error {
	if _, own := s.initBudget(); own && result.Error.Reason == errs.DeadlineExceeded && !s.budget().Expired(s.now()) {
		result.Error = errs.New(errs.Unreachable, "the repository was not created in %s; check the store, and that pods start promptly",
			budget.Format(loop.InitTimeout))
	}
	failure := loop.Failure(result.Error)
	// A pod that is ended before it starts is lost, though no process of it was killed.
	cutShort := result.Killed || result.Error.Reason == errs.Interrupted || s.worker.State == worker.Lost
	stopped := result.Error.Reason == errs.DeadlineExceeded || s.stopping() && cutShort
	if stopped && result.Error.Reason != errs.Damaged && (s.interruption() != nil || s.budget().Expired(s.now())) {
		failure = loop.Failure(s.stopCause())
	}
	// The deferPhase may need an output, such as the name of a lock, from the phase that failed.
	s.Output, failure.LastLines = result.Outputs, result.LastLines
	if s.action.facts.oversized() {
		s.Output, failure.LastLines = nil, nil
	}
	retries, err := c.retries(ctx, s)
	switch reason := result.Error.Reason; {
	case err != nil && !errs.IsPermanent(err):
		return err
	case reason == errs.Displaced || reason == errs.OwnerForced:
		retries += ownRetries
	case !stopped && function.TolerateFailure(s.PhaseStatus, result.Error):
		s.Output = nil
		return nil
	}
	if stopped || s.Attempts > retries {
		s.fail(result.EndTime, failure)
		return nil
	}
	s.clearSubJob()
	s.Error = failure
	s.RetryTime = metatime.Micro(result.EndTime.Add(loop.Backoff(time.Second, int(s.Attempts)-1, longestBackoff)))
	return nil
}

func (f *facts) oversized() bool {
	data, _ := json.Marshal(f.Set)
	return len(data) > largestObject
}

func tooLarge(what string) error {
	return errs.New(errs.Invalid, "%s would make the ActionSet larger than %d KiB; store large data with `kando backup-stream`",
		what, largestObject>>10)
}

func (s step) succeed(result protocol.Result) {
	s.Output = result.Outputs
	if !result.Recorded && len(s.Output) > 0 && s.action.facts.oversized() {
		s.Output = nil
		s.fail(result.EndTime, loop.Failure(tooLarge("its outputs")))
		return
	}
	s.State = v1alpha1.StateComplete
	s.EndTime = metatime.Micro(result.EndTime)
	s.Error = nil
	s.action.StoreParts(s.PhaseStatus, result)
}

func (s step) fail(at time.Time, failure *v1alpha1.Failure) {
	rollUp(s.action.facts) // the figures freeze where the step got to
	s.State = v1alpha1.StateFailed
	s.EndTime = metatime.Micro(at)
	s.RetryTime = nil
	s.Error = failure
	s.clearSubJob()
	if s.Role == v1alpha1.RolePhase && s.Stages != nil && s.function().Undoes() {
		s.action.Tidy = plan.PendingStep(v1alpha1.RoleTidy)
		s.action.Tidy.Func = s.Func
	}
	if warning := s.action.Excuse(s.Role, failure); warning != "" {
		s.Warnings = append(s.Warnings, warning)
	} else if s.Role != v1alpha1.RoleUnlock {
		s.action.fail(s.Name, failure)
	}
}

func (s step) clearSubJob() {
	if s.Stages != nil {
		s.Stages.Turn = nil
	}
}

// fail keeps the first failure, since a later one is usually its consequence.
func (a action) fail(phase string, cause *v1alpha1.Failure) {
	failure := cause.DeepCopy()
	failure.Action, failure.Phase = a.Name, phase
	if phase != "" {
		failure.Message = fmt.Sprintf("phase %s: %s", phase, failure.Message)
	}
	if a.Cluster && len(a.facts.status.Actions) > 1 && a.Object != nil {
		failure.Message = a.Spec.Source() + ": " + failure.Message
	}
	if a.facts.status.Error == nil {
		a.facts.status.Error = failure.DeepCopy()
	}
	if a.Error == nil {
		failure.LastLines = nil
		a.Error, a.Artifacts = failure, nil
	}
}
