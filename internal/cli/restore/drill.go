package restore

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/protect/drill"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
)

type drillOptions struct {
	restoreOptions
	query            string
	startApplication bool
}

// NewDrillCommand returns `belay drill`.
func NewDrillCommand(e *env.Env) *cobra.Command {
	var o drillOptions
	cmd := &cobra.Command{
		Use:   "drill ID|latest --repository NAME|URL",
		Short: "Restore a backup into scratch space, and verify it",
		Long: `Restore a backup into scratch space, verify it, and remove that again. The live application
is not touched, and need not exist.

Files are compared with their snapshot. A database is loaded into a server of its own, and has
to answer a query. Any other Blueprint's backup goes to its action verify or, if it has none,
is drilled as files. The restore of a namespace is planned, and the API server checks each
object with a dry run. The result shows in 'belay backups'.

With --start, a namespace is first restored into a scratch namespace. Probes have to show that
this is cut off from the network. The drill waits until the application is ready, reports the
time, and removes the namespace. That takes an administrator of the cluster.`,
		Example: `  belay drill latest --source statefulset/pg -n shop --repository main --query 'SELECT count(*) FROM orders'
  belay drill latest --source namespace/shop --repository main --start
  belay --local drill latest --source ~/photos --repository /mnt/backup --option scratch=/mnt/spare`,
		Args: o.backupArg, ValidArgsFunction: cobra.FixedCompletions([]string{backup.Latest}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmdline.RefuseEmpty(cmd, "repository", "source", "blueprint", "query"); err != nil {
				return err
			}
			if !o.startApplication && !reflect.ValueOf(o.objects).IsZero() {
				return cmdline.Usagef("--exclude, --patch and --storage-class are for the restore of --start; add that, or leave them out")
			}
			if o.startApplication && o.start.Detach {
				return cmdline.Usagef("--start removes its namespace itself, so it cannot detach; leave out one of them")
			}
			return runDrill(cmd.Context(), e, &o, append(args, backup.Latest)[0])
		},
	}
	o.bindSelection(e, cmd)
	cmd.Flags().StringVar(&o.query, "query", "",
		"what a database has to answer with neither nothing, zero nor false: `SQL`, a Redis command, or a MongoDB command in JSON")
	cmd.Flags().BoolVar(&o.startApplication, "start", false, "of a namespace, first bring the application up in a scratch namespace with no network")
	o.objects.bindChanges(cmd)
	o.call.Bind(e, cmd, " (default: the backup's own)")
	o.start.Bind(cmd)
	return cmd
}

func runDrill(ctx context.Context, e *env.Env, o *drillOptions, id string) error {
	work, err := submit.NewSubmission(e, &o.call)
	if err != nil {
		return err
	}
	options := cmdline.Merged(o.call.Options, nil)
	if o.query != "" {
		options = cmdline.Merged(options, map[string]string{"query": o.query})
	}
	// Options that say how to drill do not choose the backup.
	maps.DeleteFunc(o.call.Options, func(key, _ string) bool { return slices.Contains(drill.Options, key) })
	found, err := findBackup(ctx, e, &o.restoreOptions, work, id, false)
	if err != nil {
		return err
	}
	if o.at != "" {
		options = cmdline.Merged(options, map[string]string{protocol.OptionAt: string(o.at)})
	}
	o.call.Options = nil
	unused := maps.Clone(options)
	for _, b := range plans.MembersOf(found.catalogue, found.from) {
		call, chosen, err := drillCall(ctx, e, o, found.repository, b)
		if err != nil {
			return err
		}
		flags := o.call
		flags.Options = options
		if found.from.Members != nil {
			flags.Options = drill.Member{Dumped: backup.DumpIn(b.Parts) != nil}.Takes(chosen.Name, chosen.Actions, options)
		}
		maps.DeleteFunc(unused, func(key, _ string) bool { _, used := flags.Options[key]; return used })
		if err := submit.AddCall(ctx, e, work, &flags, chosen, call); err != nil {
			return err
		}
	}
	if err := refuseUnused(unused); err != nil {
		return err
	}
	if err := rehearse(ctx, e, o, found); err != nil {
		return err
	}
	if o.startApplication {
		if err := startApplication(ctx, e, o, found); err != nil {
			return err
		}
	}
	work.Set.Labels = map[string]string{v1alpha1.LabelMaintenance: drill.Label}
	return submit.StartWithRepository(ctx, e, found.repository, &o.start, work)
}

func drillCall(
	ctx context.Context, e *env.Env, o *drillOptions, repository *repo.Repository, from backup.Backup,
) (v1alpha1.Action, *manifest.Blueprint, error) {
	call := v1alpha1.Action{
		Name: v1alpha1.ActionVerify, Drill: true, Repository: submit.PendingRepository, Backup: from.ID,
		Object: plans.SourceObject(from.Source, e.Namespace),
	}
	if filepath.IsAbs(from.Source) {
		call.Object = submit.PathObject(from.Source)
	}
	record, err := repo.RecordOf(ctx, e, repository, from)
	if err != nil {
		return call, nil, err
	}
	name := cmp.Or(o.call.Blueprint, from.Blueprint)
	plain := slices.Contains([]string{"", blueprint.Files, v1alpha1.BlueprintVolumes}, name) || name == blueprint.Objects && !e.InCluster()
	var chosen *manifest.Blueprint
	if !plain {
		if chosen, err = blueprintFor(ctx, e, o.call.Blueprint, from, record, &call); err != nil {
			return call, nil, err
		}
	}
	if chosen == nil {
		if !plain {
			e.Infof("The Blueprint %s has no action verify, so this only checks that the files of %s come back.", from.Blueprint, from.ID)
		}
		call.Options = record.Options
		chosen, err = manifest.NamedBlueprint(ctx, e, drill.Plain(e.InCluster()))
	}
	if from.Host != e.Namespace {
		delete(call.Options, "image") // another namespace's record must not choose what runs here
	}
	return call, chosen, err
}

// rehearse plans the restore of a namespace as if that had been lost, and checks the objects that only the caller may create.
func rehearse(ctx context.Context, e *env.Env, o *drillOptions, found selection) error {
	if !e.InCluster() || found.from.Members == nil && found.from.Blueprint != blueprint.Objects {
		return nil
	}
	spec := v1alpha1.RestoreSpec{Repository: submit.PendingRepository, Backup: found.from.ID}
	spec.ServiceAccountName = v1alpha1.AccountName(o.call.Pod.ServiceAccount)
	r := &plannedRestore{e: e, origin: e, found: found, object: &v1alpha1.Restore{Spec: spec}}
	facts, err := r.gather(ctx, nil)
	if err != nil {
		return err
	}
	facts.Inventory = &workload.Inventory{}
	if r.plan, err = plans.Make(facts); err != nil {
		return fmt.Errorf("the restore of this backup would be refused: %w", err)
	}
	return r.withObjects(ctx, func(restore *objects.Restore) error {
		restore.DryRun, restore.Drill = true, true
		return restore.Rehearse(ctx)
	})
}

// blueprintFor returns the given Blueprint, or else the backup's own if that has the call's action.
func blueprintFor(
	ctx context.Context, e *env.Env, given string, from backup.Backup, record backup.Record, call *v1alpha1.Action,
) (*manifest.Blueprint, error) {
	var chosen *manifest.Blueprint
	var err error
	if given != "" {
		chosen, err = manifest.ChooseBlueprint(ctx, e, given)
	} else {
		chosen, err = ownBlueprint(ctx, e, from, record, call.Name)
	}
	if err == nil && chosen != nil {
		chosen.Inherit(call, from, record)
	}
	return chosen, err
}

// ownBlueprint returns the Blueprint that made a backup, or nil if that lacks the action.
func ownBlueprint(ctx context.Context, e *env.Env, from backup.Backup, record backup.Record, action string) (*manifest.Blueprint, error) {
	stored, err := manifest.NamedBlueprint(ctx, e, from.Blueprint) // A name from a repository is never a file of this machine.
	if errs.Is(err, errs.NotFound) && record.Actions != nil {
		stored, err = &manifest.Blueprint{Blueprint: plans.Blueprint{Name: from.Blueprint}}, nil
	}
	if err != nil {
		return nil, err
	}
	own, note, err := plans.OwnBlueprint(stored.Blueprint, record)
	if _, has := own.Actions[action]; err != nil || !has {
		return nil, err
	}
	printNotes(e, note)
	return &manifest.Blueprint{Blueprint: own}, nil
}

// refuseUnused fails if there is an option that no call has accepted.
func refuseUnused(options map[string]string) error {
	if len(options) == 0 {
		return nil
	}
	if _, unused := options["query"]; unused {
		return cmdline.Usagef("no member of this backup has a dump that could answer the query; leave out --query")
	}
	return cmdline.Usagef("no Blueprint of this backup has the option %q; check its spelling", slices.Sorted(maps.Keys(options))[0])
}
