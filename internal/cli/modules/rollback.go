package modules

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/release"
)

type rollbackOptions struct {
	request           v1alpha1.RollbackRequest
	overwrite, detach bool
	format            cmdline.Format
}

// NewRollbackCommand returns `belay rollback`.
func NewRollbackCommand(e *env.Env) *cobra.Command {
	var o rollbackOptions
	cmd := &cobra.Command{
		Use:   "rollback module/NAME [--with-data]",
		Short: "Return a Module to an earlier revision, and with it the data",
		Long: `Return a Module to its last good revision or, if its last upgrade succeeded, to the one before.
The spec stays as it is, and is applied again only when it changes or you run 'belay retry'.

With --with-data, the writers are stopped, the data is saved as a backup of its own, and the
backup from before the upgrade is restored. That discards what was written since.`,
		Example: "  belay rollback module/shop -n shop\n  belay rollback module/shop -n shop --with-data --to-revision 3",
		Args:    cmdline.OneObject, ValidArgsFunction: e.CompleteNames("module", cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if o.request.SkipSave && !o.request.WithData {
				return cmdline.Usagef("--skip-save goes with --with-data")
			}
			if cmd.Flags().Changed("to-revision") && o.request.Revision < 1 {
				return cmdline.Usagef("--to-revision takes a number from `belay history`")
			}
			return rollback(cmd.Context(), e, &o, args)
		},
	}
	flags := cmd.Flags()
	flags.Int32Var(&o.request.Revision, "to-revision", 0, "the `NUMBER` of the revision, from 'belay history'")
	flags.BoolVar(&o.request.WithData, "with-data", false, "also restore the data as that revision left it")
	flags.BoolVar(&o.request.SkipSave, "skip-save", false, "do not save the present data first; that takes a confirmation or --overwrite")
	flags.BoolVar(&o.overwrite, "overwrite", false, "replace the data without asking")
	flags.BoolVar(&o.detach, "detach", false, "return once the rollback is asked for")
	flags.BoolVar(&o.request.KeepData, "keep-data", false, "after a restore that failed half way, start on the data as it is")
	cmd.MarkFlagsMutuallyExclusive("with-data", "keep-data")
	o.format.Bind(cmd)
	return cmd
}

func rollback(ctx context.Context, e *env.Env, o *rollbackOptions, args []string) error {
	module, past, err := moduleHistory(ctx, e, args)
	if err != nil {
		return err
	}
	named := cmdline.NameOf(module)
	if err := refuseDuringRecovery(e, module); err != nil {
		return err
	}
	if module.Status.HalfRestored() && !o.request.WithData && !o.request.KeepData {
		return fmt.Errorf("the data of %s may be half restored; go on with `%s`, or add --keep-data to start on it as it is", named,
			e.Suggestion("retry "+named.String()))
	}
	if o.request.Revision, err = rollbackTarget(module, past, o.request); err != nil {
		return fmt.Errorf("%w; `%s` lists the revisions", err, e.Suggestion("history "+named.String()))
	}
	if o.request.WithData {
		if err := confirmRollback(ctx, e, o, module); err != nil {
			return err
		}
	}
	o.request.Token = await.RetryToken()
	request, _ := json.Marshal(o.request) // its fields always encode
	if err := e.Annotate(ctx, module, v1alpha1.AnnotationRollback, string(request)); err != nil {
		return err
	}
	if o.detach {
		e.Printf("%s", named)
		return nil
	}
	return followRecovery(ctx, e, module, o.format, func() (bool, error) {
		recovery := module.Status.Recovery
		accepted := recovery != nil && recovery.Request == string(request)
		if !accepted && module.Annotations[v1alpha1.AnnotationRollback] != string(request) {
			return true, fmt.Errorf("the rollback was refused, or something else has followed it; see `%s`", e.Suggestion("get events"))
		}
		return accepted, nil
	})
}

func refuseDuringRecovery(e *env.Env, module *v1alpha1.Module) error {
	if recovery := module.Status.Recovery; recovery != nil && !module.Status.Operation.State.Finished() {
		return fmt.Errorf("module/%s is returning to revision %d; follow that with `%s`, or stop it with `%s`",
			module.Name, recovery.To, e.Suggestion("wait module/"+module.Name), e.Suggestion("interrupt module/"+module.Name))
	}
	return nil
}

// rollbackTarget returns the revision to roll back to. Each rollback goes further back, and never forward again.
func rollbackTarget(module *v1alpha1.Module, past []release.PastRevision, request v1alpha1.RollbackRequest) (int32, error) {
	find := func(number int32) release.PastRevision {
		if i := slices.IndexFunc(past, func(r release.PastRevision) bool { return r.Revision == number }); i >= 0 {
			return past[i]
		}
		return release.PastRevision{}
	}
	given, op, recovery := request.Revision, module.Status.Operation, module.Status.Recovery
	switch {
	case op == nil || len(past) == 0:
		return 0, errors.New("the Module has not been installed")
	case !module.DeletionTimestamp.IsZero():
		return 0, errors.New("the Module is being deleted")
	case given != 0 && find(given).Revision == 0:
		return 0, fmt.Errorf("there is no revision %d", given)
	case given != 0:
		return given, nil
	case recovery != nil && (op.State == v1alpha1.StateFailed || request.WithData && recovery.Data == nil): // The last rollback is not complete.
		return recovery.To, nil
	}
	latest := past[len(past)-1]
	if good := max(module.Status.Revision, op.Base); good > 0 && good < latest.Revision && (!latest.Good() || op.Revision == latest.Revision) {
		return good, nil
	}
	before := latest.Revision
	for find(before).RollbackTo != 0 {
		before = find(before).RollbackTo
	}
	for _, r := range slices.Backward(past) {
		if r.Revision < before && r.Good() {
			return r.Revision, nil
		}
	}
	return 0, fmt.Errorf("no earlier revision was good, counting back from %d; to return to another, name it with --to-revision", before)
}

// confirmRollback asks before the data is replaced. A script is not refused, since --with-data says what is meant and the data is saved first.
func confirmRollback(ctx context.Context, e *env.Env, o *rollbackOptions, module *v1alpha1.Module) error {
	saved := module.Status.BackupOf(o.request.Revision)
	if saved == nil {
		return errs.New(errs.NoMatch, "the Module has no backup of revision %d, as it takes one only with spec.protect; "+
			"roll back without --with-data, and restore another backup with `belay restore`", o.request.Revision)
	}
	effect := fmt.Sprintf("This restores the backup %s, and discards what was written since %s", saved.ID, saved.Time.Local().Format(time.DateTime))
	if !o.request.SkipSave {
		effect += " after saving it as a backup of its own"
	}
	if o.overwrite || !e.Interactive() && !o.request.SkipSave {
		e.Infof("%s.", effect)
		return nil
	}
	return e.Confirm(ctx, effect+". Go on?",
		errs.New(errs.NotEmpty, "the rollback would replace the data, so nothing was changed; allow that with --overwrite"))
}

// followRecovery waits for the result of a Module's recovery. begun reports whether the status shows the recovery that was asked for.
func followRecovery(ctx context.Context, e *env.Env, module *v1alpha1.Module, format cmdline.Format, begun func() (bool, error)) error {
	report := await.ProgressReporter(e, module)
	named := cmdline.NameOf(module)
	var recovered *metav1.Condition
	var refusal error
	err := e.Watch(ctx, module, func() (ours bool) {
		report(&module.Status.CommonStatus)
		recovered = meta.FindStatusCondition(module.Status.Conditions, v1alpha1.ConditionRecovered)
		ours, refusal = begun()
		return refusal != nil || ours && (recovered == nil || recovered.Status != metav1.ConditionUnknown)
	})
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("%w, and %s goes on", await.StoppedWaiting(ctx), named)
	case err != nil || refusal != nil:
		return cmp.Or(err, refusal)
	case recovered == nil:
		return fmt.Errorf("%s has gone on to a later spec; follow that with `%s`", named, e.Suggestion("wait "+named.String()))
	case recovered.Status == metav1.ConditionFalse:
		return await.ConditionError(recovered)
	}
	return env.PrintResult(e, format, module, named.String()+": "+recovered.Message)
}
