package cli

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/storage/backup"
)

type drillOptions struct {
	restoreOptions
	query string
}

func (a *app) newDrillCommand() *cobra.Command {
	var o drillOptions
	cmd := &cobra.Command{
		Use:   "drill ID|latest --repository NAME|URL",
		Short: "Restore a backup into scratch space, and verify it",
		Long: `Restore a backup into scratch space, verify it, and remove that again. The live application
is not touched, and need not exist.

Files are compared with their snapshot. A database is loaded into a server of its own, and has
to answer a query. Any other Blueprint's backup goes to its action verify or, if it has none,
is drilled as files. The result shows in 'belay backups'.`,
		Example: `  belay drill latest --source statefulset/pg -n shop --repository main --query 'SELECT count(*) FROM orders'
  belay drill latest --source namespace/shop --repository main
  belay --local drill latest --source ~/photos --repository /mnt/backup --option scratch=/mnt/spare`,
		Args: cobra.ExactArgs(1), ValidArgsFunction: cobra.FixedCompletions([]string{backup.Latest}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := refuseEmpty(cmd, "repository", "source", "blueprint", "query"); err != nil {
				return err
			}
			return a.runDrill(cmd.Context(), &o, args[0])
		},
	}
	o.bindSelection(a, cmd)
	cmd.Flags().StringVar(&o.query, "query", "", "what a database has to answer with neither nothing, zero nor false: `SQL`, a Redis command, or a MongoDB command in JSON")
	o.call.bind(a, cmd, " (default: the backup's own)")
	o.start.bind(cmd)
	return cmd
}

func (a *app) runDrill(ctx context.Context, o *drillOptions, id string) error {
	work, err := a.newSubmission(&o.call)
	if err != nil {
		return err
	}
	options := merged(o.call.options, nil)
	if o.query != "" {
		options = merged(options, map[string]string{"query": o.query})
	}
	// Options that say how to drill do not choose the backup.
	maps.DeleteFunc(o.call.options, func(key, _ string) bool { return slices.Contains(drill.Options, key) })
	repository, catalogue, from, err := a.findBackup(ctx, &o.restoreOptions, work, id)
	if err != nil {
		return err
	}
	o.call.options = nil
	unused := maps.Clone(options)
	for _, b := range membersOf(catalogue, from) {
		call, chosen, err := a.drillCall(ctx, o, repository, b)
		if err != nil {
			return err
		}
		flags := o.call
		flags.options = options
		if from.Members != nil {
			flags.options = blueprint.Accepted(chosen.actions[call.Name], options)
		}
		maps.DeleteFunc(unused, func(key, _ string) bool { _, used := flags.options[key]; return used })
		if err := a.addCall(ctx, work, &flags, chosen, call); err != nil {
			return err
		}
	}
	if err := refuseUnused(unused); err != nil {
		return err
	}
	work.set.Labels = map[string]string{v1alpha1.LabelMaintenance: drill.Label}
	return a.startWithRepository(ctx, repository, &o.start, work)
}

func (a *app) drillCall(ctx context.Context, o *drillOptions, repository *chosenRepository, from backup.Backup) (v1alpha1.Action, *chosenBlueprint, error) {
	call := v1alpha1.Action{Name: v1alpha1.ActionVerify, Drill: true, Repository: pendingRepository, Backup: from.ID, Object: a.sourceObject(from.Source)}
	if filepath.IsAbs(from.Source) {
		call.Object = pathObject(from.Source)
	}
	record, err := a.recordOf(ctx, repository, from)
	if err != nil {
		return call, nil, err
	}
	plain := slices.Contains([]string{"", blueprint.Files, v1alpha1.BlueprintVolumes, blueprint.Objects}, cmp.Or(o.call.blueprint, from.Blueprint))
	var chosen *chosenBlueprint
	if !plain {
		if chosen, err = a.blueprintFor(ctx, o.call.blueprint, from, record, &call); err != nil {
			return call, nil, err
		}
	}
	if chosen == nil {
		if !plain {
			a.infof("The Blueprint %s has no action verify, so this only checks that the files of %s come back.", from.Blueprint, from.ID)
		}
		call.Options = record.Options
		chosen, err = a.namedBlueprint(ctx, drill.Plain(a.inCluster()))
	}
	if from.Host != a.namespace {
		delete(call.Options, "image") // another namespace's record must not choose what runs here
	}
	return call, chosen, err
}
