package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
)

// cleanupGrace is how long stopping a hook and marking the revision may take after the work has ended.
const cleanupGrace = 600 * time.Millisecond

// Run does the Module's operation, from where an earlier run left it. When it returns, none of its work is still running. If ctx ends
// with a permanent error as its cause, the operation fails. With any other cause it is left for the next operator.
func (rel *Release) Run(ctx context.Context, job Job, tracker *Tracker) error {
	op := job.Module.Status.Operation
	t, err := rel.newTask(job, tracker)
	if err != nil {
		return err
	}
	rel.ClearCache()
	expired := errs.New(errs.DeadlineExceeded, "the budget of %s ran out", budget.Format(op.Deadline.Sub(op.StartTime.Time)))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if left := t.timeLeft(); left > 0 {
		defer rel.clock.AfterFunc(left, func() { stop(expired) }).Stop()
	} else {
		stop(expired)
	}
	work := t.install
	switch {
	case op.Uninstall:
		work = t.uninstall
	case op.Stage == v1alpha1.StageStop:
		work = t.stopWriters
	case op.Stage == v1alpha1.StageRevert:
		work = t.revert
	case t.recovery() != nil:
		work = t.rollBack
	}
	err = work(ctx)
	t.end(err != nil)
	if !errs.IsPermanent(err) {
		return err
	}
	err = t.explain(err, errors.Is(err, context.Cause(ctx)))
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupGrace)
	defer cancel()
	unsettled := t.cleanUpAfterFailure(grace, err.Error()) != nil
	t.updateReport(func(r *Report) { r.Unsettled = unsettled })
	return err
}

// explain adds the step to an error, with what blocked the step and, if the operation was stopped, the last real error.
func (t *task) explain(err error, stopped bool) error {
	report := t.Report()
	step := stepFetch
	if len(report.Steps) > 0 {
		step = report.Steps[len(report.Steps)-1].Name
	}
	parts := []string{"step " + step, report.BlockedBy, t.Mask(err.Error())}
	if stopped {
		parts = []string{fmt.Sprintf("%v in step %s", err, step), report.BlockedBy, report.LastError}
	}
	message := parts[0]
	for i, part := range parts[1:] {
		if part != "" && (i > 0 || !strings.HasPrefix(parts[2], part)) {
			message += ": " + part
		}
	}
	return errs.New(errs.From(err).Reason, "%s", message)
}

// cleanUpAfterFailure stops running hooks, and leaves no revision pending.
func (t *task) cleanUpAfterFailure(ctx context.Context, why string) error {
	revisions, err := t.revisions.list(ctx)
	if latest := revisions.Latest(); t.revisions.storedByThisOperation(latest) { // the operator may have died before status had this revision
		t.updateReport(func(r *Report) { r.Revision = int32(latest.Version) })
	}
	if err == nil {
		err = t.failPending(ctx, revisions, why)
	} else if t.rejection(err) != nil && t.Report().Revision == 0 {
		err = nil // a ServiceAccount that cannot list revisions has stored none
	}
	if err == nil && t.operation().Uninstall {
		err = t.hooks.stopUninstallHooks(ctx, revisions, t.hooks.ofUninstall)
	}
	return err
}
