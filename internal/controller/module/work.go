package module

import (
	"context"
	"errors"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/release"
)

// recordStop returns the reason to stop the operation, or nil. An operation that is stopped in favor of another is marked as outdated,
// so that another follows even if the change is taken back.
func (f *facts) recordStop() error {
	cause := f.stopCause()
	if cause != nil && !f.interrupted() && !f.recovering() {
		f.markOutdated()
	}
	return cause
}

func (c *controller) stopWork(ctx context.Context, f *facts) (rules.Outcome, error) {
	cause := f.recordStop()
	c.stateOf(f.module).work.Cancel(cause)
	return c.followWork(ctx, f)
}

// firstReport delays the first write of progress, which saves that write for the many operations that end sooner.
const firstReport = 2 * time.Second

// followWork copies the operation's progress to status: at most once a second, and less often as the step ages.
func (c *controller) followWork(_ context.Context, f *facts) (rules.Outcome, error) {
	state := c.stateOf(f.module)
	report := state.tracker.Report()
	since := metatime.Time(f.op.StartTime)
	if len(report.Steps) > 0 {
		since = report.Steps[len(report.Steps)-1].StartTime.Time
	}
	interval := progress.Interval(f.now.Sub(since))
	if len(f.op.Steps) == 0 {
		interval = firstReport
	}
	next := state.writtenAt.Add(interval)
	if !f.now.Before(next) {
		recordReport(f, report)
		next = f.now.Add(interval)
	}
	return rules.Outcome{Until: next}, nil
}

func recordReport(f *facts, report release.Report) {
	op := f.op
	op.Steps, op.Blockage = report.Steps, report.Blockage
	op.Inputs, op.Revision = report.Inputs, report.Revision
	f.status.Inventory, f.status.Resource = report.Inventory, report.Resource
	if recovery := f.status.Recovery; recovery != nil {
		recovery.ReadinessChecks = report.Checks
	}
}

func (c *controller) recordWorkEnd(_ context.Context, f *facts) (rules.Outcome, error) {
	if c.Lifetime.Err() != nil {
		return rules.Outcome{}, c.Lifetime.Err() // the operator is shutting down, and the next one resumes the operation
	}
	state := c.stateOf(f.module)
	_, err := state.work.Result()
	f.endWork(state.tracker.Report(), err)
	return rules.Acted()
}

// endWork moves the operation on after its background call has returned.
func (f *facts) endWork(report release.Report, err error) {
	recordReport(f, report)
	f.op.Unsettled = report.Unsettled
	unprotected, needsBackup := errors.AsType[release.UnprotectedError](err)
	switch {
	case needsBackup && f.protection() == nil: // spec.protect has been removed since the work began
		f.startBudget(f.timeout(false))
	case needsBackup:
		f.op.Base = max(f.op.Base, unprotected.Base)
		f.beginBackup()
	case err != nil:
		f.fail(loop.Failure(err))
	case f.op.Stage != stageApply:
		f.completeStage()
	default:
		f.op.State, f.op.EndTime = v1alpha1.StateComplete, metatime.Micro(f.now)
		f.op.Base = 0
		f.op.Stopped = false
		f.status.Revision, f.status.Version, f.status.Exports = report.Revision, report.Version, report.Exports
	}
}
