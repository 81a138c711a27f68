package kando

import (
	"fmt"
	"os"
	"slices"
	"strings"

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

// withoutVerbosity removes Kanister's verbosity flag. It leaves a KEY and a VALUE alone, even a VALUE of -v.
func withoutVerbosity(args []string) []string {
	for i, arg := range args {
		switch {
		case len(args) == 4 && i < 3 && (arg == "-v" || arg == "--verbosity"):
			return slices.Delete(args, i, i+2)
		case len(args) == 3 && (strings.HasPrefix(arg, "--verbosity=") || strings.HasPrefix(arg, "-v=")):
			return slices.Delete(args, i, i+1)
		}
	}
	return args
}
