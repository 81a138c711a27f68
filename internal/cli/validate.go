package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/blueprint"
	"belay.dev/belay/internal/deploy"
	"belay.dev/belay/internal/drill"
	"belay.dev/belay/internal/fieldpath"
	"belay.dev/belay/internal/maintenance"
	"belay.dev/belay/internal/manifest"
	"belay.dev/belay/internal/profile"
	"belay.dev/belay/internal/timetable"
)

func bindFiles(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVarP(into, "filename", "f", nil, "a YAML or JSON `FILE`, a folder of them, or - for standard input (repeatable)")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
}

func (a *app) validateCommand() *cobra.Command {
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
				a.sayf("%s is valid%s", target{document.Kind, cmp.Or(document.Object.GetName(), document.Object.GetGenerateName())}, fateOf(document))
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

func (a *app) readNodes(paths []string) ([]manifest.Node, error) {
	var nodes []manifest.Node
	var errs []error
	for _, path := range paths {
		found, err := manifest.ReadNodes(expandHome(path), a.in)
		nodes, errs = append(nodes, found...), append(errs, err)
	}
	return nodes, errors.Join(errs...)
}

func (a *app) read(paths []string) ([]manifest.Document, error) {
	documents, err := manifest.Decode(a.readNodes(paths))
	if err != nil || len(documents) > 0 {
		return documents, err
	}
	return nil, fmt.Errorf("there is no object in %s", strings.Join(paths, ", "))
}

func (a *app) readValid(paths []string) ([]manifest.Document, error) { return checked(a.read(paths)) }

// checked adds to the outcome of reading every flaw that shows without the API.
func checked(documents []manifest.Document, err error) ([]manifest.Document, error) {
	errs := []error{err}
	for _, document := range documents {
		var flaws []fieldpath.Flaw
		switch object := document.Object.(type) {
		case *v1alpha1.Blueprint:
			flaws = blueprint.Validate(object.Actions)
		case *v1alpha1.Profile:
			if _, err := profile.SecretOf(object); err != nil {
				flaws = append(flaws, fieldpath.Path{}.Field("credential").Flawf("%v", err))
			}
		case *v1alpha1.Schedule:
			flaws = scheduleFlaws(object)
		case *v1alpha1.Module:
			flaws = deploy.Validate(&object.Spec, fieldpath.Path{}.Field("spec"))
		case *v1alpha1.ModuleTemplate:
			flaws = deploy.Validate(&object.Spec.Module, fieldpath.Path{}.Field("spec").Field("module"))
		}
		if len(flaws) == 0 {
			flaws = manifest.CheckSchema(document)
		}
		errs = append(errs, document.Explain(flaws))
	}
	return documents, errors.Join(errs...)
}

func scheduleFlaws(schedule *v1alpha1.Schedule) []fieldpath.Flaw {
	var drills *v1alpha1.Maintenance
	if schedule.Spec.Drill != nil {
		drills = &schedule.Spec.Drill.Maintenance
	}
	for _, own := range []struct {
		task maintenance.Task
		*v1alpha1.Maintenance
	}{{"", &v1alpha1.Maintenance{Schedule: schedule.Spec.Schedule}}, {maintenance.Prune, schedule.Spec.Prune}, {maintenance.Check, schedule.Spec.Check}, {drill.Label, drills}} {
		if own.Maintenance == nil {
			continue
		}
		_, err := timetable.Parse(maintenance.Timing(schedule, own.task, own.Schedule))
		if wrong, found := errors.AsType[*timetable.Error](err); found {
			path := fieldpath.Path{}.Field("spec")
			if own.task != "" {
				path = path.Field(string(own.task))
			}
			return []fieldpath.Flaw{path.Field(wrong.Field).Flawf("%s", wrong.Message)}
		}
	}
	return nil
}
