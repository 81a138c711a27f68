package restore

import (
	"slices"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/storage/backup"
)

func backupOf(id string, members ...string) backup.Backup {
	return backup.Backup{Run: backup.Run{ID: id}, Members: members}
}

func TestMembersOf(t *testing.T) {
	namespace := backupOf("namespace", "a", "c")
	catalogue := backup.Catalogue{Backups: []backup.Backup{backupOf("a"), backupOf("b"), backupOf("c"), namespace}}
	for _, test := range []struct {
		from backup.Backup
		want []string
	}{
		{namespace, []string{"a", "c"}},
		{backupOf("b"), []string{"b"}},
	} {
		var got []string
		for _, b := range membersOf(catalogue, test.from) {
			got = append(got, b.ID)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("the members of %s are %v, want %v", test.from.ID, got, test.want)
		}
	}
}

func TestWithObjects(t *testing.T) {
	named := func(source string) []member { return []member{{from: backup.Backup{Run: backup.Run{Source: source}}}} }
	for _, test := range []struct {
		volumes, dumps []member
		want           []string
	}{
		{nil, nil, []string{"objects"}},
		{named("pvc/a"), nil, []string{"create", "pvc/a", "finish"}},
		{named("pvc/a"), named("statefulset/pg"), []string{"create", "pvc/a", "serve", "statefulset/pg", "finish"}},
	} {
		var got []string
		for _, m := range withObjects(named("objects")[0], test.volumes, test.dumps) {
			if stage := m.options["stage"]; stage != "" {
				got = append(got, stage)
			} else {
				got = append(got, m.from.Source)
			}
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("the order is %v, want %v", got, test.want)
		}
	}
}

func TestNeedsRepository(t *testing.T) {
	for _, test := range []struct {
		repository string
		state      v1alpha1.State
		want       bool
	}{
		{"copy", v1alpha1.StatePending, true},
		{"copy", v1alpha1.StateRunning, true},
		{"copy", v1alpha1.StateComplete, false},
		{"copy", v1alpha1.StateFailed, false},
		{"other", v1alpha1.StateRunning, false},
	} {
		set := &v1alpha1.ActionSet{Spec: v1alpha1.ActionSetSpec{Actions: []v1alpha1.Action{{Repository: test.repository}}}}
		set.Status.State = test.state
		if got := needsRepository(set, "copy"); got != test.want {
			t.Errorf("%s with %s: got %v, want %v", test.state, test.repository, got, test.want)
		}
	}
}
