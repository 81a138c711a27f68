package look

import (
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/inside"
)

// NewLsCommand returns `belay ls`.
func NewLsCommand(e *env.Env) *cobra.Command {
	var o options
	request := inside.Request{Verb: inside.List}
	cmd := &cobra.Command{
		Use:   "ls ID|latest [PATH] --repository NAME|URL",
		Short: "List the files, streams and objects in a backup",
		Long: `List all that a backup holds or, with a path, what is in that directory. The backup is
chosen as for 'belay restore'.

Paths count from the top of the source, as those of 'belay restore --include' do. Of several
PVCs, each is at /data/NAME. The backup of a namespace has its objects at KIND/NAME, and
the data of each workload below its name, such as /statefulset/web.`,
		Example: `  belay ls latest --source pvc/uploads -n shop --repository main
  belay ls latest ConfigMap --source namespace/shop --repository main
  belay --local ls 3f9c21 /2024/march --repository /mnt/backup -o json`,
		Args: cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 {
				request.Path = args[1]
			} else {
				request.Recursive = true
			}
			lines := newPrinter(e, o.format, printEntry)
			return lines.end(o.ask(cmd.Context(), e, request, args[:1], func(message inside.Message) error { return lines.print(message.Entry) }))
		},
	}
	o.bind(e, cmd)
	cmd.Flags().BoolVarP(&request.Recursive, "recursive", "R", false, "list all that is below the path")
	return cmd
}

// printEntry prints columns of fixed widths, so that no line waits for a later one.
func printEntry(out io.Writer, entry *inside.Entry) error {
	mode, owner, size, changed, name := entry.Type, "-", strconv.FormatInt(entry.Size, 10), "-", entry.Path
	if known := entry.Attributes; known != nil {
		mode, owner, changed = known.Mode.String(), fmt.Sprintf("%d:%d", known.UID, known.GID), known.ModTime.Local().Format(time.DateTime)
	}
	switch entry.Type {
	case inside.TypeDirectory, inside.TypeKind:
		size, name = "-", name+"/"
	case inside.TypeObject:
		size = "-"
	}
	_, err := fmt.Fprintf(out, "%-10s  %-11s  %12s  %-19s  %s\n", mode, owner, size, changed, quoted(name))
	return err
}
