package blueprint

import (
	"cmp"
	"slices"
	"strings"
)

func knownIf(holds bool) knowledge {
	if holds {
		return known
	}
	return unknown
}

// has reports whether a map holds the entry or, with no name, any.
func has[V any](entries map[string]V, name string) bool {
	_, found := entries[name]
	return found || name == "" && len(entries) > 0
}

// knows judges a chain of names from the root. A chain that ends above something unknown is unknown too.
func (p *previewer) knows(chain []string) knowledge {
	names := append(slices.Clone(chain), "", "", "", "", "")
	if _, aboutTarget := targetRoots[names[0]]; aboutTarget {
		return p.knowsTarget(names)
	}
	switch names[0] {
	case "":
		return unknown
	case "Path":
		return knownIf(p.Path != "")
	case "Namespace":
		return knownIf(p.call.Object != nil)
	case "Options":
		return knownIf(names[1] == "" || has(p.Options, names[1]))
	case "ArtifactsIn":
		return knownIf(has(p.ArtifactsIn, names[1]))
	case "Profile":
		return p.knowsProfile(names)
	case "Secrets", "ConfigMaps":
		return knowsPhase(Phase{Secrets: p.Secrets, ConfigMaps: p.ConfigMaps}, names)
	case "Phases":
		return knowsPhase(p.Phases[names[1]], names[2:])
	case "DeferPhase":
		return knowsPhase(p.DeferPhase, names[1:])
	case "CurrentPhase":
		return knowsPhase(p.CurrentPhase, names[1:])
	}
	return known
}

func knowsPhase(phase Phase, names []string) knowledge {
	switch {
	case names[0] == "ConfigMaps":
		return knownIf(has(phase.ConfigMaps, names[1]))
	case names[0] != "Secrets":
		return unknown
	case names[2] == "Name" || names[2] == "Namespace":
		return knownIf(has(phase.Secrets, names[1]))
	}
	return secret
}

// knowsProfile leaves the keys of a credential that the Profile lacks to fail, as they would in a run.
func (p *previewer) knowsProfile(names []string) knowledge {
	switch {
	case names[1] != "Credential":
	case names[2] == "KeyPair" && names[3] != "" && (p.Profile == nil || p.Profile.Credential.KeyPair != nil),
		names[2] == "Secret" && names[3] == "Data" && (p.Profile == nil || p.Profile.Credential.Secret != nil):
		return secret
	}
	return knownIf(p.Profile != nil)
}

func (p *previewer) knowsTarget(names []string) knowledge {
	switch {
	case p.call.Object == nil:
		return unknown
	case names[0] != "Object":
		return knownIf(p.workload().Pods != nil || slices.Contains([]string{"", "Name", "Namespace"}, names[1]))
	case p.found || names[1] == "metadata" && (names[2] == "name" || names[2] == "namespace"):
		return known
	case p.targetIsSecret() && names[1] != "metadata":
		return secret
	}
	return unknown
}

func (p *previewer) targetIsSecret() bool {
	kind := strings.ToLower(cmp.Or(p.call.Object.Resource, p.call.Object.Kind))
	return kind == "secret" || kind == "secrets" || p.Object["kind"] == "Secret"
}
