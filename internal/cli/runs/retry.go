package runs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/cli/modules"
	"belay.dev/belay/internal/cli/submit"
)

// NewRetryCommand returns `belay retry`.
func NewRetryCommand(e *env.Env) *cobra.Command {
	var flags submit.StartFlags
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "retry ACTIONSET | module/NAME | server/NAME",
		Short: "Run a failed ActionSet, or the work of a Module or a Server, again",
		Long: `Run the actions of a failed ActionSet that did not succeed again, from their first phase,
as a new ActionSet with a fresh budget. A restore reads the same backup, and may write to
the target that the failed one holds. One that was refused because its destination holds
data needs --overwrite.

A Module is applied again, or its deletion tried again, with its spec unchanged and a fresh budget.
If its rollback has failed, that is tried again instead.
A Server goes on from where it stopped.`,
		Example: "  belay --local retry monday --timeout 2h\n  belay retry module/shop -n shop",
		Args:    cmdline.OneObject, ValidArgsFunction: e.CompleteActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			object, err := env.WorkFromArgs(ctx, e, args)
			if err != nil {
				return err
			}
			if set, isSet := object.(*v1alpha1.ActionSet); isSet {
				return retryActionSet(ctx, e, set, &flags, overwrite)
			}
			if err := cmdline.RefuseBudgets(cmd, cmdline.KindOf(object).Kind); err != nil {
				return err
			}
			if module, isModule := object.(*v1alpha1.Module); isModule {
				return modules.Retry(ctx, e, module, &flags)
			}
			server, _ := object.(*v1alpha1.Server)
			return retryServer(ctx, e, server, &flags)
		},
	}
	flags.Bind(cmd)
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "let the restores of an ActionSet write over what is there")
	return cmd
}

func retryServer(ctx context.Context, e *env.Env, server *v1alpha1.Server, flags *submit.StartFlags) error {
	if server.Status.State == v1alpha1.ServerGone {
		return fmt.Errorf("the server of %s was deleted in the cloud, and only its spec can ask for another; set recreate there", server.Name)
	}
	if err := e.Annotate(ctx, server, v1alpha1.AnnotationRetry, await.RetryToken()); err != nil {
		return err
	}
	if flags.Detach {
		e.Printf("server/%s", server.Name)
		return nil
	}
	return follow.Server(ctx, e, server, flags.Format)
}

func retryActionSet(ctx context.Context, e *env.Env, failed *v1alpha1.ActionSet, flags *submit.StartFlags, overwrite bool) error {
	if history := failed.Spec.History; history != nil {
		return fmt.Errorf("%s is the history of a run under %s, and is never run again; start a new run with `%s`",
			failed.Name, history.Operator, e.Suggestion("run "+failed.Spec.Actions[0].Name+" --blueprint "+failed.Spec.Actions[0].Blueprint))
	}
	if state := failed.Status.State; state != v1alpha1.StateFailed {
		return fmt.Errorf("%s is %s, and only a failed ActionSet can be retried", failed.Name, cmp.Or(state, v1alpha1.StatePending))
	}
	work := &submit.Submission{}
	work.Set.Labels = failed.Labels
	work.Set.Spec = *failed.Spec.DeepCopy()
	work.Set.Annotations = map[string]string{v1alpha1.AnnotationRetryOf: failed.Series()}
	work.Set.Spec.Actions = callsToRetry(failed, overwrite)
	// The Secret with the variables is deleted with the failed ActionSet, so the new one gets a copy.
	if local := failed.Spec.Local; local != nil && local.EnvSecret != "" {
		var secret corev1.Secret
		if err := e.Get(ctx, local.EnvSecret, &secret); err != nil {
			return err
		}
		if secret.Labels[v1alpha1.LabelDeleteWithOwner] != "" {
			work.Env = secret.Data
		}
	}
	return submit.Start(ctx, e, flags, work)
}

// callsToRetry returns the calls of a failed ActionSet that did not succeed. overwrite lets its restores write over what is there.
func callsToRetry(failed *v1alpha1.ActionSet, overwrite bool) []v1alpha1.Action {
	var calls []v1alpha1.Action
	for i, call := range failed.Spec.Actions {
		// The backup of a namespace has an action for each member, and is good only if all are from one run.
		var was v1alpha1.ActionStatus
		for _, action := range failed.Status.Actions {
			if int(action.Call) == i && (was.State == "" || action.State != v1alpha1.StateComplete) {
				was = action
			}
		}
		if was.Restored != nil {
			call.Backup = was.Restored.ID
		}
		// The data at the target may be the failed attempt's own.
		ownData := was.TargetWritten && call.Restore != nil && (was.Verify == nil || was.VolumeRestore != nil || call.Restore.To != "")
		if ownData || overwrite && call.Restores() && !call.Drill {
			call.Restore = cmp.Or(call.Restore, &v1alpha1.Restore{})
			call.Restore.Overwrite = true
		}
		if was.State != v1alpha1.StateComplete {
			calls = append(calls, call)
		}
	}
	return calls
}
