package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

func (a *app) newWaitCommand() *cobra.Command {
	var timeout durationFlag
	var format formatFlag
	cmd := &cobra.Command{
		Use:   "wait [KIND/]NAME",
		Short: "Follow a run to its end, or wait until an object is ready",
		Long: `Follow an ActionSet to its end, and exit as the command that started it would have.
For any other kind, wait until it is ready or has failed. For a Module that is its manifest state.
A Profile is ready if its Secret has the keys that it names.`,
		Example: `  belay --local wait monday
  belay --local wait repository/main --timeout 1m`,
		Args: oneObject, ValidArgsFunction: a.completeActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			named, err := parseName(args)
			if err != nil {
				return err
			}
			if err := a.connect(cmd.Context()); err != nil {
				return err
			}
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(timeout), errWaitTimeout)
				defer cancel()
			}
			return a.waitFor(ctx, named, format)
		},
	}
	cmd.Flags().Var(&timeout, "timeout", "stop waiting after this long; the run goes on (default: no limit)")
	format.bind(cmd)
	return cmd
}

func (a *app) waitFor(ctx context.Context, named objectName, format formatFlag) error {
	var object client.Object
	var status *v1alpha1.CommonStatus
	switch named.kind.Kind {
	case "ActionSet":
		set, err := a.actionSetFromArgs(ctx, named.name)
		if err != nil {
			return err
		}
		return a.followActionSet(ctx, set, format)
	case v1alpha1.KindServer:
		server := &v1alpha1.Server{}
		if err := a.get(ctx, named.name, server); err != nil {
			return err
		}
		return a.followServer(ctx, server, format)
	case "Profile":
		return a.checkProfile(ctx, named, format)
	case "Repository":
		repository := &v1alpha1.Repository{}
		object, status = repository, &repository.Status.CommonStatus
	case "Blueprint":
		blueprint := &v1alpha1.Blueprint{}
		object, status = blueprint, &blueprint.Status
	case "Schedule":
		schedule := &v1alpha1.Schedule{}
		object, status = schedule, &schedule.Status.CommonStatus
	case kindModule:
		module := &v1alpha1.Module{}
		object, status = module, &module.Status.CommonStatus
	case kindStack:
		stack := &v1alpha1.Stack{}
		object, status = stack, &stack.Status.CommonStatus
	default:
		return usagef("a %s has no state to wait for", named.kind.Kind)
	}
	if err := a.get(ctx, named.name, object); err != nil {
		return err
	}
	if err := a.awaitReady(ctx, object, status); err != nil {
		return err
	}
	if held := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHeldBack); held != nil {
		return conditionError(held)
	}
	if format.structured() {
		return printAs(a, format, object)
	}
	a.printf("%s is ready", named)
	return nil
}

// awaitReady waits until the object's current spec is ready or has failed. status has to point into object.
func (a *app) awaitReady(ctx context.Context, object client.Object, status *v1alpha1.CommonStatus) error {
	var ready *metav1.Condition
	reportWait := a.workerWaitReporter()
	reportProgress := a.progressReporter(object)
	silence := a.warnIfNoOperator()
	defer silence.Stop()
	err := a.watch(ctx, object, func() bool {
		if repository, ok := object.(*v1alpha1.Repository); ok {
			reportWait(repository.Status.Access.Waiting)
		}
		reportProgress(status)
		if len(status.Conditions) > 0 || !a.inCluster() {
			silence.Stop()
		}
		ready = meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.ObservedGeneration == object.GetGeneration() && ready.Status != metav1.ConditionUnknown
	})
	if ctx.Err() != nil {
		return fmt.Errorf("%w, and %s is not ready yet", stoppedWaiting(ctx), object.GetName())
	}
	if err == nil && ready.Status == metav1.ConditionFalse {
		return conditionError(ready)
	}
	return err
}
