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

// noteStop makes sure that an operation which is stopped for another is followed by one, even if the change is taken back.
func (f *facts) noteStop() error {
	cause := f.stopCause()
	if cause != nil && !f.interrupted() && !f.recovering() {
		f.op.Request = ""
	}
	return cause
}

func stopWork(ctx context.Context, f *facts) (rules.Outcome, error) {
	f.crew.work.stop(f.noteStop())
	return follow(ctx, f)
}

// firstReport spares the many operations that end by then a write.
const firstReport = 2 * time.Second

// follow writes at most once a second, and less often as the step ages.
func follow(_ context.Context, f *facts) (rules.Outcome, error) {
	report, since := f.crew.tracker.Report(), metatime.Time(f.op.StartTime)
	if len(report.Steps) > 0 {
		since = report.Steps[len(report.Steps)-1].StartTime.Time
	}
	interval := progress.Interval(f.now.Sub(since))
	if len(f.op.Steps) == 0 {
		interval = firstReport
	}
	next := f.crew.writtenAt.Add(interval)
	if !f.now.Before(next) {
		noteReport(f, report)
		next = f.now.Add(interval)
	}
	return rules.Outcome{Until: next}, nil
}

func noteReport(f *facts, report release.Report) {
	op := f.op
	op.Steps, op.BlockedBy, op.LastError, op.Inputs, op.Revision = report.Steps, report.BlockedBy, report.LastError, report.Inputs, report.Revision
	f.status.Inventory, f.status.Resource = report.Inventory, report.Resource
	if recovery := f.status.Recovery; recovery != nil {
		recovery.ReadinessChecks = report.Checks
	}
}

func (c *controller) noteEnd(_ context.Context, f *facts) (rules.Outcome, error) {
	if c.lifetime.Err() != nil {
		return rules.Outcome{}, c.lifetime.Err() // the next operator goes on with it
	}
	err, report := f.crew.work.result, f.crew.tracker.Report()
	noteReport(f, report)
	f.op.Unsettled = report.Unsettled
	switch unprotected, waits := errors.AsType[release.UnprotectedError](err); {
	case waits && f.protection() == nil: // it has been taken out since
		f.startBudget(f.timeout(false))
	case waits:
		f.op.Base = max(f.op.Base, unprotected.Base)
		f.beginBackup()
	case err != nil:
		f.fail(loop.Failure(err))
	case f.op.Stage != "":
		f.advance()
	default:
		f.op.State, f.op.EndTime, f.op.Base, f.op.Stopped = v1alpha1.StateComplete, metatime.Micro(f.now), 0, false
		f.status.Revision, f.status.Version, f.status.Exports = report.Revision, report.Version, report.Exports
	}
	return rules.Acted()
}
