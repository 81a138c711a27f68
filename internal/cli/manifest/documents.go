// Package manifest reads objects and Blueprints from files, validates them, and stores them.
package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function/kanister/profile"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/release"
)

// ReadNodes parses files, directories or standard input as YAML, without decoding the objects.
func ReadNodes(e *env.Env, paths []string) ([]yamlfile.Node, error) {
	var nodes []yamlfile.Node
	var errs []error
	for _, path := range paths {
		found, err := yamlfile.ReadNodes(cmdline.ExpandHome(path), e.In)
		nodes = append(nodes, found...)
		errs = append(errs, err)
	}
	return nodes, errors.Join(errs...)
}

// Read reads the objects of some files, and fails if there is none.
func Read(e *env.Env, paths []string) ([]yamlfile.Document, error) {
	documents, err := migrate.Decode(ReadNodes(e, paths))
	if err != nil || len(documents) > 0 {
		return documents, err
	}
	return nil, fmt.Errorf("there is no object in %s", strings.Join(paths, ", "))
}

// ReadValid reads the objects of some files, and validates them.
func ReadValid(e *env.Env, paths []string) ([]yamlfile.Document, error) {
	return Validate(Read(e, paths))
}

// Validate takes the result of reading documents, and adds to its error every flaw that can be found without the API.
func Validate(documents []yamlfile.Document, err error) ([]yamlfile.Document, error) {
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
		case *v1alpha1.BackupPolicy:
			flaws = policyFlaws(&object.Spec)
		case *v1alpha1.Module:
			flaws = release.Validate(&object.Spec, fieldpath.Path{}.Field("spec"))
		case *v1alpha1.ModuleTemplate:
			flaws = release.Validate(&object.Spec.Module, fieldpath.Path{}.Field("spec").Field("module"))
		}
		if len(flaws) == 0 {
			flaws = yamlfile.CheckSchema(document)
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
		task repostate.Task
		*v1alpha1.Maintenance
	}{
		{"", &v1alpha1.Maintenance{Schedule: schedule.Spec.Schedule}},
		{repostate.Prune, schedule.Spec.Prune},
		{repostate.Check, schedule.Spec.Check},
		{drill.Label, drills},
	} {
		if own.Maintenance == nil {
			continue
		}
		_, err := cron.Parse(repostate.Timing(schedule, own.task, own.Schedule))
		if wrong, found := errors.AsType[*cron.Error](err); found {
			path := fieldpath.Path{}.Field("spec")
			if own.task != "" {
				path = path.Field(string(own.task))
			}
			return []fieldpath.Flaw{path.Field(wrong.Field).Flawf("%s", wrong.Message)}
		}
	}
	return nil
}

// policyFlaws finds what the schema lets through and the operator would refuse.
func policyFlaws(spec *v1alpha1.BackupPolicySpec) []fieldpath.Flaw {
	if _, err := metav1.LabelSelectorAsSelector(&spec.NamespaceSelector); err != nil {
		return []fieldpath.Flaw{fieldpath.Path{}.Field("spec").Field("namespaceSelector").Flawf("%v", err)}
	}
	like := v1alpha1.ScheduleSpec{Schedule: spec.Schedule, TimeZone: spec.TimeZone, Window: spec.Window, Drill: spec.Drill}
	if like.Schedule == "" {
		like.Schedule = "@daily-random" // the API server sets this default
	}
	return scheduleFlaws(&v1alpha1.Schedule{Spec: like})
}

// OfKind returns the documents of the given kinds.
func OfKind(documents []yamlfile.Document, kinds ...string) []yamlfile.Document {
	return slices.DeleteFunc(slices.Clone(documents), func(d yamlfile.Document) bool { return !slices.Contains(kinds, d.Kind.Kind) })
}
