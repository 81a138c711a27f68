package cli

import (
	"cmp"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (a *app) newValidateCommand() *cobra.Command {
	var paths []string
	var format formatFlag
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
				return a.render(cmd.Context(), paths, &render, format)
			}
			documents, err := a.readValid(paths)
			if err != nil {
				return err
			}
			if format.structured() {
				objects := make([]client.Object, len(documents))
				for i, document := range documents {
					objects[i] = document.Object
				}
				return printAs(a, format, listOf(objects))
			}
			for _, document := range documents {
				a.printf("%s is valid%s", objectName{kind: document.Kind, name: cmp.Or(document.Object.GetName(), document.Object.GetGenerateName())}, notRunSuffix(document))
			}
			return nil
		},
	}
	bindFiles(cmd, &paths)
	render.bind(a, cmd)
	format.bind(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("filename"))
	return cmd
}
