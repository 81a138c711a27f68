package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/restic"
)

// maintenanceFlags are the flags of the commands that work on a repository as a whole.
type maintenanceFlags struct {
	repository, serviceAccount string
	start                      startFlags
}

func (m *maintenanceFlags) bind(a *app, cmd *cobra.Command) {
	a.bindRepository(cmd, &m.repository, " (default: $RESTIC_REPOSITORY)")
	cmd.Flags().StringVar(&m.serviceAccount, "service-account", "", "in a cluster, do it as the service account `NAME` (default: belay)")
	m.start.bind(cmd)
}

func (m *maintenanceFlags) choose(cmd *cobra.Command, a *app) (*chosenRepository, error) {
	if err := refuseEmpty(cmd, "repository"); err != nil {
		return nil, err
	}
	if err := a.resolveMode(); err != nil {
		return nil, err
	}
	chosen, err := a.chooseRepository(cmd.Context(), m.repository, false)
	if err == nil {
		chosen.serviceAccount = m.serviceAccount
	}
	return chosen, err
}

func (a *app) startMaintenance(ctx context.Context, flags *maintenanceFlags, chosen *chosenRepository, task repostate.Task, options map[string]string) error {
	work := &submission{set: *task.Set(pendingRepository, options)}
	work.set.Spec.ServiceAccountName = v1alpha1.AccountName(flags.serviceAccount)
	if !a.inCluster() {
		work.set.Spec.Local = caller(false)
	}
	return a.startWithRepository(ctx, chosen, &flags.start, work)
}

func (a *app) newPruneCommand() *cobra.Command {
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
			chosen, err := flags.choose(cmd, a)
			if err != nil {
				return err
			}
			return a.startMaintenance(cmd.Context(), &flags, chosen, repostate.Prune, nil)
		},
	}
	flags.bind(a, cmd)
	return cmd
}

func (a *app) newCheckCommand() *cobra.Command {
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
			chosen, err := flags.choose(cmd, a)
			if err != nil {
				return err
			}
			return a.startMaintenance(cmd.Context(), &flags, chosen, repostate.Check, map[string]string{"readData": strconv.FormatBool(readData)})
		},
	}
	flags.bind(a, cmd)
	cmd.Flags().BoolVar(&readData, "read-data", false, "read all of the data")
	return cmd
}

func (a *app) printMaintenance(call *v1alpha1.Action, output map[string]string) {
	switch repostate.Task(call.Name) {
	case repostate.Forget:
		if id := call.Options["backup"]; id != "" {
			a.printf("Forgot the backup %s. The next prune frees its space.", id)
		} else {
			a.printf("Backups forgotten: %s.", output[protocol.OutputForgotten])
		}
	case repostate.Prune:
		a.printf("Backups forgotten: %s. Space freed: %s.", output[protocol.OutputForgotten], output[protocol.OutputFreed])
	case repostate.Check:
		if read := output[protocol.OutputRead]; read == restic.Everything.String() {
			a.printf("No damage was found, and all data was read.")
		} else {
			a.printf("No damage was found in the structure, or in share %s of the data.", read)
		}
	}
}
