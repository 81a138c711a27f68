package standalone_test

import (
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
)

func TestRestoreObject(t *testing.T) {
	t.Parallel()
	m := testkit.NewMachine(t)
	m.PlantRepository("repo")
	m.Belay("repository", "create", "main", "--url", m.Path("repo")).OK()
	for _, content := range []string{"older", "newer"} {
		m.Write("data/file", content)
		m.Belay("backup", "data", "-r", "main").OK()
	}
	apply := func(name, spec string) testkit.Result {
		m.Write("restore.yaml", "{apiVersion: belay.dev/v1alpha1, kind: Restore, metadata: {name: "+name+"}, spec: {repository: main, "+spec+"}}")
		m.Belay("apply", "-f", "restore.yaml").OK()
		return m.JSON("wait", "restore/"+name)
	}
	source := "source: " + m.Path("data")

	plan := testkit.Decode[v1alpha1.Restore](apply("copy", source+", dryRun: true, to: "+m.Path("out")).OK()).Status.Plan
	testkit.Equal(t, []any{plan.Steps[0].Destination, testkit.Exists(m.Path("out"))}, []any{m.Path("out"), false})
	apply("copy", source+", to: "+m.Path("out")).OK()
	testkit.Equal(t, m.Read("out/file"), "newer")

	m.Write("data/file", "live")
	apply("back", source).Because(errs.NotEmpty)
	testkit.Equal(t, m.Read("data/file"), "live")
	m.Belay("retry", "back", "--overwrite").OK()
	testkit.Equal(t, m.Read("data/file"), "newer")

	apply("lost", "source: /no/such").Because(errs.NoMatch)
	m.Belay("delete", "restores", "--all").OK()
	testkit.Equal(t, len(testkit.Decode[v1alpha1.ActionSetList](m.JSON("get", "actionsets").OK()).Items), 2)
}
