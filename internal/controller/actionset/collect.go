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
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

const (
	longestBackoff = 30 * time.Second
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
	if read := result.Restored; read != nil {
		s.action.Restored = &v1alpha1.BackupSummary{ID: read.ID, Bytes: read.Bytes, Files: read.Files, Live: read.Live}
	}
	s.Damage = cmp.Or(result.Damage, s.Damage)
	s.action.startVolumeRestore(result.Survey)
	if result.Killed && s.action.call.Repository != "" && !s.action.call.Reads() && s.action.Unlock == nil {
		s.action.Unlock = pendingStep(v1alpha1.RoleUnlock)
	}
	switch subJob := s.CurrentTurn(); {
	case result.Error != nil:
		return c.collectFailure(ctx, s, result)
	case subJob != nil:
		s.Progress.RawPercent = progress.FormatPercent(float64(subJob.To))
		s.Progress.TimeLeft = ""
		s.Progress.BytesPerSecond = 0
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
	if err != nil && !errs.IsPermanent(err) {
		return err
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
	data, _ := json.Marshal(f.set)
	return len(data) > largestObject
}

func tooLarge(what string) *v1alpha1.Failure {
	return loop.Failure(errs.New(errs.Invalid, "%s would make the ActionSet larger than %d KiB; store large data with `kando backup-stream`",
		what, largestObject>>10))
}

func (s step) succeed(result protocol.Result) {
	s.Output = result.Outputs
	if !result.Recorded && len(s.Output) > 0 && s.action.facts.oversized() {
		s.Output = nil
		s.fail(result.EndTime, tooLarge("its outputs"))
		return
	}
	s.State = v1alpha1.StateComplete
	s.EndTime = metatime.Micro(result.EndTime)
	s.Error = nil
	for _, part := range result.Parts {
		s.Snapshots = append(s.Snapshots, v1alpha1.Snapshot{
			ID: part.Snapshot, Kind: string(part.Kind), Name: part.Name, Path: part.Path, Bytes: part.Bytes, Files: part.Files, Live: part.Live,
		})
	}
	if result.Recorded {
		bytes, files := backup.Total(s.action.parts())
		s.action.Backup = &v1alpha1.BackupSummary{ID: s.action.backupID(), Bytes: bytes, Files: files, Live: backup.AnyLive(s.action.parts())}
		setVerified(s.action.Backup, result.Verified, result.EndTime)
	}
}

func (s step) fail(at time.Time, failure *v1alpha1.Failure) {
	rollUp(s.action.facts) // the figures freeze where the step got to
	s.State = v1alpha1.StateFailed
	s.EndTime = metatime.Micro(at)
	s.RetryTime = nil
	s.Error = failure
	s.clearSubJob()
	if s.Role == v1alpha1.RolePhase && s.Stages != nil && s.function().Undoes() {
		s.action.Tidy = pendingStep(v1alpha1.RoleTidy)
		s.action.Tidy.Func = s.Func
	}
	if s.recordsDrill() {
		s.Warnings = append(s.Warnings,
			"the drill has passed, but that could not be noted in the repository, so the backup does not show as verified by it: "+failure.Message)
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
	if a.facts.cluster && len(a.facts.status.Actions) > 1 && a.Object != nil {
		failure.Message = a.call.Source() + ": " + failure.Message
	}
	if a.facts.status.Error == nil {
		a.facts.status.Error = failure.DeepCopy()
	}
	if a.Error == nil {
		failure.LastLines = nil
		a.Error, a.Artifacts = failure, nil
	}
}
