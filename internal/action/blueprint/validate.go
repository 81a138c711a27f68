package blueprint

import (
	"reflect"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/base/progress"
)

// Limits that the CRD states too.
const (
	mostPhases  = 128
	mostWeight  = 1_000_000
	mostRetries = 1000
)

var actionsPath = fieldpath.Path{}.Field("actions")

// Validate finds what is wrong with a Blueprint however it is called.
func Validate(actions Actions) []fieldpath.Flaw {
	if len(actions) == 0 {
		return []fieldpath.Flaw{actionsPath.Flawf("the Blueprint has no action; add one, such as backup")}
	}
	var flaws []fieldpath.Flaw
	for _, name := range sortedKeys(actions) {
		path, action := actionsPath.Field(name), actions[name]
		if len(action.Phases) == 0 || len(action.Phases) > mostPhases {
			flaws = append(flaws, path.Flawf("an action needs 1 to %d phases, and this has %d", mostPhases, len(action.Phases)))
		}
		for i, phase := range action.Phases {
			at := path.Field("phases").Item(i, phase.Name)
			if phase.Name == "" {
				flaws = append(flaws, at.Flawf("the phase needs a name"))
			}
		}
		if cleanup := action.DeferPhase; cleanup != nil {
			if called := registry.Get(cleanup.Func); called.Divide != nil || called.Undoes() {
				flaws = append(flaws, path.Field("deferPhase").Flawf("%s cannot be a deferPhase; move it to phases", called.Name))
			}
		}
		for _, phase := range phasesOf(path, &action) {
			flaws = append(flaws, validatePhase(phase)...)
		}
		for _, site := range sitesOf(path, &action) {
			flaws = append(flaws, validateTemplate(site, &action, actions)...)
		}
	}
	return flaws
}

func validatePhase(phase phaseAtPath) []fieldpath.Flaw {
	var flaws []fieldpath.Flaw
	if called, err := registry.Lookup(phase.Func); err != nil {
		flaws = append(flaws, phase.path.Field("func").Flawf("%v", err))
	} else {
		flaws = append(flaws, validateArgs(phase, called)...)
	}
	if weight := phase.Weight; weight != nil && (*weight < 0 || *weight > mostWeight) {
		flaws = append(flaws, phase.path.Field("weight").Flawf("must be from 0 to %d", mostWeight))
	}
	if phase.Retries < 0 || phase.Retries > mostRetries {
		flaws = append(flaws, phase.path.Field("retries").Flawf("must be from 0 to %d", mostRetries))
	}
	if !strings.Contains(phase.If, "{{") {
		if _, err := new(Params).Condition(phase.BlueprintPhase); err != nil {
			flaws = append(flaws, phase.path.Field("if").Flawf("must be true, false or a template in {{ }}"))
		}
	}
	tracker := trackerSpec(phase.Progress)
	if !slices.ContainsFunc(trackerTemplates(&tracker), func(text *string) bool { return strings.Contains(*text, "{{") }) {
		if _, err := progress.NewTracker(tracker); err != nil {
			flaws = append(flaws, phase.path.Field("progress").Flawf("%v", err))
		}
	}
	return flaws
}

func validateArgs(phase phaseAtPath, called function.Function) []fieldpath.Flaw {
	var flaws []fieldpath.Flaw
	known := slices.Concat(called.Required, called.Optional)
	standIns := function.Args{}
	for _, name := range sortedKeys(phase.Args) {
		if !slices.Contains(known, name) {
			flaws = append(flaws, phase.path.Field("args").Field(name).Flawf("%s has no argument %q; %s", called.Name, name, errs.Suggest(name, known)))
		}
		standIns[name], _ = mapperOf(phase.BlueprintPhase, name, func(text string) (string, error) { return text, nil }).decode(phase.Args[name].Raw)
	}
	if len(flaws) > 0 {
		return flaws
	}
	for _, name := range called.Required {
		if standIns[name] == nil {
			return []fieldpath.Flaw{phase.path.Field("args").Flawf("%s needs the argument %q", called.Name, name)}
		}
	}
	if err := called.Validate(standIns); err != nil {
		return []fieldpath.Flaw{phase.path.Field("args").Flawf("%s", strings.ReplaceAll(err.Error(), "\n", "; "))}
	}
	return nil
}

func validateTemplate(site site, action *v1alpha1.BlueprintAction, actions Actions) []fieldpath.Flaw {
	references, err := referencesOf(site.text)
	if err != nil {
		return []fieldpath.Flaw{site.path.Flawf("%v", err)}
	}
	var flaws []fieldpath.Flaw
	for _, ref := range references {
		if name, valid := unknownField(ref.names); name != "" {
			flaws = append(flaws, site.path.Flawf("%s: templates have no %q; %s", ref, name, errs.Suggest(name, valid)))
			continue
		}
		if ref.names[0] == "ArtifactsIn" && len(ref.names) > 1 && len(action.InputArtifactNames) > 0 {
			if known := append(artifactNames(actions), action.InputArtifactNames...); !slices.Contains(known, ref.names[1]) {
				flaws = append(flaws, site.path.Flawf("%s: the input artifact %q is neither declared nor made by any action; %s", ref,
					ref.names[1], errs.Suggest(ref.names[1], known)))
			}
		}
		if ref.names[0] != "Phases" || len(ref.names) < 2 {
			continue
		}
		var names []string
		for _, phase := range action.Phases {
			names = append(names, phase.Name)
		}
		switch at := slices.Index(names, ref.names[1]); {
		case at < 0:
			flaws = append(flaws, site.path.Flawf("%s: the action has no phase %q; %s", ref, ref.names[1], errs.Suggest(ref.names[1], names)))
		case at >= site.phase && len(ref.names) > 3 && ref.names[2] == "Output":
			flaws = append(flaws, site.path.Flawf("%s: the phase %q has not run by then; move it earlier", ref, ref.names[1]))
		}
	}
	return flaws
}

// artifactNames lists the artifacts that a Blueprint makes.
func artifactNames(actions Actions) []string {
	var names []string
	for _, action := range actions {
		names = append(names, sortedKeys(action.OutputArtifacts)...)
	}
	return names
}

// unknownField follows names through Params, and returns the first that does not exist, with those that do.
func unknownField(names []string) (unknown string, valid []string) {
	at := reflect.TypeFor[Params]()
	for _, name := range names {
		if _, isMethod := reflect.PointerTo(at).MethodByName(name); isMethod && at != reflect.TypeFor[Params]() {
			break
		}
		if at.Kind() == reflect.Map {
			at = at.Elem()
			continue
		}
		if at.Kind() == reflect.Pointer {
			at = at.Elem()
		}
		if at.Kind() != reflect.Struct {
			break
		}
		field, found := at.FieldByName(name)
		if !found {
			for _, field := range reflect.VisibleFields(at) {
				if !field.Anonymous {
					valid = append(valid, field.Name)
				}
			}
			return name, valid
		}
		at = field.Type
	}
	return "", nil
}
