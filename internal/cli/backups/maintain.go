package backups

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/protect/repostate"
)

// maintenanceFlags are the flags of the commands that work on a repository as a whole.
type maintenanceFlags struct {
	repository, serviceAccount string
	start                      submit.StartFlags
}

func (m *maintenanceFlags) bind(e *env.Env, cmd *cobra.Command) {
	repo.BindFlag(e, cmd, &m.repository, " (default: $RESTIC_REPOSITORY)")
	cmd.Flags().StringVar(&m.serviceAccount, "service-account", "", "in a cluster, do it as the service account `NAME` (default: belay)")
	m.start.Bind(cmd)
}

func (m *maintenanceFlags) choose(cmd *cobra.Command, e *env.Env) (*repo.Repository, error) {
	if err := cmdline.RefuseEmpty(cmd, "repository"); err != nil {
		return nil, err
	}
	if err := e.ResolveMode(); err != nil {
		return nil, err
	}
	chosen, err := repo.Choose(cmd.Context(), e, m.repository, false)
	if err == nil {
		chosen.ServiceAccount = m.serviceAccount
	}
	return chosen, err
}

func startMaintenance(ctx context.Context, e *env.Env, flags *maintenanceFlags, chosen *repo.Repository, task repostate.Task, options map[string]string) error {
	return submit.StartWithRepository(ctx, e, chosen, &flags.start, maintenanceWork(e, flags, task, options))
}

func maintenanceWork(e *env.Env, flags *maintenanceFlags, task repostate.Task, options map[string]string) *submit.Submission {
	work := &submit.Submission{Set: *task.Set(submit.PendingRepository, options)}
	work.Set.Spec.ServiceAccountName = v1alpha1.AccountName(flags.serviceAccount)
	if !e.InCluster() {
		work.Set.Spec.Local = env.Caller(false)
	}
	return work
}

// NewPruneCommand returns `belay prune`.
func NewPruneCommand(e *env.Env) *cobra.Command {
	var flags maintenanceFlags
	cmd := &cobra.Command{
		Use:   "prune --repository NAME|URL",
		Short: "Apply retention, and free the space of forgotten backups, now",
		Long: `Apply the retention of every Schedule that uses the repository and is not suspended, then
remove the data that no backup needs. It waits for the runs that are using the repository,
and later ones wait for it. It refuses a repository that is known to be damaged.

A repository that a Schedule uses is pruned once a week without this command.`,
		Example: "  belay prune -n shop --repository main",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			chosen, err := flags.choose(cmd, e)
			if err != nil {
				return err
			}
			return startMaintenance(cmd.Context(), e, &flags, chosen, repostate.Prune, nil)
		},
	}
	flags.bind(e, cmd)
	return cmd
}

// NewCheckCommand returns `belay check`.
func NewCheckCommand(e *env.Env) *cobra.Command {
	var flags maintenanceFlags
	var readData bool
	cmd := &cobra.Command{
		Use:   "check --repository NAME|URL",
		Short: "Check a repository for damage now",
		Long: `Check a repository's structure, and read the next share of its data: all of it up to
about 1 GiB, and at least an eighth. While it is known to be damaged all data is read,
and a check that passes clears the damage. Backups wait meanwhile; a restore goes first.

A repository that a Schedule uses is checked once a week without this command.`,
		Example: `  belay check -n shop --repository main
  belay --local check --repository /mnt/backup --read-data`,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			chosen, err := flags.choose(cmd, e)
			if err != nil {
				return err
			}
			return startMaintenance(cmd.Context(), e, &flags, chosen, repostate.Check, map[string]string{"readData": strconv.FormatBool(readData)})
		},
	}
	flags.bind(e, cmd)
	cmd.Flags().BoolVar(&readData, "read-data", false, "read all of the data")
	return cmd
}
