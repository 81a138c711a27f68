package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/base/version"
	"belay.dev/belay/internal/storage/backup"
)

func (a *app) newVersionCommand() *cobra.Command {
	var format formatFlag
	cmd := &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  belay version -o json",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			about := struct {
				Version      string `json:"version"`
				Platform     string `json:"platform"`
				RecordFormat int    `json:"recordFormat"`
			}{version.String(), runtime.GOOS + "/" + runtime.GOARCH, backup.FormatVersion}
			if format.structured() {
				return printAs(a, format, about)
			}
			a.printf("belay %s (%s, backup record format %d)", about.Version, about.Platform, about.RecordFormat)
			return nil
		},
	}
	format.bind(cmd)
	return cmd
}
