package kando

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

func listStreamsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list-streams",
		Short:   "Print the names of the streams in the backup that the phase reads, one per line",
		Example: "  kando list-streams",
		// Even wrong usage has to reach the agent, which fails the phase.
		DisableFlagParsing: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if wantsHelp(args) {
				return cmd.Help()
			}
			dir, err := workerDir("list-streams")
			if err != nil {
				return err
			}
			// It counts as a transfer, since a loop over a list that failed would restore nothing and succeed.
			r := &reporter{dir: dir}
			return r.report("kando list-streams", func() error { return listStreams(cmd.Context(), dir, args, cmd.OutOrStdout()) })
		},
	}
}

func listStreams(ctx context.Context, dir protocol.Dir, args []string, out io.Writer) error {
	if len(args) > 0 {
		return errs.New(errs.Invalid, "wrong usage; it takes no arguments")
	}
	spec, err := dir.ReadJob()
	if err != nil {
		return err
	}
	if err := prepareRestic(dir, spec); err != nil {
		return err
	}
	from, err := spec.FindBackup(ctx)
	if err != nil {
		return err
	}
	var names []byte
	for _, part := range from.Parts {
		if part.Kind == backup.Stream {
			names = fmt.Appendln(names, part.Name)
		}
	}
	// In one write, so that a reader that stops at its first match breaks no pipe.
	_, err = out.Write(names)
	return err
}
