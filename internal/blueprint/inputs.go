package blueprint

import "belay.dev/belay/api/v1alpha1"

// ArtifactsRead lists what an action's templates name below .ArtifactsIn, each as a chain such as dump, KeyValue, path.
// A chain is shorter where a template picks the rest in some other way.
func ArtifactsRead(action *v1alpha1.BlueprintAction) [][]string {
	var chains [][]string
	for _, at := range sitesOf(nil, &v1alpha1.BlueprintAction{Phases: action.Phases, DeferPhase: action.DeferPhase}) {
		found, _ := referencesOf(at.text) // a template that does not parse reads nothing
		for _, ref := range found {
			if ref.names[0] == "ArtifactsIn" {
				chains = append(chains, ref.names[1:])
			}
		}
	}
	return chains
}
