// Package restore has the commands that read a backup: restore and drill.
package restore

import (
	"cmp"
	"context"
	"reflect"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	plans "belay.dev/belay/internal/protect/restore"
	"belay.dev/belay/internal/storage/backup"
)

type restoreOptions struct {
	repository, source, toNamespace string
	before, asOf                    cmdline.Time
	at                              momentFlag
	dryRun, skipObjects, copyKeys   bool
	restore                         submit.RestoreFlags
	objects                         ObjectFlags
	call                            submit.CallFlags
	start                           submit.StartFlags
}

// bindSelection binds the flags that choose a backup.
func (o *restoreOptions) bindSelection(e *env.Env, cmd *cobra.Command) {
	repo.BindFlag(e, cmd, &o.repository, " (default: $RESTIC_REPOSITORY)")
	cmd.Flags().StringVar(&o.source, "source", "", "the `SOURCE` that was backed up: [NAMESPACE:]KIND/NAME, or [HOST:]PATH")
	cmd.Flags().Var(&o.before, "before", "take the latest from before a date, a time, or a duration ago")
	cmd.Flags().Var(&o.at, "at", "recover a continuously protected PostgreSQL to a time, a duration ago, now, or latest")
}

// backupArg accepts the backup's id, which --at makes optional.
func (o *restoreOptions) backupArg(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && o.at != "" {
		return nil
	}
	return cobra.ExactArgs(1)(cmd, args)
}

// NewRestoreCommand returns `belay restore`.
func NewRestoreCommand(e *env.Env) *cobra.Command {
	var o restoreOptions
	cmd := &cobra.Command{
		Use:   "restore ID|latest --repository NAME|URL",
		Short: "Restore a backup, or a part of it",
		Long: `Restore a backup, named by its id, a prefix of that, or its ActionSet. latest is the
newest good backup of one source. Of several database servers, it means the one that
you restore into. A database goes back to the server that it came from, unless you name
another host or port with --option or --env.

With --to, a PVC or a directory receives the backup's files and streams. Without it, files go
back to where they came from, and a Blueprint's backup goes to that Blueprint's restore
action. Workloads that use a PVC are stopped while it is made to match the backup.
Files that you choose with --include go in while the workloads run.

The backup of a namespace also brings back the objects that are missing, and creates and
enables the namespace itself if need be. What its service account may not create, such as
quotas, Roles and CRDs, is created with your own rights. There, --include and --exclude take
KIND, KIND/NAME or a label selector, and --overwrite also puts changed objects back.

A PostgreSQL server that a Schedule protects continuously is recovered to the moment of --at,
which needs no id. With --to, a directory or a PVC receives a data directory.

In a cluster this creates a Restore, whose work is an ActionSet of the same name.

Nothing that holds data is overwritten without a confirmation or --overwrite, nor before
all of the backup has been read back.`,
		Example: `  belay restore latest --source statefulset/pg -n shop --repository main
  belay restore --source statefulset/pg -n shop --repository main --at '2027-03-02 14:02 +01:00'
  belay restore latest --source namespace/shop --repository s3:https://s3.example.com/backups
  belay restore latest --source objects/shop --repository main --include ConfigMap/settings --overwrite
  belay restore latest --source pvc/uploads -n shop --repository main --to pvc/copy --to-namespace staging
  belay --local restore latest --source ~/photos --repository /mnt/backup --to ./out
  belay --local restore 3f9c21 --repository main --include /2024/march --to ./march
  belay --local restore latest --source ~/photos --repository main --before 2d --overwrite`,
		Args: o.backupArg, ValidArgsFunction: cobra.FixedCompletions([]string{backup.Latest}, cobra.ShellCompDirectiveNoFileComp),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := cmp.Or(cmdline.RefuseEmpty(cmd, "repository", "source", "to", "to-namespace", "blueprint"), o.restore.Complete(e)); err != nil {
				return err
			}
			return runRestore(cmd.Context(), e, &o, append(args, backup.Latest)[0])
		},
	}
	o.bindSelection(e, cmd)
	cmd.Flags().StringVar(&o.toNamespace, "to-namespace", "", "restore into, and run in, another `NAMESPACE`")
	cmd.Flags().BoolVar(&o.copyKeys, "copy-keys", false, "let another namespace have the repository's password and keys until the restore succeeds")
	cmd.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would be restored, and where")
	cmd.Flags().BoolVar(&o.skipObjects, "skip-objects", false, "of a namespace, restore only the data")
	repo.BindAsOf(cmd, &o.asOf)
	o.restore.Bind(cmd)
	o.objects.Bind(cmd)
	o.call.Bind(e, cmd, " (default: the backup's own, unless --to takes its plain data)")
	o.start.Bind(cmd)
	return cmd
}

func runRestore(ctx context.Context, e *env.Env, o *restoreOptions, id string) error {
	work, err := submit.NewSubmission(e, &o.call)
	switch {
	case err != nil:
		return err
	case e.InCluster():
		return restoreInCluster(ctx, e, o, work, id)
	case o.toNamespace != "" || o.copyKeys:
		return cmdline.Usagef("--to-namespace and --copy-keys are for a cluster; on this machine, give a directory with --to")
	case o.skipObjects || !reflect.ValueOf(o.objects).IsZero():
		return cmdline.Usagef("--skip-objects, --exclude, --patch, --storage-class and --allow-cluster-access are for a cluster; leave them out")
	}
	return restoreStandalone(ctx, e, o, work, id)
}

// selection is the backup that a command has chosen, and how it was found.
type selection struct {
	repository *repo.Repository
	catalogue  backup.Catalogue
	query      backup.Query
	from       backup.Backup
	// at is the moment to recover a base backup to.
	at string
}

// findBackup lists the repository and chooses a backup. With direct, this machine reads the repository if the cluster can run no worker yet.
func findBackup(ctx context.Context, e *env.Env, o *restoreOptions, work *submit.Submission, id string, direct bool) (s selection, err error) {
	if e.InCluster() && (o.source != "" || id == backup.Latest) {
		s.query = repo.ClusterSourceQuery(e, o.source)
	}
	if s.repository, err = repo.Choose(ctx, e, o.repository, false); err != nil {
		return s, err
	}
	if err := s.repository.GoBack(ctx, e, o.asOf.Time); err != nil {
		return s, err
	}
	s.repository.ServiceAccount = o.call.Pod.ServiceAccount
	if direct {
		if err := repo.ReadDirectly(ctx, e, s.repository); err != nil {
			return s, err
		}
	}
	if s.repository.Direct != nil && s.query.Source == "" && id == backup.Latest {
		// The namespace is not enabled yet, so latest can only mean the backup of the whole namespace.
		s.query.Source = "namespace/" + e.Namespace
	}
	if s.catalogue, err = repo.ListBackups(ctx, e, s.repository, true); err != nil {
		return s, err
	}
	if !e.InCluster() {
		s.query = repo.LocalSourceQuery(o.source, s.catalogue)
	}
	spec := &v1alpha1.RestoreSpec{Backup: id, Blueprint: o.call.Blueprint, Options: o.call.Options, RestoreOptions: o.restore.RestoreOptions}
	spec.At = string(o.at)
	if err := plans.CheckPast(spec.At, time.Now()); err != nil {
		return s, err
	}
	if !o.before.IsZero() {
		spec.Before = &metav1.Time{Time: o.before.Time}
	}
	var notes []string
	if s.from, notes, err = plans.Choose(s.catalogue, s.query, spec, submit.ServerSettings(e, work, o.call.Options, e.InCluster())); err != nil {
		return s, err
	}
	o.at, s.at = momentFlag(spec.At), plans.MomentOf(spec, s.from)
	printNotes(e, notes...)
	repo.PrintWarnings(e, s.from)
	if !o.dryRun {
		s.repository.OpenAhead(ctx, e)
	}
	return s, nil
}

func printNotes(e *env.Env, notes ...string) {
	for _, note := range notes {
		if note != "" {
			e.Infof("%s", note)
		}
	}
}
