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

// Validate finds the flaws of a spec that its schema cannot. at is where the spec is in its object.
func Validate(spec *v1alpha1.ModuleSpec, at fieldpath.Path) (flaws []fieldpath.Flaw) {
	note := func(path fieldpath.Path, err error) {
		if err != nil {
			flaws = append(flaws, path.Flawf("%v", err))
		}
	}
	checkTarget := func(path fieldpath.Path, text string) {
		_, err := values.At(text, nil)
		note(path.Field("targetPath"), err)
	}
	for i, check := range spec.ReadinessChecks {
		_, err := health.Compile(check)
		note(at.Field("readinessChecks").Item(i, check.Name), err)
	}
	for i, export := range spec.Exports {
		_, err := parsePath(export.JSONPath)
		note(at.Field("exports").Item(i, export.Name).Field("jsonPath"), err)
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
			note(at.Field("manifests").Field("inline").Item(i, ""), err)
		}
	}
	if spec.Protect != nil {
		for i, writer := range spec.Protect.Writers {
			if writerKinds[writer.Kind] == "" {
				note(at.Field("protect").Field("writers").Item(i, writer.Name), fmt.Errorf("a %s runs no pods that Belay can stop; %s", writer.Kind, errs.Suggest(writer.Kind, slices.Sorted(maps.Keys(writerKinds)))))
			}
		}
	}
	_, err := resourceOf(spec)
	note(at.Field("resource"), err)
	return flaws
}
