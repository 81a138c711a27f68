package admin

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/base/version"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/backup"
)

// NewVersionCommand returns `belay version`.
func NewVersionCommand(e *env.Env) *cobra.Command {
	var format cmdline.Format
	cmd := &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  belay version -o json",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			about := struct {
				Version      string `json:"version"`
				Platform     string `json:"platform"`
				RecordFormat int    `json:"recordFormat"`
			}{version.String(), runtime.GOOS + "/" + runtime.GOARCH, backup.FormatVersion}
			return env.PrintResult(e, format, about, fmt.Sprintf("belay %s (%s, backup record format %d)", about.Version, about.Platform, about.RecordFormat))
		},
	}
	format.Bind(cmd)
	return cmd
}
