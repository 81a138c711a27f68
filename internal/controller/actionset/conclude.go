package actionset

import (
	"cmp"
	"context"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// conclude ends an action whose steps are over, or adds the step that writes its record.
func (c controller) conclude(ctx context.Context, f *facts) (rules.Outcome, error) {
	a := f.concluding[0]
	if a.Error == nil && a.Record == nil {
		artifacts, err := c.artifacts(ctx, a)
		if err != nil && !errs.IsPermanent(err) {
			return rules.Outcome{}, err
		}
		a.Artifacts = artifacts
		recordDue := false
		switch {
		case err != nil:
		case len(artifacts) > 0 && f.oversized():
			err = tooLarge("the artifacts")
		default:
			recordDue, err = a.Conclude(f.budget())
		}
		if err != nil {
			a.fail("", loop.Failure(err))
		}
		if recordDue {
			a.Record = plan.PendingStep(v1alpha1.RoleRecord)
			return rules.Acted()
		}
	}
	a.State = v1alpha1.StateComplete
	if a.Error != nil {
		a.State = v1alpha1.StateFailed
		a.reportFailure()
	}
	return rules.Acted()
}

// reportFailure makes sure that the set has failed too, and that status says how to go on from half-written data.
func (a action) reportFailure() {
	status := a.facts.status
	status.Error = cmp.Or(status.Error, a.Error.DeepCopy())
	advice := a.Advice()
	if a.Tidy != nil && a.Tidy.Error != nil {
		advice = "the phase may have left temporary objects, or a workload stopped: " + a.Tidy.Error.Message
	} else if advice == "" {
		return
	}
	advice = "; " + advice
	if status.Error.Message == a.Error.Message {
		status.Error.Message += advice
	}
	a.Error.Message += advice
}

// finish ends the ActionSet.
func finish(_ context.Context, f *facts) (rules.Outcome, error) {
	for _, a := range f.actions() {
		if a.State == v1alpha1.StateRunning {
			a.State = v1alpha1.StatePending // it has verified its backup, and an earlier action's failure has kept it from starting
		}
	}
	f.end(f.status.Error)
	return rules.Acted()
}

func (f *facts) end(failure *v1alpha1.Failure) {
	f.status.State = v1alpha1.StateComplete
	f.status.EndTime = metatime.Micro(f.Now)
	f.status.Error = failure
	if failure != nil {
		f.status.State = v1alpha1.StateFailed
	}
}
