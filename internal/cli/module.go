package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
)

// These are the names of two kinds.
const (
	kindModule = "Module"
	kindStack  = "Stack"
)

// moduleFromArgs returns the Module that the arguments name, or nil if they name another kind.
func (a *app) moduleFromArgs(ctx context.Context, args []string) (*v1alpha1.Module, error) {
	named, err := parseName(args)
	if err != nil || named.kind.Kind != kindModule {
		return nil, err
	}
	module := &v1alpha1.Module{}
	return module, a.get(ctx, named.name, module)
}

// retryModule asks for a retry of a Module's work or of its failed rollback, and follows it unless --detach is given.
func (a *app) retryModule(cmd *cobra.Command, module *v1alpha1.Module, flags *startFlags) error {
	if err := refuseBudgets(cmd, kindModule); err != nil {
		return err
	}
	if err := a.refuseDuringRecovery(module); err != nil {
		return err
	}
	recovers := meta.IsStatusConditionFalse(module.Status.Conditions, v1alpha1.ConditionRecovered) && module.DeletionTimestamp.IsZero()
	if module.Spec.Suspend && module.DeletionTimestamp.IsZero() && !recovers {
		return fmt.Errorf("the Module %s is suspended; set suspend to false first", module.Name)
	}
	ctx := cmd.Context()
	named := nameOf(module)
	if err := a.annotate(ctx, module, v1alpha1.AnnotationRetry, retryToken()); err != nil {
		return err
	}
	if flags.detach {
		a.printf("%s", named)
		return nil
	}
	if recovers {
		return a.followRecovery(ctx, module, flags.format, func() (bool, error) {
			return module.Status.Operation.Retry == module.Annotations[v1alpha1.AnnotationRetry], nil
		})
	}
	report := a.progressReporter(module)
	err := a.watch(ctx, module, func() bool {
		report(&module.Status.CommonStatus)
		op := module.Status.Operation
		ready := readyCondition(&module.Status.CommonStatus)
		answered := op != nil && op.Retry == module.Annotations[v1alpha1.AnnotationRetry] || module.Status.QueuedTime != nil
		return answered && ready.Status != metav1.ConditionUnknown
	})
	switch ready := readyCondition(&module.Status.CommonStatus); {
	case errors.Is(err, errGone) && !module.DeletionTimestamp.IsZero():
		a.printf("%s deleted", named)
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w, and %s goes on", stoppedWaiting(ctx), named)
	case err != nil:
		return err
	case ready.Status == metav1.ConditionFalse:
		return conditionError(&ready)
	case flags.format.structured():
		return printAs(a, flags.format, module)
	}
	a.printf("%s is ready", named)
	return nil
}

// interruptModule interrupts a Module's work, if there is any.
func (a *app) interruptModule(ctx context.Context, module *v1alpha1.Module, wait bool) error {
	named := nameOf(module)
	status := &module.Status
	idle := status.Operation != nil && status.Operation.State.Finished() && status.QueuedTime == nil
	if idle && status.ObservedGeneration == module.Generation && status.ManifestState != v1alpha1.ManifestDeleting {
		a.printf("%s has no work under way", named)
		return nil
	}
	err := a.interruptObject(ctx, module, wait)
	if op := module.Status.Operation; err == nil && wait && op != nil && op.Unsettled {
		a.infof("A hook of it may still run, since the API server has not answered in time. The operator keeps trying, for as long as status.operation.unsettled is true.")
	}
	return err
}
