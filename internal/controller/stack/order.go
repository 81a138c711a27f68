package stack

import (
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/release"
)

func find(members []*member, name string) *member {
	if i := slices.IndexFunc(members, func(m *member) bool { return m.name == name }); i >= 0 {
		return members[i]
	}
	return nil
}

// inOrder sorts the members so that each module is changed after its dependencies, and deleted before them.
func inOrder(members []*member) []*member {
	var kept, removed []*member
	visited := map[*member]bool{nil: true}
	var visit func(*member)
	visit = func(m *member) {
		if visited[m] {
			return
		}
		visited[m] = true
		var needs []v1alpha1.Dependency
		if m.template != nil {
			needs = m.template.Spec.Module.DependsOn
		} else if m.module != nil {
			needs = m.module.Spec.DependsOn
		}
		for _, dependency := range needs {
			if dependency.Kind != v1alpha1.KindServer {
				visit(find(members, dependency.Name))
			}
		}
		if m.entry != nil {
			kept = append(kept, m)
		} else {
			removed = slices.Insert(removed, 0, m)
		}
	}
	for _, m := range members {
		visit(m)
	}
	return append(kept, removed...)
}

// importsPending reports whether a dependency has a new export that the Module has not picked up yet.
func (m *member) importsPending(members []*member) bool {
	var imports []release.Import
	for _, dependency := range m.module.Spec.DependsOn {
		for _, wanted := range dependency.Imports {
			from := find(members, dependency.Name)
			if from == nil || from.module == nil || dependency.Kind == v1alpha1.KindServer {
				return false
			}
			imported, found := release.ImportFrom(from.module, wanted)
			imports = append(imports, imported)
			if !found {
				return false
			}
		}
	}
	return len(imports) > 0 && !m.module.Spec.Suspend && m.module.Status.ManifestState == v1alpha1.ManifestReady &&
		m.module.Status.Operation.Imports != release.Digest(imports)
}
