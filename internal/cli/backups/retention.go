package backups

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/app/install"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/kube/malformed"
	"belay.dev/belay/internal/protect/expiry"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
)

// NewRetentionCommand returns `belay retention`.
func NewRetentionCommand(e *env.Env) *cobra.Command {
	var format cmdline.Format
	var refresh bool
	cmd := &cobra.Command{
		Use:   "retention SCHEDULE",
		Short: "Show which of a Schedule's backups stay, and why",
		Long: `Show what a Schedule's retention keeps and what it forgets, as of now. It changes nothing.

The policy is applied after the Schedule's next good run and before each prune. To try one
out with no hurry, suspend the Schedule first.`,
		Example: "  belay retention nightly -n shop",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: e.CompleteNames("schedule", cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			if strings.Contains(name, "/") {
				named, err := cmdline.ParseName(args)
				if err != nil || named.Kind.Kind != "Schedule" {
					return cmdline.Usagef("retention belongs to a Schedule; name one from `belay get schedules`")
				}
				name = named.Name
			}
			decisions, err := previewRetention(cmd.Context(), e, name, refresh)
			switch {
			case err != nil:
				return err
			case format.Structured():
				return env.PrintAs(e, format, decisions)
			case len(decisions) == 0:
				e.Infof("The Schedule %s has no backups yet.", name)
				return nil
			}
			rows := [][]string{{"ID", "TIME", "STATE", "SOURCE", "FATE", "WHY"}}
			for _, v := range decisions {
				outcome := "forget"
				if v.Keep {
					outcome = "keep"
				}
				rows = append(rows, []string{v.ID, v.Time.Local().Format(time.DateTime), string(v.State), v.Source, outcome, strings.Join(v.Reasons, ", ")})
			}
			return e.PrintTable(rows)
		},
	}
	cmd.Flags().BoolVar(&refresh, "refresh", false, "in a cluster, have a worker read the repository first")
	format.Bind(cmd)
	return cmd
}

func previewRetention(ctx context.Context, e *env.Env, name string, refresh bool) ([]retention.Decision, error) {
	var schedule v1alpha1.Schedule
	if err := e.Get(ctx, name, &schedule); err != nil {
		return nil, err
	}
	if policy := schedule.Labels[v1alpha1.LabelBackupPolicy]; policy != "" && schedule.Spec.Maintains == nil {
		return nil, errs.New(errs.Invalid, "the BackupPolicy %s decides which of these backups stay; an administrator sees that with `%s`",
			policy, e.SuggestionIn(install.OperatorNamespace(ctx, e.API), "retention "+policy+"."+e.Namespace))
	}
	if schedule.Spec.Action.Repository == "" {
		return previewExpiry(ctx, e, &schedule)
	}
	chosen, err := repo.Choose(ctx, e, schedule.Spec.Action.Repository, false)
	if err != nil {
		return nil, err
	}
	catalogue, err := repo.ListBackups(ctx, e, chosen, refresh)
	if err != nil {
		return nil, err
	}
	rule, err := repostate.RuleOf(&schedule, schedule.Status.Installation)
	if err != nil {
		return nil, err
	}
	if rule.Turns != "" {
		e.Infof("This goes by the times that the backups claim. One that it would forget may stay longer, by the time at which the store received it.")
		rule.Turns = ""
	}
	if rule.Held, err = repostate.BackupsPinnedByModules(ctx, e.API, client.InNamespace(e.Namespace)); err != nil {
		return nil, err
	}
	decisions, err := rule.Judge(catalogue, time.Now())
	if err != nil {
		return nil, err
	}
	if rule.Passive && slices.ContainsFunc(decisions, func(v retention.Decision) bool { return !v.Keep }) {
		e.Infof("The Schedule is suspended, so nothing is forgotten until it is resumed.")
	}
	known, err := repo.FindingsOf(ctx, e, chosen)
	for i := range decisions {
		decisions[i].State = backup.Judge(backup.Evidence{Listed: decisions[i].State, Damaged: known.Damaged})
	}
	return decisions, err
}

// previewExpiry previews the retention of a Schedule with no repository, whose ActionSets are the only list of its backups.
func previewExpiry(ctx context.Context, e *env.Env, schedule *v1alpha1.Schedule) ([]retention.Decision, error) {
	var sets v1alpha1.ActionSetList
	if err := malformed.SkipQuietly(e.API).List(ctx, &sets, client.InNamespace(schedule.Namespace)); err != nil {
		return nil, err
	}
	runs, err := expiry.Judge(schedule, sets.Items, time.Now())
	if err == nil {
		err = expiry.Protect(ctx, e.API, runs, sets.Items)
	}
	decisions := make([]retention.Decision, len(runs))
	for i, run := range runs {
		decision := retention.Decision{ID: run.Name, Time: run.Began(), Source: run.Call(0).Source(), State: backup.Good, Keep: true, Reasons: run.Keepers}
		if run.Deletion != nil {
			decision.State = backup.Incomplete
		}
		if run.Hold != nil {
			decision.Reasons = []string{run.Hold.Message}
		} else if run.Expired() {
			decision.Keep, decision.Reasons = false, []string{"no rule keeps it"}
		}
		decisions[i] = decision
	}
	return decisions, err
}
