package stack

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

// installed returns a member whose Module is as its entry and template ask.
func installed(name string, dependsOn ...string) *member {
	m := &member{name: name, stack: &v1alpha1.Stack{}, entry: &v1alpha1.StackModule{}, template: &v1alpha1.ModuleTemplate{}}
	for _, other := range dependsOn {
		m.template.Spec.Module.DependsOn = append(m.template.Spec.Module.DependsOn, v1alpha1.Dependency{Name: other})
	}
	m.module = &v1alpha1.Module{Spec: m.desiredSpec()}
	return m
}

func TestRuleThatIsChosen(t *testing.T) {
	for _, test := range []struct {
		name  string
		given func(*member)
		want  string
	}{
		{"up to date", func(*member) {}, ""},
		{"missing", func(m *member) { m.module = nil }, "CreateModule"},
		{"missing, without a template", func(m *member) { m.module, m.template = nil, nil }, ""},
		{"a new version", func(m *member) { m.template.Spec.Version = "2.0.0" }, "UpdateModule"},
		{"a changed entry", func(m *member) { m.entry.Suspend = true }, "UpdateModule"},
		{"removed from the Stack", func(m *member) { m.entry = nil }, "DeleteModule"},
		{"being deleted", func(m *member) { m.entry, m.module.DeletionTimestamp = nil, new(metav1.Now()) }, ""},
		{"orphaned before it is deleted", func(m *member) {
			m.entry = nil
			m.stack.Spec.Modules = []v1alpha1.StackModule{{Name: "app", DeletionPolicy: v1alpha1.DeletionOrphan}}
		}, "OrphanModule"},
	} {
		t.Run(test.name, func(t *testing.T) {
			m := installed("app")
			test.given(m)
			testkit.Equal(t, controller{}.rules().Choose(m).Name, test.want)
		})
	}
}

func TestDependenciesChangeFirstAndGoLast(t *testing.T) {
	members := []*member{installed("app", "db"), installed("db"), installed("old-db"), installed("old-app", "old-db")}
	members[2].entry, members[3].entry = nil, nil
	var names []string
	for _, m := range inOrder(members) {
		names = append(names, m.name)
	}
	testkit.Equal(t, names, []string{"db", "app", "old-app", "old-db"})
}
