package runs

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/modules"
	"belay.dev/belay/internal/cli/servers"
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
			if module, err := modules.FromArgs(cmd.Context(), e, args); err != nil {
				return err
			} else if module != nil {
				return modules.Retry(e, cmd, module, &flags)
			}
			if server, err := servers.FromArgs(cmd.Context(), e, args); err != nil {
				return err
			} else if server != nil {
				return servers.Retry(e, cmd, server, &flags)
			}
			failed, err := env.ActionSetFromArgs(cmd.Context(), e, args...)
			if err != nil {
				return err
			}
			work, err := retryOf(cmd.Context(), e, failed)
			if err != nil {
				return err
			}
			if overwrite {
				allowOverwrite(&work.Set)
			}
			return submit.Start(cmd.Context(), e, &flags, work)
		},
	}
	flags.Bind(cmd)
	cmd.Flags().BoolVar(&overwrite, "overwrite", false, "let the restores of an ActionSet write over what is there")
	return cmd
}

func allowOverwrite(set *v1alpha1.ActionSet) {
	for i := range set.Spec.Actions {
		if call := &set.Spec.Actions[i]; call.Restores() && !call.Drill {
			call.Restore = cmp.Or(call.Restore, &v1alpha1.Restore{})
			call.Restore.Overwrite = true
		}
	}
}

func retryOf(ctx context.Context, e *env.Env, failed *v1alpha1.ActionSet) (*submit.Submission, error) {
	if history := failed.Spec.History; history != nil {
		return nil, fmt.Errorf("%s is the history of a run under %s, and is never run again; start a new run with `%s`",
			failed.Name, history.Operator, e.Suggestion("run "+failed.Spec.Actions[0].Name+" --blueprint "+failed.Spec.Actions[0].Blueprint))
	}
	if state := failed.Status.State; state != v1alpha1.StateFailed {
		return nil, fmt.Errorf("%s is %s, and only a failed ActionSet can be retried", failed.Name, cmp.Or(state, v1alpha1.StatePending))
	}
	work := &submit.Submission{}
	work.Set.Labels = failed.Labels
	work.Set.Spec = *failed.Spec.DeepCopy()
	work.Set.Annotations = map[string]string{v1alpha1.AnnotationRetryOf: failed.Series()}
	work.Set.Spec.Actions = nil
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
		if was.TargetWritten && call.Restore != nil && (was.Verify == nil || was.VolumeRestore != nil || call.Restore.To != "") {
			call.Restore.Overwrite = true // The data at the target is the failed attempt's own.
		}
		if was.State != v1alpha1.StateComplete {
			work.Set.Spec.Actions = append(work.Set.Spec.Actions, call)
		}
	}
	// The Secret with the variables is deleted with the failed ActionSet, so the new one gets a copy.
	if local := failed.Spec.Local; local != nil && local.EnvSecret != "" {
		var secret corev1.Secret
		if err := e.Get(ctx, local.EnvSecret, &secret); err != nil {
			return nil, err
		}
		if secret.Labels[v1alpha1.LabelDeleteWithOwner] != "" {
			work.Env = secret.Data
		}
	}
	return work, nil
}
