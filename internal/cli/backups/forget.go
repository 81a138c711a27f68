package backups

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/retention"
)

// NewForgetCommand returns `belay forget`.
func NewForgetCommand(e *env.Env) *cobra.Command {
	var flags maintenanceFlags
	var force bool
	cmd := &cobra.Command{
		Use:   "forget ID --repository NAME|URL",
		Short: "Remove one backup",
		Long: `Remove one backup, with all its snapshots, by its id from ` + "`belay backups`" + `. Its data stays in the
store until the next prune.

The last good backup of a source, a part of a namespace's backup, and a snapshot that another
program wrote need a confirmation or --force. So does the last backup from before a source
lost data. Forgetting that one accepts the loss, and its Schedule stops reporting it.`,
		Example: "  belay forget 184adacae5c7 -n shop --repository main",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == backup.Latest || args[0] == "" {
				return cmdline.Usagef("name the backup by its id, which `belay backups` lists")
			}
			ctx := cmd.Context()
			chosen, err := flags.choose(cmd, e)
			if err != nil {
				return err
			}
			catalogue, err := repo.ListBackups(ctx, e, chosen, false)
			if err != nil {
				return err
			}
			selected, err := catalogue.Select(backup.Query{ID: args[0], AllowIncomplete: true})
			if err != nil {
				return err
			}
			if objection := retention.FindLosses(catalogue).Objection(selected); objection != nil && !force {
				refusal := fmt.Errorf("%w; to forget it all the same, add --force", objection)
				if err := e.Confirm(ctx, fmt.Sprintf("Careful: %v. Forget it?", objection), refusal); err != nil {
					return err
				}
				force = true
			}
			return startMaintenance(ctx, e, &flags, chosen, repostate.Forget, map[string]string{"backup": selected.ID, "force": strconv.FormatBool(force)})
		},
	}
	flags.bind(e, cmd)
	cmd.Flags().BoolVar(&force, "force", false, "forget it without a question, whatever it is")
	return cmd
}
