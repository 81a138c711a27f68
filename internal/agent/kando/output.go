package kando

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/protocol"
)

func outputCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "output KEY VALUE",
		Short:   "Set an output of the phase",
		Example: "  kando output rows 42",
		// A value may begin with a dash.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if wantsHelp(args) {
				return cmd.Help()
			}
			if args = withoutVerbosity(args); len(args) != 2 {
				return fmt.Errorf("output takes a KEY and a VALUE, not %d arguments; quote a value that is empty or has spaces", len(args))
			}
			line, err := protocol.OutputLine(args[0], args[1])
			if err != nil {
				return err
			}
			out := cmd.OutOrStdout()
			if os.Getenv(inStreamVariable) != "" {
				out = cmd.ErrOrStderr()
			}
			_, err = out.Write(line)
			return err
		},
	}
}
