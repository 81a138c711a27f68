package kando

import (
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

func overwritingCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "overwriting",
		Short: "Say that a restore is about to change live data, in a Task with announcesWrites",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			dir, err := workerDir("overwriting")
			if err != nil {
				return err
			}
			return dir.Set(protocol.Overwriting)
		},
	}
}

func failCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fail MESSAGE",
		Short:   "Have the phase fail with a message, once its command has ended",
		Example: `  kando fail "the server is a replica; name the primary"; exit 1`,
		// A message may begin with a dash.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if wantsHelp(args) {
				return cmd.Help()
			}
			dir, err := workerDir("fail")
			if err == nil {
				_, err = dir.BeginTransfer(protocol.Transfer{Done: true, Error: errs.New(errs.CommandFailed, "%s", strings.Join(args, " "))})
			}
			return err
		},
	}
}
