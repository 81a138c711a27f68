package runs

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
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
		Long: `Follow an ActionSet or a Restore to its end, and exit as the command that started it would have.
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
	withState := []string{
		"ActionSet", v1alpha1.KindRestore, "Profile", "Repository", "Blueprint", "Schedule", v1alpha1.KindServer, cmdline.KindModule, cmdline.KindStack,
	}
	if !slices.Contains(withState, named.Kind.Kind) {
		return cmdline.Usagef("a %s has no state to wait for", named.Kind.Kind)
	}
	object := named.Kind.New()
	err := e.Get(ctx, named.Name, object)
	if planned := new(v1alpha1.Restore); errs.Is(err, errs.NotFound) && named.Kind.Kind == "ActionSet" && e.Get(ctx, named.Name, planned) == nil {
		object, err = planned, nil // its ActionSet may be yet to come
	}
	if err != nil {
		return err
	}
	switch object := object.(type) {
	case *v1alpha1.ActionSet:
		return follow.ActionSet(ctx, e, object, format)
	case *v1alpha1.Restore:
		return follow.Restore(ctx, e, object, format)
	case *v1alpha1.Server:
		return follow.Server(ctx, e, object, format)
	case *v1alpha1.Profile:
		err = stores.CheckProfile(ctx, e, object)
	default:
		err = await.Ready(ctx, e, object)
	}
	if err != nil {
		return err
	}
	if held := meta.FindStatusCondition(await.StatusOf(object).Conditions, v1alpha1.ConditionHeldBack); held != nil {
		return await.ConditionError(held)
	}
	return env.PrintResult(e, format, object, named.String()+" is ready")
}
