package backups

import (
	"context"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/protect/repostate"
)

type copyOptions struct {
	maintenanceFlags
	to, schedule string
	asOf         cmdline.Time
}

// NewCopyCommand returns `belay copy`.
func NewCopyCommand(e *env.Env) *cobra.Command {
	var o copyOptions
	cmd := &cobra.Command{
		Use:   "copy --repository NAME|URL --to NAME|URL",
		Short: "Copy backups into a second repository",
		Long: `Copy the backups that a second repository lacks, with their WAL. The two may be in different
kinds of store, and may have different keys and passwords. Each copy is good in its own right,
and restores without the first repository. A copy that is cut short goes on when run again.

A URL takes its password and keys from the environment, so give a name for a repository that
needs others. An empty location is initialised.`,
		Example: `  belay copy -n shop --repository main --to offsite
  belay --local copy --repository main --to /mnt/usb/backup
  belay --local copy --repository locked --as-of '2027-03-01 22:00' --to fresh`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmdline.RefuseEmpty(cmd, "to", "schedule"); err != nil {
				return err
			}
			source, err := o.choose(cmd, e)
			if err != nil {
				return err
			}
			return runCopy(cmd.Context(), e, &o, source)
		},
	}
	o.bind(e, cmd)
	cmd.Flags().StringVar(&o.to, "to", "", "the Repository's `NAME`, or the URL, to copy to")
	cmdline.CompleteFlag(cmd, "to", e.CompleteNames("repository", cobra.ShellCompDirectiveDefault))
	cmd.Flags().StringVar(&o.schedule, "schedule", "", "copy only the backups of the Schedule with this `NAME`")
	repo.BindAsOf(cmd, &o.asOf)
	cobra.CheckErr(cmd.MarkFlagRequired("to"))
	return cmd
}

func runCopy(ctx context.Context, e *env.Env, o *copyOptions, source *repo.Repository) error {
	destination, err := repo.Choose(ctx, e, o.to, true)
	if err != nil {
		return err
	}
	if o.schedule != "" {
		if err := e.Get(ctx, o.schedule, &v1alpha1.Schedule{}); err != nil {
			return err
		}
	}
	if err := source.GoBack(ctx, e, o.asOf.Time); err != nil {
		return err
	}
	defer source.DropPast(ctx, e)
	if destination.CopyOf, err = repo.Register(ctx, e, source); err != nil {
		return err
	}
	work := maintenanceWork(e, &o.maintenanceFlags, repostate.Copy, map[string]string{"schedule": o.schedule})
	work.Set.Spec.Actions[0].CopyFrom = source.Name
	return submit.StartWithRepository(ctx, e, destination, &o.start, work)
}
