package release

import (
	"fmt"
	"maps"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
)

// Validate finds the mistakes in a spec that its schema cannot. at is the path of the spec in its object.
func Validate(spec *v1alpha1.ModuleSpec, at fieldpath.Path) (flaws []fieldpath.Flaw) {
	report := func(path fieldpath.Path, err error) {
		if err != nil {
			flaws = append(flaws, path.Flawf("%v", err))
		}
	}
	checkTarget := func(path fieldpath.Path, text string) {
		_, err := values.At(text, nil)
		report(path.Field("targetPath"), err)
	}
	for i, check := range spec.ReadinessChecks {
		_, err := health.Compile(check)
		report(at.Field("readinessChecks").Item(i, check.Name), err)
	}
	for i, export := range spec.Exports {
		_, err := parsePath(export.JSONPath)
		report(at.Field("exports").Item(i, export.Name).Field("jsonPath"), err)
	}
	for i, source := range spec.ValuesFrom {
		if source.TargetPath != "" {
			checkTarget(at.Field("valuesFrom").Item(i, source.Name), source.TargetPath)
		}
	}
	for i, dependency := range spec.DependsOn {
		for j, each := range dependency.Imports {
			checkTarget(at.Field("dependsOn").Item(i, dependency.Name).Field("imports").Item(j, ""), each.TargetPath)
		}
	}
	if spec.Manifests != nil {
		for i, inline := range spec.Manifests.Inline {
			_, err := manifests.Parse("it", inline.Raw)
			report(at.Field("manifests").Field("inline").Item(i, ""), err)
		}
	}
	if spec.Protect != nil {
		for i, writer := range spec.Protect.Writers {
			if writerKinds[writer.Kind] == "" {
				suggestion := errs.Suggest(writer.Kind, slices.Sorted(maps.Keys(writerKinds)))
				report(at.Field("protect").Field("writers").Item(i, writer.Name),
					fmt.Errorf("a %s runs no pods that Belay can stop; %s", writer.Kind, suggestion))
			}
		}
	}
	_, err := defaultResource(spec)
	report(at.Field("resource"), err)
	return flaws
}
