// Package modules has the commands history and rollback, and what retry and interrupt do for a Module.
package modules

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/submit"
)

// Retry asks for a retry of a Module's work or of its failed rollback, and follows it unless --detach is given.
func Retry(ctx context.Context, e *env.Env, module *v1alpha1.Module, flags *submit.StartFlags) error {
	if err := refuseDuringRecovery(e, module); err != nil {
		return err
	}
	retriesRollback := meta.IsStatusConditionFalse(module.Status.Conditions, v1alpha1.ConditionRecovered) && module.DeletionTimestamp.IsZero()
	if module.Spec.Suspend && module.DeletionTimestamp.IsZero() && !retriesRollback {
		return fmt.Errorf("the Module %s is suspended; set suspend to false first", module.Name)
	}
	named := cmdline.NameOf(module)
	if err := e.Annotate(ctx, module, v1alpha1.AnnotationRetry, await.RetryToken()); err != nil {
		return err
	}
	if flags.Detach {
		e.Printf("%s", named)
		return nil
	}
	if retriesRollback {
		return followRecovery(ctx, e, module, flags.Format, func() (bool, error) {
			return module.Status.Operation.Retry == module.Annotations[v1alpha1.AnnotationRetry], nil
		})
	}
	report := await.ProgressReporter(e, module)
	err := e.Watch(ctx, module, func() bool {
		report(&module.Status.CommonStatus)
		op := module.Status.Operation
		ready := await.ReadyCondition(&module.Status.CommonStatus)
		answered := op != nil && op.Retry == module.Annotations[v1alpha1.AnnotationRetry] || module.Status.QueuedTime != nil
		return answered && ready.Status != metav1.ConditionUnknown
	})
	switch ready := await.ReadyCondition(&module.Status.CommonStatus); {
	case errors.Is(err, env.ErrGone) && !module.DeletionTimestamp.IsZero():
		e.Printf("%s deleted", named)
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w, and %s goes on", await.StoppedWaiting(ctx), named)
	case err != nil:
		return err
	case ready.Status == metav1.ConditionFalse:
		return await.ConditionError(&ready)
	}
	return env.PrintResult(e, flags.Format, module, named.String()+" is ready")
}

// Interrupt interrupts a Module's work, if there is any.
func Interrupt(ctx context.Context, e *env.Env, module *v1alpha1.Module, wait bool) error {
	named := cmdline.NameOf(module)
	status := &module.Status
	idle := status.Operation != nil && status.Operation.State.Finished() && status.QueuedTime == nil
	if idle && status.ObservedGeneration == module.Generation && status.ManifestState != v1alpha1.ManifestDeleting {
		e.Printf("%s has no work under way", named)
		return nil
	}
	err := await.Interrupt(ctx, e, module, wait)
	if op := module.Status.Operation; err == nil && wait && op != nil && op.Unsettled {
		e.Infof("One of the Module's hooks may still be running, since the API server has not answered in time. " +
			"The operator keeps trying to stop it, for as long as status.operation.unsettled is true.")
	}
	return err
}
