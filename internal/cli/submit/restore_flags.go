package submit

import (
	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/storage/files"
)

// RestoreFlags are the flags that say what a restore writes, and where.
type RestoreFlags struct{ v1alpha1.RestoreOptions }

// Bind adds the flags to a command.
func (r *RestoreFlags) Bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&r.To, "to", "", "the `DESTINATION`: pvc/NAME, a workload or namespace/NAME, or with --local a directory (default: the source)")
	flags.StringArrayVar(&r.Include, "include", nil, "restore only what matches `PATTERN`; a leading / is the top of the source; "+
		"of a namespace, KIND[/NAME] or a label selector (repeatable)")
	flags.BoolVar(&r.Overwrite, "overwrite", false, "write over data and changed objects, without asking")
	flags.BoolVar(&r.Delete, "delete", false, "also remove files that are not in the backup, excluded ones too")
	flags.BoolVar(&r.Sparse, "sparse", false, "write runs of zeros as holes, as disk images need")
	flags.BoolVar(&r.SkipVerify, "skip-verify", false, "write without reading the backup back first")
	flags.BoolVar(&r.AllowIncomplete, "allow-incomplete", false, "accept an incomplete backup that is named by its id")
	cmd.MarkFlagsMutuallyExclusive("include", "delete")
	cobra.CheckErr(cmd.MarkFlagDirname("to"))
}

// Complete validates the patterns and, standalone, makes the destination absolute.
func (r *RestoreFlags) Complete(e *env.Env) (err error) {
	if err := files.CheckPatterns(r.Include); err != nil {
		return cmdline.AsUsageError(err)
	}
	if err = e.ResolveMode(); err == nil && r.To != "" && !e.InCluster() {
		r.To, err = cmdline.AbsolutePath(r.To)
	}
	return err
}
