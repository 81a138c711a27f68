package runs

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/modules"
	"belay.dev/belay/internal/kube/malformed"
)

// NewInterruptCommand returns `belay interrupt`.
func NewInterruptCommand(e *env.Env) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:     "interrupt ACTIONSET | restore/NAME | module/NAME | server/NAME",
		Short:   "Stop a run",
		Long:    "Stop a run, or the work of a Module or a Server, whether or not it has been picked up. A deferPhase still runs.",
		Example: "  belay --local interrupt monday",
		Args:    cmdline.OneObject, ValidArgsFunction: e.CompleteActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			object, err := env.WorkFromArgs(cmd.Context(), e, args)
			if err != nil {
				return err
			}
			switch object := object.(type) {
			case *v1alpha1.ActionSet:
				return interruptActionSet(cmd.Context(), e, object, wait)
			case *v1alpha1.Restore:
				return interruptRestore(cmd.Context(), e, object, wait)
			case *v1alpha1.Module:
				return modules.Interrupt(cmd.Context(), e, object, wait)
			case *v1alpha1.Server:
				if op := object.Status.Operation; op != nil && op.State.Finished() && object.Status.ObservedGeneration == object.Generation {
					e.Printf("server/%s has no work under way", object.Name)
					return nil
				}
			}
			return await.Interrupt(cmd.Context(), e, object, wait)
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", true, "return only when the run, with its deferPhase, has ended")
	return cmd
}

func interruptActionSet(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet, wait bool) error {
	if set.Status.State.Finished() {
		e.Printf("actionset/%s had ended already, as %s", set.Name, set.Status.State)
		return nil
	}
	err := requestOperation(ctx, e, set, v1alpha1.OperationInterrupt, func() bool { return !wait || set.Status.State.Finished() })
	if err == nil && set.Status.State == v1alpha1.StateComplete {
		e.Printf("actionset/%s completed before it could be interrupted", set.Name)
	} else if err == nil {
		e.Printf("actionset/%s interrupted", set.Name)
	}
	return err
}

func interruptRestore(ctx context.Context, e *env.Env, object *v1alpha1.Restore, wait bool) error {
	if !object.Status.State.Finished() {
		if err := e.Annotate(ctx, object, v1alpha1.AnnotationOperation, v1alpha1.OperationInterrupt); err != nil {
			return err
		}
		if err := e.Watch(ctx, object, func() bool { return !wait || object.Status.State.Finished() }); err != nil {
			return err
		}
	}
	e.Printf("restore/%s is %s", object.Name, object.Status.State)
	return nil
}

// NewReleaseCommand returns `belay release`.
func NewReleaseCommand(e *env.Env) *cobra.Command {
	return &cobra.Command{
		Use:   "release ACTIONSET",
		Short: "Free the target that a failed restore holds",
		Long: `A restore that fails after it has begun to overwrite holds its target, so that no backup
takes the half-written data for good. Release it once you have put the data right, or in
order to restore another backup.`,
		Example: "  belay --local release restore-20260301-143000-x7k2",
		Args:    cmdline.OneObject, ValidArgsFunction: e.CompleteActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := env.ActionSetFromArgs(cmd.Context(), e, args...)
			if err != nil {
				return err
			}
			if !set.Status.State.Finished() {
				return fmt.Errorf("%s has not ended; wait for it, or stop it with `%s`", set.Name, e.Suggestion("interrupt "+set.Name))
			}
			return releaseLocks(cmd.Context(), e, set)
		},
	}
}

// releaseLocks releases the locks that a restore and all its retries hold.
func releaseLocks(ctx context.Context, e *env.Env, named *v1alpha1.ActionSet) error {
	var sets v1alpha1.ActionSetList
	if err := malformed.SkipQuietly(e.API).List(ctx, &sets, client.InNamespace(named.Namespace)); err != nil {
		return err
	}
	for i := range sets.Items {
		if set := &sets.Items[i]; set.Series() == named.Series() && set.Status.State.Finished() {
			if err := requestOperation(ctx, e, set, v1alpha1.OperationRelease, func() bool { return len(set.Status.Gates) == 0 }); err != nil {
				return err
			}
		}
	}
	e.Printf("actionset/%s holds nothing now", named.Name)
	return nil
}

// requestOperation asks for an operation by annotation, and waits for its effect.
func requestOperation(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet, operation string, done func() bool) error {
	if err := e.Annotate(ctx, set, v1alpha1.AnnotationOperation, operation); err != nil {
		return err
	}
	if err := e.Watch(ctx, set, done); !errors.Is(err, env.ErrGone) {
		return err
	}
	return nil
}
