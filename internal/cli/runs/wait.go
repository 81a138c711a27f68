package runs

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/cli/stores"
)

// NewWaitCommand returns `belay wait`.
func NewWaitCommand(e *env.Env) *cobra.Command {
	var timeout cmdline.Duration
	var format cmdline.Format
	cmd := &cobra.Command{
		Use:   "wait [KIND/]NAME",
		Short: "Follow a run to its end, or wait until an object is ready",
		Long: `Follow an ActionSet to its end, and exit as the command that started it would have.
For any other kind, wait until it is ready or has failed. For a Module that is its manifest state.
A Profile is ready if its Secret has the keys that it names.`,
		Example: `  belay --local wait monday
  belay --local wait repository/main --timeout 1m`,
		Args: cmdline.OneObject, ValidArgsFunction: e.CompleteActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			named, err := cmdline.ParseName(args)
			if err != nil {
				return err
			}
			if err := e.Connect(cmd.Context()); err != nil {
				return err
			}
			ctx := cmd.Context()
			if timeout > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(timeout), await.ErrWaitTimeout)
				defer cancel()
			}
			return waitFor(ctx, e, named, format)
		},
	}
	cmd.Flags().Var(&timeout, "timeout", "stop waiting after this long; the run goes on (default: no limit)")
	format.Bind(cmd)
	return cmd
}

func waitFor(ctx context.Context, e *env.Env, named cmdline.ObjectName, format cmdline.Format) error {
	var object client.Object
	var status *v1alpha1.CommonStatus
	switch named.Kind.Kind {
	case "ActionSet":
		set, err := env.ActionSetFromArgs(ctx, e, named.Name)
		if err != nil {
			return err
		}
		return follow.ActionSet(ctx, e, set, format)
	case v1alpha1.KindServer:
		server := &v1alpha1.Server{}
		if err := e.Get(ctx, named.Name, server); err != nil {
			return err
		}
		return follow.Server(ctx, e, server, format)
	case "Profile":
		return stores.CheckProfile(ctx, e, named, format)
	case "Repository":
		repository := &v1alpha1.Repository{}
		object, status = repository, &repository.Status.CommonStatus
	case "Blueprint":
		blueprint := &v1alpha1.Blueprint{}
		object, status = blueprint, &blueprint.Status
	case "Schedule":
		schedule := &v1alpha1.Schedule{}
		object, status = schedule, &schedule.Status.CommonStatus
	case cmdline.KindModule:
		module := &v1alpha1.Module{}
		object, status = module, &module.Status.CommonStatus
	case cmdline.KindStack:
		stack := &v1alpha1.Stack{}
		object, status = stack, &stack.Status.CommonStatus
	default:
		return cmdline.Usagef("a %s has no state to wait for", named.Kind.Kind)
	}
	if err := e.Get(ctx, named.Name, object); err != nil {
		return err
	}
	if err := await.Ready(ctx, e, object, status); err != nil {
		return err
	}
	if held := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionHeldBack); held != nil {
		return await.ConditionError(held)
	}
	if format.Structured() {
		return env.PrintAs(e, format, object)
	}
	e.Printf("%s is ready", named)
	return nil
}
