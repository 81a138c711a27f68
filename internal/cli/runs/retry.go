package runs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/modules"
	"belay.dev/belay/internal/cli/restore"
	"belay.dev/belay/internal/cli/submit"
	plans "belay.dev/belay/internal/protect/restore"
)

// NewRetryCommand returns `belay retry`.
func NewRetryCommand(e *env.Env) *cobra.Command {
	var flags submit.StartFlags
	var corrections restore.Corrections
	cmd := &cobra.Command{
		Use:   "retry ACTIONSET | restore/NAME | module/NAME | server/NAME",
		Short: "Run a failed ActionSet, or the work of a Module or a Server, again",
		Long: `Run the actions of a failed ActionSet that did not succeed again, from their first phase,
as a new ActionSet with a fresh budget. A restore reads the same backup, and may write to
the target that the failed one holds. One that was refused because its destination holds
data needs --overwrite. --option corrects an option, and with an empty value removes it.
The retry of a Restore also takes more exclusions, patches and storage classes.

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
			if object, err = restoreOf(ctx, e, object); err != nil {
				return err
			}
			if planned, isRestore := object.(*v1alpha1.Restore); isRestore {
				return restore.Retry(ctx, e, planned, &flags, &corrections)
			}
			if !reflect.ValueOf(corrections.Objects).IsZero() {
				return cmdline.Usagef("--exclude, --patch, --storage-class and --allow-cluster-access are for a Restore; leave them out")
			}
			if set, isSet := object.(*v1alpha1.ActionSet); isSet {
				return retryActionSet(ctx, e, set, &flags, &corrections)
			}
			if !reflect.ValueOf(corrections).IsZero() {
				return cmdline.Usagef("--overwrite, --option and --service-account are for an ActionSet or a Restore; leave them out")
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
	cmd.Flags().BoolVar(&corrections.Overwrite, "overwrite", false, "let the restores of an ActionSet write over what is there")
	cmd.Flags().Var(&corrections.Options, "option", "set an option, or remove it with an empty VALUE (repeatable)")
	cmd.Flags().StringVar(&corrections.ServiceAccount, "service-account", "", "run as the service account of this `NAME`")
	corrections.Objects.Bind(cmd)
	return cmd
}

// restoreOf returns the Restore that an ActionSet works for, if there is one that is not being deleted, and otherwise the object itself.
func restoreOf(ctx context.Context, e *env.Env, object client.Object) (client.Object, error) {
	owner := metav1.GetControllerOf(object)
	if owner == nil || owner.Kind != v1alpha1.KindRestore {
		return object, nil
	}
	var planned v1alpha1.Restore
	err := e.API.Get(ctx, client.ObjectKey{Namespace: e.Namespace, Name: owner.Name}, &planned)
	if err != nil || planned.DeletionTimestamp != nil {
		return object, client.IgnoreNotFound(err)
	}
	return &planned, nil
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

func retryActionSet(ctx context.Context, e *env.Env, failed *v1alpha1.ActionSet, flags *submit.StartFlags, corrections *restore.Corrections) error {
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
	work.Set.Spec.ServiceAccountName = cmp.Or(v1alpha1.AccountName(corrections.ServiceAccount), failed.Spec.ServiceAccountName)
	work.Set.Spec.Actions = callsToRetry(failed, corrections.Overwrite)
	if err := correctOptions(ctx, e, work.Set.Spec.Actions, corrections); err != nil {
		return err
	}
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

// correctOptions gives each call the corrections that its action takes. It refuses one that no action takes.
func correctOptions(ctx context.Context, e *env.Env, calls []v1alpha1.Action, corrections *restore.Corrections) error {
	unused := maps.Clone(corrections.Options)
	for i := 0; i < len(calls) && len(corrections.Options) > 0; i++ {
		called, err := manifest.BlueprintOf(ctx, e, &calls[i])
		if err != nil {
			return err
		}
		taken := restore.Corrections{Options: blueprint.Accepted(called.Actions[calls[i].Name], corrections.Options)}
		calls[i].Options = taken.Correct(calls[i].Options)
		maps.DeleteFunc(unused, func(name, _ string) bool { _, used := taken.Options[name]; return used })
	}
	if len(unused) > 0 {
		return cmdline.Usagef("no action that is retried has the option %q; check its spelling", slices.Sorted(maps.Keys(unused))[0])
	}
	return nil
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
		if plans.WroteOwnData(&call, &was) || overwrite && call.Restores() && !call.Drill {
			call.Restore = cmp.Or(call.Restore, &v1alpha1.RestoreOptions{})
			call.Restore.Overwrite = true
		}
		if was.State != v1alpha1.StateComplete {
			calls = append(calls, call)
		}
	}
	return calls
}
