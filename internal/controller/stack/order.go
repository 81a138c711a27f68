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

// inOrder has each module changed after what it depends on, and deleted before that.
func inOrder(members []*member) []*member {
	var kept, doomed []*member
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
			doomed = slices.Insert(doomed, 0, m)
		}
	}
	for _, m := range members {
		visit(m)
	}
	return append(kept, doomed...)
}

// importsPending means that a dependency has an export which the Module is about to take up.
func (m *member) importsPending(members []*member) bool {
	var imports []release.Import
	for _, dependency := range m.module.Spec.DependsOn {
		for _, wanted := range dependency.Imports {
			from := find(members, dependency.Name)
			if from == nil || from.module == nil || dependency.Kind == v1alpha1.KindServer {
				return false
			}
			imported, found := release.ImportFrom(from.module, wanted)
			if imports = append(imports, imported); !found {
				return false
			}
		}
	}
	return len(imports) > 0 && !m.module.Spec.Suspend && m.module.Status.ManifestState == v1alpha1.ManifestReady && m.module.Status.Operation.Imports != release.Digest(imports)
}
