// Package runs has the commands that start and control work: run, wait, logs, interrupt, retry and release.
package runs

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
)

type runOptions struct {
	repository, from, backup string
	files                    []string
	targets                  submit.TargetFlags
	labels                   cmdline.Pairs
	sequential               bool
	restore                  submit.RestoreFlags
	call                     submit.CallFlags
	start                    submit.StartFlags
}

// NewRunCommand returns `belay run`.
func NewRunCommand(e *env.Env) *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run ACTION... --blueprint FILE|NAME",
		Short: "Run actions of a Blueprint",
		Long: `Run actions of a Blueprint as one ActionSet: each ACTION on each target, all at once
or in sequence, without a confirmation. A restore by a built-in Blueprint replaces data only
with --overwrite. A Task is a pod or, with --local, a process in this directory with this PATH.

--from takes the artifacts, backup, Blueprint, target, repository, Profile, Secrets and
options from an ActionSet that has succeeded, here or under Kanister. Other flags override those.

-f runs the one ActionSet of some files, Belay's or Kanister's, and stores their other objects
first. A file given to --profile is stored too.`,
		Example: `  belay --local run backup --blueprint export.yaml --timeout 1h
  belay --local run backup --blueprint shop.yaml --repository main --option database=shop --name monday
  belay --local run restore --from monday
  belay --local run export report --blueprint export.yaml --sequential
  belay run backup -n kanister --blueprint mysql --profile s3 --target statefulset/db --target-namespace shop
  belay run -f actionset.yaml -f blueprint.yaml -f profile.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(o.files) > 0 {
				return cobra.NoArgs(cmd, args)
			}
			return cobra.MinimumNArgs(1)(cmd, args)
		},
		ValidArgsFunction: o.completeActions(e),
		RunE: func(cmd *cobra.Command, args []string) error {
			emptyErr := cmdline.RefuseEmpty(cmd, "repository", "from", "backup", "to", "blueprint", "profile", "selector", "kind", "target-namespace")
			if err := cmp.Or(emptyErr, o.restore.Complete(e)); err != nil {
				return err
			}
			if len(o.files) > 0 {
				return runFiles(cmd.Context(), e, &o)
			}
			return runActions(cmd.Context(), e, &o, args)
		},
	}
	o.call.Bind(e, cmd, "")
	repo.BindFlag(e, cmd, &o.repository, "")
	o.targets.Bind(cmd)
	o.targets.BindSelector(cmd)
	cmd.Flags().Var(&o.labels, "label", "label the ActionSet (repeatable)")
	cmd.Flags().StringVar(&o.from, "from", "", "continue from an earlier `ACTIONSET`")
	cmd.Flags().StringVar(&o.backup, "backup", "", "the `ID` of the backup to read (default: that of --from, else the latest)")
	cmd.Flags().BoolVar(&o.sequential, "sequential", false, "run the actions one after another, until one fails")
	o.restore.Bind(cmd)
	o.start.Bind(cmd)
	cmdline.BindFiles(cmd, &o.files)
	cmd.MarkFlagsOneRequired("blueprint", "from", "filename")
	for _, name := range []string{"from", "target", "target-namespace", "selector", "kind", "repository", "sequential"} {
		cmd.MarkFlagsMutuallyExclusive("filename", name)
	}
	cmdline.CompleteFlag(cmd, "from", e.CompleteActionSets())
	return cmd
}

func (o *runOptions) completeActions(e *env.Env) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if o.call.Blueprint != "" && o.call.Blueprint != "-" {
			if chosen, err := manifest.ChooseBlueprint(cmd.Context(), e, o.call.Blueprint); err == nil {
				return slices.Sorted(maps.Keys(chosen.Actions)), cobra.ShellCompDirectiveNoFileComp
			}
		}
		return []string{"backup", "restore"}, cobra.ShellCompDirectiveNoFileComp
	}
}

func runActions(ctx context.Context, e *env.Env, o *runOptions, actions []string) error {
	work, err := submit.NewSubmission(e, &o.call)
	if err != nil {
		return err
	}
	work.Set.Labels = o.labels
	if o.sequential {
		work.Set.Spec.Execution = v1alpha1.ExecutionSequential
	}
	objects, err := submit.ChooseTargets(ctx, e, &o.targets)
	if err != nil {
		return err
	}
	var given *manifest.Blueprint
	if o.call.Blueprint != "" {
		if given, err = manifest.ChooseBlueprint(ctx, e, o.call.Blueprint); err != nil {
			return err
		}
	}
	bases, err := submit.BaseCalls(ctx, e, o.from, objects, work)
	if err != nil {
		return err
	}
	for _, name := range actions {
		for _, call := range bases {
			if err := addRun(ctx, e, work, o, given, call, name); err != nil {
				return err
			}
		}
	}
	var repository *repo.Repository
	if o.repository != "" {
		mayCreate := slices.ContainsFunc(work.Set.Spec.Actions, func(call v1alpha1.Action) bool { return !call.Restores() })
		if repository, err = repo.Choose(ctx, e, o.repository, mayCreate); err != nil {
			return err
		}
	}
	return submit.StartWithRepository(ctx, e, repository, &o.start, work)
}

// addRun adds an action of the given Blueprint or, with none, of the base call's.
func addRun(
	ctx context.Context, e *env.Env, work *submit.Submission, o *runOptions, chosen *manifest.Blueprint, call v1alpha1.Action, name string,
) (err error) {
	if chosen == nil {
		if chosen, err = manifest.BlueprintOf(ctx, e, &call); err != nil {
			return err
		}
	}
	if call, err = o.applyFlags(call, name); err != nil {
		return err
	}
	return submit.AddCall(ctx, e, work, &o.call, chosen, call)
}

// applyFlags applies the flags to a base call.
func (o *runOptions) applyFlags(call v1alpha1.Action, name string) (v1alpha1.Action, error) {
	call.Name = name
	call.Backup = cmp.Or(o.backup, call.Backup)
	if o.repository != "" {
		call.Repository = submit.PendingRepository
	}
	if !reflect.ValueOf(o.restore).IsZero() {
		call.Restore = &o.restore.RestoreOptions
	}
	if call.Repository == "" && (call.Restore != nil || call.Backup != "") {
		return call, cmdline.Usagef("the flags of a restore need a repository; give one with --repository")
	}
	return call, nil
}
