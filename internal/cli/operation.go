package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/malformed"
)

func (a *app) newInterruptCommand() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:     "interrupt ACTIONSET | module/NAME | server/NAME",
		Short:   "Stop a run",
		Long:    "Stop a run, or the work of a Module or a Server, whether or not it has been picked up. A deferPhase still runs.",
		Example: "  belay --local interrupt monday",
		Args:    oneObject, ValidArgsFunction: a.completeActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if module, err := a.moduleFromArgs(cmd.Context(), args); err != nil {
				return err
			} else if module != nil {
				return a.interruptModule(cmd.Context(), module, wait)
			}
			if server, err := a.serverFromArgs(cmd.Context(), args); err != nil {
				return err
			} else if server != nil {
				return a.interruptServer(cmd.Context(), server, wait)
			}
			set, err := a.actionSetFromArgs(cmd.Context(), args...)
			if err != nil {
				return err
			}
			if set.Status.State.Finished() {
				a.printf("actionset/%s had ended already, as %s", set.Name, set.Status.State)
				return nil
			}
			err = a.requestOperation(cmd.Context(), set, v1alpha1.OperationInterrupt, func() bool { return !wait || set.Status.State.Finished() })
			if err == nil && set.Status.State == v1alpha1.StateComplete {
				a.printf("actionset/%s completed before it could be interrupted", set.Name)
			} else if err == nil {
				a.printf("actionset/%s interrupted", set.Name)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", true, "return only when the run, with its deferPhase, has ended")
	return cmd
}

func (a *app) newReleaseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "release ACTIONSET",
		Short: "Free the target that a failed restore holds",
		Long: `A restore that fails after it has begun to overwrite holds its target, so that no backup
takes the half-written data for good. Release it once you have put the data right, or in
order to restore another backup.`,
		Example: "  belay --local release restore-20260301-143000-x7k2",
		Args:    oneObject, ValidArgsFunction: a.completeActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			set, err := a.actionSetFromArgs(cmd.Context(), args...)
			if err != nil {
				return err
			}
			if !set.Status.State.Finished() {
				return fmt.Errorf("%s has not ended; wait for it, or stop it with `%s`", set.Name, a.suggestion("interrupt "+set.Name))
			}
			return a.releaseLocks(cmd.Context(), set)
		},
	}
}

// releaseLocks releases the locks that a restore and all its retries hold.
func (a *app) releaseLocks(ctx context.Context, named *v1alpha1.ActionSet) error {
	var sets v1alpha1.ActionSetList
	if err := malformed.SkipQuietly(a.api).List(ctx, &sets, client.InNamespace(named.Namespace)); err != nil {
		return err
	}
	for i := range sets.Items {
		if set := &sets.Items[i]; set.Series() == named.Series() && set.Status.State.Finished() {
			if err := a.requestOperation(ctx, set, v1alpha1.OperationRelease, func() bool { return len(set.Status.Gates) == 0 }); err != nil {
				return err
			}
		}
	}
	a.printf("actionset/%s holds nothing now", named.Name)
	return nil
}

// requestOperation asks for an operation by annotation, and waits for its effect.
func (a *app) requestOperation(ctx context.Context, set *v1alpha1.ActionSet, operation string, done func() bool) error {
	if err := a.annotate(ctx, set, v1alpha1.AnnotationOperation, operation); err != nil {
		return err
	}
	if err := a.watch(ctx, set, done); !errors.Is(err, errGone) {
		return err
	}
	return nil
}
