package restore

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/submit"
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
	cmd.Flag("timeout").Usage = "the time budget, from pickup (default 24h, and " + budget.Format(defaultStartBudget) + " for the restore of --start)"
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
	planning := o.restoreOptions
	planning.call.Options, planning.objects = options, ObjectFlags{} // The flags for objects are for --start.
	r := &plannedRestore{e: e, origin: e, found: found, drill: true}
	if work.Set.Spec.Actions, err = r.planDrill(ctx, &planning, work); err != nil {
		return err
	}
	if o.startApplication {
		took, err := startApplication(ctx, e, o, found)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&work.Set.ObjectMeta, v1alpha1.AnnotationReadyTime, budget.Format(took))
	}
	work.Set.Labels = map[string]string{v1alpha1.LabelMaintenance: drill.Label}
	return submit.StartWithRepository(ctx, e, found.repository, &o.start, work)
}

// planDrill returns the actions of the drill. First it checks, with the caller's rights, the objects that only the caller may create.
func (r *plannedRestore) planDrill(ctx context.Context, o *restoreOptions, work *submit.Submission) ([]v1alpha1.Action, error) {
	facts, given, err := r.factsOf(ctx, o, work)
	if err != nil {
		return nil, err
	}
	planned, err := plans.MakeDrill(facts)
	if err != nil {
		return nil, explainPlanning(err, given, true)
	}
	printNotes(r.e, planned.Notes...)
	if r.plan = planned.Rehearsed; r.plan == nil {
		return planned.Actions, nil
	}
	return planned.Actions, r.withObjects(ctx, func(restore *objects.Restore) error {
		restore.DryRun, restore.Drill = true, true
		return restore.Rehearse(ctx)
	})
}
