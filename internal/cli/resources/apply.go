// Package resources has the commands that work on objects of any kind: apply, get, delete, validate and import.
package resources

import (
	"github.com/spf13/cobra"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
)

// NewApplyCommand returns `belay apply`.
func NewApplyCommand(e *env.Env) *cobra.Command {
	var paths []string
	var ignoreImages bool
	cmd := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Create or update objects from files",
		Long: `Create or update objects of Belay's kinds, Secrets and ConfigMaps. If any
object has a flaw, none is stored. A new ActionSet runs in this directory, with this PATH.

Kanister's Blueprints, Profiles and ActionSets are taken as they are. An ActionSet that Kanister
has finished is stored as history and not run, and one that it has only begun is passed over.`,
		Example: `  belay --local apply -f export.yaml
  belay --local apply -f run.yaml && belay --local wait monday`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			documents, err := manifest.ReadValid(e, paths)
			if err == nil {
				err = manifest.SetNamespaces(cmd.Context(), e, documents)
			}
			if err == nil {
				documents, err = manifest.SkipPastRuns(cmd.Context(), e, documents)
			}
			if err != nil {
				return err
			}
			return manifest.Apply(cmd.Context(), e, documents, ignoreImages)
		},
	}
	cmdline.BindFiles(cmd, &paths)
	cmd.Flags().BoolVar(&ignoreImages, "ignore-images", false, "let the ActionSets run phases that name an image as local processes")
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return cmd
}
