package follow

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/reconcile/loop"
)

// RunOf waits until a Restore has planned an attempt after the given number of them, and returns its ActionSet.
// The ActionSet is nil for a dry run that has nothing to check, and for a Restore that fills new PVCs, whose end it waits for.
func RunOf(ctx context.Context, e *env.Env, object *v1alpha1.Restore, after int32) (*v1alpha1.ActionSet, error) {
	status, report := &object.Status, await.WorkerWaitReporter(e)
	began := func() bool { return status.Attempt.Number > after || status.OnCreation }
	err := await.Operator(ctx, e, object, began, func() bool {
		doing := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionSucceeded)
		if began() && doing != nil && status.EndTime == nil && !slices.Contains(routineWaits, doing.Reason) && !status.Attempt.Created {
			report(&v1alpha1.Wait{Reason: doing.Reason, Message: doing.Message})
		}
		return began() && (status.Attempt.Created || status.State.Finished())
	})
	switch {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w, but the Restore %s goes on; follow it with `%s`", await.StoppedWaiting(ctx), object.Name,
			e.Suggestion("wait restore/"+object.Name))
	case err != nil || !status.Attempt.Created:
		return nil, cmp.Or(err, loop.Error(status.Error))
	}
	set := &v1alpha1.ActionSet{}
	return set, e.Get(ctx, status.ActionSet, set)
}

var routineWaits = []string{"Planning", "WaitingForRepository"}

// EndOf waits until a Restore's attempt has ended, and what was lent for it has been taken back. It returns the attempt's failure.
func EndOf(ctx context.Context, e *env.Env, object *v1alpha1.Restore) error {
	number := object.Status.Attempt.Number
	err := e.Watch(ctx, object, func() bool { return object.Status.State.Finished() || object.Status.Attempt.Number > number })
	return cmp.Or(err, loop.Error(object.Status.Error))
}

// Restore shows a Restore's progress until it ends, and returns its failure.
func Restore(ctx context.Context, e *env.Env, object *v1alpha1.Restore, format cmdline.Format) error {
	after := max(object.Status.Attempt.Number-1, 0)
	if object.NeedsAttempt() {
		after = object.Status.Attempt.Number
	}
	set, err := RunOf(ctx, e, object, after)
	switch {
	case errs.Is(err, errs.NotFound) && object.Status.State.Finished(), err == nil && set == nil:
		printErr := env.PrintResult(e, format, object, "restore/"+object.Name+" "+string(object.Status.State))
		return cmp.Or(loop.Error(object.Status.Error), printErr)
	case err != nil:
		return err
	}
	err = ActionSet(ctx, e, set, format)
	ended := EndOf(ctx, e, object)
	return cmp.Or(err, ended)
}
