package resources

import (
	"cmp"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/migrate"
)

// NewValidateCommand returns `belay validate`.
func NewValidateCommand(e *env.Env) *cobra.Command {
	var paths []string
	var format cmdline.Format
	var render renderOptions
	cmd := &cobra.Command{
		Use:   "validate -f FILE",
		Short: "Check files without storing or running anything",
		Long: `Check files for unknown fields, functions and arguments, for values that the API would
refuse, and for templates that cannot render. It needs no daemon. With -o it prints the
objects as Belay reads them.

--render shows what each phase would run: for the files' ActionSets, or else for each action
of their Blueprints. A target, Profile or ConfigMap is looked for in the files, and then in the
cluster. No Secret is read: its values show as ***, and what is not known yet shows as <this>.`,
		Example: `  belay validate -f export.yaml
  belay validate -f mysql.yaml --render --action backup --target statefulset/db --profile s3 -n shop`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := render.check(cmd); err != nil {
				return err
			}
			if render.wanted {
				return runRender(cmd.Context(), e, paths, &render, format)
			}
			documents, err := manifest.ReadValid(e, paths)
			if err != nil {
				return err
			}
			if format.Structured() {
				objects := make([]client.Object, len(documents))
				for i, document := range documents {
					objects[i] = document.Object
				}
				return env.PrintAs(e, format, env.ListOf(objects))
			}
			for _, document := range documents {
				e.Printf("%s is valid%s%s", cmdline.ObjectName{Kind: document.Kind, Name: cmp.Or(document.Object.GetName(), document.Object.GetGenerateName())},
					migrate.NotRunSuffix(document), needsSuffix(document.Object))
			}
			return nil
		},
	}
	cmdline.BindFiles(cmd, &paths)
	render.bind(e, cmd)
	format.Bind(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return cmd
}

// needsSuffix tells of what a Blueprint needs here and does not need under Kanister.
func needsSuffix(object client.Object) string {
	if given, ok := object.(*v1alpha1.Blueprint); ok && blueprint.StoresSnapshots(given.Actions) {
		return "; run it with --repository, since Belay keeps Kopia-style snapshots in a Repository"
	}
	return ""
}
