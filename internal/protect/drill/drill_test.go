package drill_test

import (
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/testkit"
)

func TestQueryGoesToEachMemberThatHasADump(t *testing.T) {
	query := func(name string, member *drill.Member) string {
		made := v1alpha1.Action{Name: "backup", Blueprint: name, Repository: "main", Options: map[string]string{}}
		return drill.Call(made, blueprint.Builtin(name), map[string]string{"query": "SELECT 1"}, member, true).Options["query"]
	}
	testkit.Equal(t, query("volumes", &drill.Member{Dumped: true}), "SELECT 1")
	testkit.Equal(t, query("postgres", &drill.Member{}), "SELECT 1")
	testkit.Equal(t, query("volumes", &drill.Member{}), "")
	testkit.Equal(t, query("volumes", nil), "SELECT 1") // the drill then fails, since the query was meant for this backup
}
