package look

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/inside"
)

// NewDiffCommand returns `belay diff`.
func NewDiffCommand(e *env.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "diff ID|latest ID|latest --repository NAME|URL",
		Short: "Show what has changed between two backups",
		Long: `Show what was added, removed or changed between the first backup and the second. Files and
streams are compared by their content, and files also by mode, owner and link target. For an
object, the fields that differ follow, with their values unless it is a Secret.

--before applies to the first backup. Beside an id, latest means the same source.
The exit status is 0 whether or not the backups differ.`,
		Example: `  belay diff latest latest --before 1d --source namespace/shop --repository main
  belay --local diff 3f9c21 latest --repository /mnt/backup -o json`,
		Args: cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			lines := newPrinter(e, o.format, printChange)
			request := inside.Request{Verb: inside.Diff}
			err := lines.end(o.ask(cmd.Context(), e, request, args, func(message inside.Message) error { return lines.print(message.Change) }))
			if err == nil && lines.count == 0 {
				e.Infof("The two backups hold the same.")
			}
			return err
		},
	}
	o.bind(e, cmd)
	return cmd
}

func printChange(out io.Writer, change *inside.Change) error {
	var text strings.Builder
	fmt.Fprintf(&text, "%-7s  %s\n", change.Change, quoted(change.Path))
	for _, field := range change.Fields {
		fmt.Fprintf(&text, "%9s  %-7s  %s\n", "", field.Change, quoted(describeField(field)))
	}
	if change.MoreFields > 0 {
		fmt.Fprintf(&text, "%9s  and %d more fields\n", "", change.MoreFields)
	}
	_, err := io.WriteString(out, text.String())
	return err
}

func describeField(field inside.Field) string {
	switch {
	case field.From == "" && field.To == "":
		return field.Path
	case field.Change == inside.Changed:
		return fmt.Sprintf("%s: %s -> %s", field.Path, field.From, field.To)
	}
	return field.Path + ": " + field.From + field.To
}
