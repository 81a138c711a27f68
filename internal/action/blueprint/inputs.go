package blueprint

import (
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/kanister"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
)

// ArtifactsRead lists what an action's templates name below .ArtifactsIn, each as a list of keys: .ArtifactsIn.dump.KeyValue.path
// gives dump, KeyValue and path. A list ends early where a template computes the next key, as with index and a variable.
func ArtifactsRead(action *v1alpha1.BlueprintAction) [][]string {
	var chains [][]string
	for _, ref := range referencesIn(nil, &v1alpha1.BlueprintAction{Phases: action.Phases, DeferPhase: action.DeferPhase}) {
		if ref.names[0] == "ArtifactsIn" {
			chains = append(chains, ref.names[1:])
		}
	}
	return chains
}

// Reads reports whether a template of the action may read a value such as .Options.exclude, given as root and name.
func Reads(action *v1alpha1.BlueprintAction, root, name string) bool {
	for _, ref := range referencesIn(nil, action) {
		if ref.names[0] == root && (len(ref.names) == 1 || ref.names[1] == name) {
			return true
		}
	}
	return false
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
	ignoresProfile := onlySnapshots(action, call)
	for site, ref := range referencesIn(path, action) {
		if ignoresProfile && slices.Equal(ref.names, wholeProfile) {
			continue
		}
		names := append(slices.Clone(ref.names), "", "", "") // so that each index below exists
		declared := names[0] == "ArtifactsIn" && slices.Contains(action.InputArtifactNames, names[1])
		if declared || ref.certain && !site.conditional {
			report(site.path, input{root: names[0], name: names[1]})
		}
		if ref.certain && !site.conditional && names[0] == "ArtifactsIn" && names[2] == "KeyValue" {
			report(site.path, input{root: names[0], name: names[1], key: names[3]})
		}
	}
	// Kanister does not enforce inputArtifactNames. So a name that no template reads is reported only if the call has no artifacts at all,
	// and another action produces that one.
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
		return "the action needs a file or directory as its target; give one with --target"
	case aboutObject && in.name != "" && (call.Object == nil || call.Object.Kind == v1alpha1.KindPath || kind != "" && kind != call.Object.KnownKind()):
		return "the action reads ." + in.root + ", so it needs such a target; give one with --target KIND/NAME"
	case in.root == "RepositoryServer" && in.name != "":
		return kanister.NoRepositoryServer
	case in.root == "Profile" && in.name != "" && call.Profile == nil:
		return "the action reads .Profile; give one with --profile"
	case in.root == "Options":
		return lacks("option", in.name, sortedKeys(call.Options), "give it with --option "+in.name+"=VALUE")
	case in.root == "Secrets":
		return lacks("Secret", in.name, sortedKeys(call.Secrets), "give it with --secret "+in.name+"=NAME")
	case in.root == "ConfigMaps":
		return lacks("ConfigMap", in.name, sortedKeys(call.ConfigMaps), "give it with --config-map "+in.name+"=NAME")
	case in.root == "ArtifactsIn" && in.key == "" && len(call.Artifacts) == 0 && len(made) > 0 && !slices.Contains(made, in.name):
		return lacks("input artifact", in.name, nil, "no action of this Blueprint makes it; "+errs.Suggest(in.name, made))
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
		return missing + errs.Suggest(name, given)
	}
	return missing + cure + " (of those given, " + errs.Suggest(name, given) + ")"
}
