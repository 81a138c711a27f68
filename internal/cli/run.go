package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/migrate/kanister"
)

type runOptions struct {
	repository, from, backup string
	files                    []string
	targets                  targetFlags
	labels                   pairsFlag
	sequential               bool
	restore                  restoreFlags
	call                     callFlags
	start                    startFlags
}

func (a *app) newRunCommand() *cobra.Command {
	var o runOptions
	cmd := &cobra.Command{
		Use:   "run ACTION... --blueprint FILE|NAME",
		Short: "Run actions of a Blueprint",
		Long: `Run actions of a Blueprint as one ActionSet: each ACTION on each target, all at once
or in sequence, without a confirmation. A restore by a built-in Blueprint replaces data only
with --overwrite. A Task is a pod or, with --local, a process in this folder with this PATH.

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
		ValidArgsFunction: o.completeActions(a),
		RunE: func(cmd *cobra.Command, args []string) error {
			emptyErr := refuseEmpty(cmd, "repository", "from", "backup", "to", "blueprint", "profile", "selector", "kind", "target-namespace")
			if err := cmp.Or(emptyErr, o.restore.complete(a)); err != nil {
				return err
			}
			if len(o.files) > 0 {
				return a.runFiles(cmd.Context(), &o)
			}
			return a.runActions(cmd.Context(), &o, args)
		},
	}
	o.call.bind(a, cmd, "")
	a.bindRepository(cmd, &o.repository, "")
	o.targets.bind(cmd)
	o.targets.bindSelector(cmd)
	cmd.Flags().Var(&o.labels, "label", "label the ActionSet (repeatable)")
	cmd.Flags().StringVar(&o.from, "from", "", "continue from an earlier `ACTIONSET`")
	cmd.Flags().StringVar(&o.backup, "backup", "", "the `ID` of the backup to read (default: that of --from, else the latest)")
	cmd.Flags().BoolVar(&o.sequential, "sequential", false, "run the actions one after another, until one fails")
	o.restore.bind(cmd)
	o.start.bind(cmd)
	bindFiles(cmd, &o.files)
	cmd.MarkFlagsOneRequired("blueprint", "from", "filename")
	for _, name := range []string{"from", "target", "target-namespace", "selector", "kind", "repository", "sequential"} {
		cmd.MarkFlagsMutuallyExclusive("filename", name)
	}
	completeFlag(cmd, "from", a.completeActionSets())
	return cmd
}

func (o *runOptions) completeActions(a *app) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if o.call.blueprint != "" && o.call.blueprint != "-" {
			if chosen, err := a.chooseBlueprint(cmd.Context(), o.call.blueprint); err == nil {
				return slices.Sorted(maps.Keys(chosen.actions)), cobra.ShellCompDirectiveNoFileComp
			}
		}
		return []string{"backup", "restore"}, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) runActions(ctx context.Context, o *runOptions, actions []string) error {
	work, err := a.newSubmission(&o.call)
	if err != nil {
		return err
	}
	work.set.Labels = o.labels
	if o.sequential {
		work.set.Spec.Execution = v1alpha1.ExecutionSequential
	}
	objects, err := a.chooseTargets(ctx, &o.targets)
	if err != nil {
		return err
	}
	var given *chosenBlueprint
	if o.call.blueprint != "" {
		if given, err = a.chooseBlueprint(ctx, o.call.blueprint); err != nil {
			return err
		}
	}
	bases, err := a.baseCalls(ctx, o.from, objects, work)
	if err != nil {
		return err
	}
	for _, name := range actions {
		for _, call := range bases {
			if err := a.addRun(ctx, work, o, given, call, name); err != nil {
				return err
			}
		}
	}
	var repository *chosenRepository
	if o.repository != "" {
		mayCreate := slices.ContainsFunc(work.set.Spec.Actions, func(call v1alpha1.Action) bool { return !call.Restores() })
		if repository, err = a.chooseRepository(ctx, o.repository, mayCreate); err != nil {
			return err
		}
	}
	return a.startWithRepository(ctx, repository, &o.start, work)
}

// addRun adds an action of the given Blueprint or, with none, of the base call's.
func (a *app) addRun(ctx context.Context, work *submission, o *runOptions, chosen *chosenBlueprint, call v1alpha1.Action, name string) (err error) {
	if chosen == nil {
		if chosen, err = a.blueprintOf(ctx, &call); err != nil {
			return err
		}
	}
	if call, err = o.applyFlags(call, name); err != nil {
		return err
	}
	return a.addCall(ctx, work, &o.call, chosen, call)
}

// applyFlags applies the flags to a base call.
func (o *runOptions) applyFlags(call v1alpha1.Action, name string) (v1alpha1.Action, error) {
	call.Name = name
	call.Backup = cmp.Or(o.backup, call.Backup)
	if o.repository != "" {
		call.Repository = pendingRepository
	}
	if !reflect.ValueOf(o.restore).IsZero() {
		call.Restore = &o.restore.Restore
	}
	if call.Repository == "" && (call.Restore != nil || call.Backup != "") {
		return call, usagef("the flags of a restore need a repository; give one with --repository")
	}
	return call, nil
}

// baseCalls returns one call for each target or, with from, for each action of that earlier ActionSet.
func (a *app) baseCalls(ctx context.Context, from string, objects []*v1alpha1.ObjectReference, work *submission) (_ []v1alpha1.Action, err error) {
	parents := []v1alpha1.Action{{}}
	if from != "" {
		if parents, err = a.inheritCalls(ctx, from, work); err != nil {
			return nil, err
		}
	}
	// A namespace stands in for targets that may be gone, as when their backups are deleted.
	if len(parents) > 1 && objects[0] != nil && (len(objects) > 1 || objects[0].Kind != v1alpha1.KindNamespace || parents[0].Repository != "") {
		return nil, usagef("%s has %d actions with targets of their own; leave out --target", from, len(parents))
	}
	var bases []v1alpha1.Action
	for _, base := range parents {
		for _, object := range objects {
			call := base
			call.Object = cmp.Or(object, base.Object)
			if a.inCluster() && call.Source() != base.Source() {
				call.Options = withoutServerOptions(call.Options)
			}
			bases = append(bases, call)
		}
	}
	return bases, nil
}

// inheritCalls returns the calls of a complete ActionSet, with the artifacts and backups that it produced.
func (a *app) inheritCalls(ctx context.Context, name string, work *submission) ([]v1alpha1.Action, error) {
	parent, err := a.actionSetFromArgs(ctx, name)
	if err != nil {
		return nil, err
	}
	if parent.Spec.History != nil {
		kanister.ImportStatus(parent) // the operator may not have seen it yet
	}
	if parent.Status.State != v1alpha1.StateComplete {
		return nil, fmt.Errorf("the ActionSet %s is %s, and --from needs one that is complete; see `%s`",
			parent.Name, cmp.Or(parent.Status.State, v1alpha1.StatePending), a.suggestion("get actionsets"))
	}
	if local := parent.Spec.Local; local != nil && local.IgnoreImages && work.set.Spec.Local != nil {
		work.set.Spec.Local.IgnoreImages = true
	}
	work.set.Spec.ServiceAccountName = cmp.Or(work.set.Spec.ServiceAccountName, parent.Spec.ServiceAccountName)
	calls := make([]v1alpha1.Action, len(parent.Status.Actions))
	for i, done := range parent.Status.Actions {
		calls[i] = *parent.Call(i)
		call := &calls[i]
		call.Purpose, call.Restore = "", nil
		call.Options = withRecordedServer(call.Options, call.Blueprint, done.Server)
		if len(done.Artifacts) > 0 {
			call.Artifacts = done.Artifacts
		}
		if stored := cmp.Or(done.Restored, done.Backup); stored != nil {
			call.Backup = stored.ID
		} else if call.Backup == "" {
			call.Repository = "" // Otherwise a restore would take the latest backup, which is not this run's
		}
	}
	return calls, nil
}

// blueprintOf returns the Blueprint that a call names or holds.
func (a *app) blueprintOf(ctx context.Context, call *v1alpha1.Action) (*chosenBlueprint, error) {
	if call.InlineBlueprint == nil {
		return a.namedBlueprint(ctx, call.Blueprint)
	}
	actions, err := blueprint.ParseInline(call.InlineBlueprint.Raw)
	return &chosenBlueprint{name: call.Blueprint, actions: actions, inline: true}, err
}
