package blueprint

import (
	"cmp"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/fieldpath"
	"belay.dev/belay/internal/function"
	"belay.dev/belay/internal/suggest"
)

// Setting is where an action is to run.
type Setting struct {
	Cluster bool
	// IgnoreImages runs, standalone, a phase that names an image.
	IgnoreImages bool
}

// SettingOf is the setting of an ActionSet.
func SettingOf(spec *v1alpha1.ActionSetSpec, cluster bool) Setting {
	return Setting{Cluster: cluster, IgnoreImages: spec.Local != nil && spec.Local.IgnoreImages}
}

// ValidateCall finds what would keep an action from running as called, before anything runs.
func ValidateCall(actions Actions, call *v1alpha1.Action, setting Setting) []fieldpath.Flaw {
	if flaws := Validate(actions); len(flaws) > 0 {
		return flaws
	}
	action, found := actions[call.Name]
	if !found {
		return []fieldpath.Flaw{actionsPath.Flawf("there is no action %q; %s", call.Name, suggest.Hint(call.Name, sortedKeys(actions)))}
	}
	path := actionsPath.Field(call.Name)
	flaws := validateInputs(path, &action, call, actions)
	for _, phase := range phasesOf(path, &action) {
		called, _ := function.Lookup(phase.Func)
		flaws = append(flaws, validateHome(phase, called, setting)...)
		if (called.Stores || called.Restores || called.Maintains != "") && call.Repository == "" {
			flaws = append(flaws, phase.path.Flawf("%s needs a repository; give one with --repository", called.Name))
		}
		if called.Drills && (!call.Drill || call.Repository == "") {
			flaws = append(flaws, phase.path.Flawf("%s is for a drill; start it with `belay drill`", called.Name))
		}
		if called.NeedsProfile && call.Profile == nil {
			flaws = append(flaws, phase.path.Flawf("%s needs a Profile; give one with --profile", called.Name))
		}
	}
	flaws = append(flaws, validateRestore(path, &action, call)...)
	for _, option := range sortedKeys(call.Options) {
		if action.OptionNames != nil && !slices.Contains(action.OptionNames, option) {
			flaws = append(flaws, path.Field("optionNames").Flawf("the action has no option %q; %s", option, suggest.Hint(option, action.OptionNames)))
		}
	}
	return flaws
}

func validateHome(phase placedPhase, called function.Function, setting Setting) []fieldpath.Flaw {
	_, image := phase.Args[function.ImageArg]
	_, application := phase.Args[function.ApplicationArg]
	switch {
	case called.Home == function.Cluster && !setting.Cluster:
		return []fieldpath.Flaw{phase.path.Flawf("%s needs a cluster; leave out --local, and set KUBECONFIG", called.Name)}
	case called.Home == function.Standalone && setting.Cluster:
		return []fieldpath.Flaw{phase.path.Flawf("%s works on this machine's files; add --local or, for a claim, use the Blueprint %s", called.Name, Volumes)}
	case image && !setting.Cluster && !setting.IgnoreImages:
		return []fieldpath.Flaw{phase.path.Field("args").Field(function.ImageArg).Flawf(
			"the phase was written to run in a container; to run it as a process on this machine, add --ignore-images")}
	case setting.Cluster && !image && !application && called.Steer == nil && slices.Contains(called.Optional, function.ImageArg):
		return []fieldpath.Flaw{phase.path.Field("args").Flawf("in a cluster a Task needs an image; name one, or add --local to run it on this machine")}
	}
	return nil
}

// validateRestore refuses a choice that the action would pass over, and so write where or what the user did not mean.
func validateRestore(path fieldpath.Path, action *v1alpha1.BlueprintAction, call *v1alpha1.Action) []fieldpath.Flaw {
	obeying := 0
	for _, phase := range action.Phases {
		if called, _ := function.Lookup(phase.Func); called.Restores {
			obeying++
		}
	}
	if obeying > 0 && call.Repository != "" && !call.Restores() {
		return []fieldpath.Flaw{path.Flawf("the action restores files, so name it restore, or give it --to or --overwrite")}
	}
	restore := cmp.Or(call.Restore, &v1alpha1.Restore{})
	var flaws []fieldpath.Flaw
	for _, choice := range []struct {
		field   string
		ignored bool
	}{
		{"To", restore.To != "" && obeying < len(action.Phases)},
		{"Include", len(restore.Include) > 0 && obeying < len(action.Phases)},
		{"Delete", restore.Delete && obeying == 0},
	} {
		if choice.ignored && !Reads(action, "Restore", choice.field) {
			flaws = append(flaws, path.Flawf("its commands never read .Restore.%s, so they would ignore --%s; leave that out, or get the plain data with `belay restore --to` and no --blueprint",
				choice.field, strings.ToLower(choice.field)))
		}
	}
	return flaws
}

// Reads reports whether a template of the action may read root.name.
func Reads(action *v1alpha1.BlueprintAction, root, name string) bool {
	return slices.ContainsFunc(sitesOf(nil, action), func(site site) bool {
		references, _ := referencesOf(site.text)
		return slices.ContainsFunc(references, func(ref reference) bool {
			return ref.names[0] == root && (len(ref.names) == 1 || ref.names[1] == name)
		})
	})
}

func validateInputs(path fieldpath.Path, action *v1alpha1.BlueprintAction, call *v1alpha1.Action, actions Actions) []fieldpath.Flaw {
	var flaws []fieldpath.Flaw
	reported, made := map[string]bool{}, artifactNames(actions)
	report := func(at fieldpath.Path, needed input) {
		if message := needed.missingFrom(call, made); message != "" && !reported[message] {
			reported[message] = true
			flaws = append(flaws, at.Flawf("%s", message))
		}
	}
	for _, site := range sitesOf(path, action) {
		references, _ := referencesOf(site.text)
		for _, ref := range references {
			names := append(slices.Clone(ref.names), "", "", "")
			declared := names[0] == "ArtifactsIn" && slices.Contains(action.InputArtifactNames, names[1])
			if declared || ref.certain && !site.guarded {
				report(site.path, input{root: names[0], name: names[1]})
			}
			if ref.certain && !site.guarded && names[0] == "ArtifactsIn" && names[2] == "KeyValue" {
				report(site.path, input{root: names[0], name: names[1], key: names[3]})
			}
		}
	}
	// Kanister never enforces these, so one that no template reads counts only where --from was plainly forgotten.
	for _, name := range action.InputArtifactNames {
		if _, own := action.OutputArtifacts[name]; !own && len(call.Artifacts) == 0 && slices.Contains(made, name) {
			report(path.Field("inputArtifactNames"), input{root: "ArtifactsIn", name: name})
		}
	}
	return flaws
}

// input is something that a template takes from the caller.
type input struct{ root, name, key string }

func (in input) missingFrom(call *v1alpha1.Action, made []string) string {
	artifact, given := call.Artifacts[in.name]
	kind, aboutObject := targetRoots[in.root]
	switch {
	case in.root == "Path" && (call.Object == nil || call.Object.Kind != v1alpha1.KindPath):
		return "the action needs a file or folder as its target; give one with --target"
	case aboutObject && in.name != "" && (call.Object == nil || call.Object.Kind == v1alpha1.KindPath || kind != "" && kind != call.Object.KnownKind()):
		return "the action reads ." + in.root + ", so it needs such a target; give one with --target KIND/NAME"
	case in.root == "RepositoryServer" && in.name != "":
		return "the action reads .RepositoryServer, and Belay has no Kopia; give kando --profile '{{ toJson .Profile }}', or use a Repository with `kando backup-stream`"
	case in.root == "Profile" && in.name != "" && call.Profile == nil:
		return "the action reads .Profile; give one with --profile"
	case in.root == "Options":
		return lacks("option", in.name, sortedKeys(call.Options), "give it with --option "+in.name+"=VALUE")
	case in.root == "Secrets":
		return lacks("Secret", in.name, sortedKeys(call.Secrets), "give it with --secret "+in.name+"=NAME")
	case in.root == "ConfigMaps":
		return lacks("ConfigMap", in.name, sortedKeys(call.ConfigMaps), "give it with --config-map "+in.name+"=NAME")
	case in.root == "ArtifactsIn" && in.key == "" && len(call.Artifacts) == 0 && len(made) > 0 && !slices.Contains(made, in.name):
		return lacks("input artifact", in.name, nil, "no action of this Blueprint makes it; "+suggest.Hint(in.name, made))
	case in.root == "ArtifactsIn" && in.key == "":
		return lacks("input artifact", in.name, sortedKeys(call.Artifacts), "take it from an earlier run with --from ACTIONSET")
	case in.root == "ArtifactsIn" && given:
		return lacks("key", in.key, sortedKeys(artifact.KeyValue), "the input artifact "+in.name+" has no keys")
	}
	return ""
}

func lacks(noun, name string, given []string, cure string) string {
	if name == "" || slices.Contains(given, name) {
		return ""
	}
	missing := "the " + noun + ` "` + name + `" is missing; `
	if len(given) == 0 {
		return missing + cure
	}
	if noun == "key" {
		return missing + suggest.Hint(name, given)
	}
	return missing + cure + " (of those given, " + suggest.Hint(name, given) + ")"
}

// Announces reports whether a phase says itself when it begins to change live data.
func Announces(phase *v1alpha1.BlueprintPhase) bool {
	called, _ := function.Lookup(phase.Func)
	return called.Announces || strings.Trim(string(phase.Args[function.AnnouncesArg].Raw), `"`) == "true"
}
