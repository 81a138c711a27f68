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

// tidyGrace is what stopping a hook and marking the revision may take after the work has ended.
const tidyGrace = 600 * time.Millisecond

// Run does the Module's operation, from where an earlier run left it. When it returns, nothing of it goes on.
// A ctx that ends with a problem as its cause stops the operation. With any other it is left for the next operator.
func (s *Site) Run(ctx context.Context, job Job, tracker *Tracker) error {
	op := job.Module.Status.Operation
	t, err := s.newTask(job, tracker)
	if err != nil {
		return err
	}
	s.Forget()
	expired := errs.New(errs.DeadlineExceeded, "the budget of %s ran out", budget.Format(op.Deadline.Sub(op.StartTime.Time)))
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if left := t.left(); left > 0 {
		defer s.clock.AfterFunc(left, func() { stop(expired) }).Stop()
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
	if t.end(err != nil); !errs.IsPermanent(err) {
		return err
	}
	err = t.explain(err, errors.Is(err, context.Cause(ctx)))
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyGrace)
	defer cancel()
	unsettled := t.abandon(grace, err.Error()) != nil
	t.note(func(r *Report) { r.Unsettled = unsettled })
	return err
}

// explain adds the step, what blocked it and, if it was stopped, the last real error.
func (t *task) explain(err error, stopped bool) error {
	report, step := t.Report(), stepFetch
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

// abandon stops a running hook, and leaves no revision pending.
func (t *task) abandon(ctx context.Context, why string) error {
	revisions, err := t.store.List(ctx)
	if latest := revisions.Latest(); t.storedNow(latest) { // which status may not have had when the operator died
		t.note(func(r *Report) { r.Revision = int32(latest.Version) })
	}
	if err == nil {
		err = t.settle(ctx, revisions, why)
	} else if t.refusal(err) != nil && t.Report().Revision == 0 {
		err = nil // it cannot have stored any
	}
	if err == nil && t.operation().Uninstall {
		err = t.stopUninstallHooks(ctx, revisions, t.ofUninstall)
	}
	return err
}
