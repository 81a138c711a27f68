package standalone_test

import (
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/release"
	"belay.dev/belay/internal/testkit"
)

func TestModuleCommands(t *testing.T) {
	m := newMachine(t)
	const head = "apiVersion: belay.dev/v1alpha1\nkind: Module\nmetadata: {name: app}\nspec:\n"
	m.Write("bad.yaml", head+"  manifests: {url: 'https://example.com/a'}\n  readinessChecks: [{kind: A, ready: 'status.'}]")
	m.Belay("validate", "-f", "bad.yaml").OneLine("bad.yaml:6", "not valid CEL")
	m.Write("bad.yaml", head+"  values: {}")
	m.Belay("validate", "-f", "bad.yaml").OneLine("one of helm and manifests")

	t.Log("values are read as Helm reads them")
	m.Write("app.yaml", head+`  values: {a: [0.5, 0644, yes, '1.10', 1e3, 2026-01-01, ~, a b]}
  manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: 'is ${values.a}'}}]}
  readinessChecks: [{apiVersion: v1, kind: ConfigMap, name: gate, ready: 'true'}]`)
	m.Belay("apply", "-f", "app.yaml").OK()
	waiting := m.StartBelay("wait", "module/app")
	waiting.AwaitError("step readiness (1 of 2): ConfigMap/gate: it does not exist")
	m.Belay("get", "configmap/a", "-o", "yaml").OK(`is [0.5,420,true,"1.10",1000,"2026-01-01",null,"a b"]`)
	m.KillDaemon()
	m.Belay("interrupt", "module/app").OK("interrupted")
	waiting.End().Exits(1, "interrupted on request")
	m.Belay("status").OK("MANIFEST STATE", "app, manifest state: interrupted")

	m.Write("gate.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: gate}}")
	m.Belay("apply", "-f", "gate.yaml").OK()
	m.Belay("retry", "module/app", "--timeout", "1h").Exits(2, "in its spec")
	m.Belay("retry", "module/app").OK("module/app is ready")
	m.Belay("interrupt", "module/app").OK("no work under way")
	status := testkit.Decode[struct {
		Modules []struct{ Name, ManifestState string }
	}](m.Belay("status", "-A", "-o", "json").OK())
	equal(t, status.Modules[0].Name+" "+status.Modules[0].ManifestState, "app Ready")
	m.Belay("delete", "module/app").OK("deleted")
	m.Belay("get", "configmap/a").Exits(1, "there is no ConfigMap")
}

func TestHistoryAndRollback(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t).withRepository()
	m.Belay("repository", "create", "main", "--url", repo).OK()
	upgrade := func(version string) {
		m.Write("app.yaml", `{apiVersion: belay.dev/v1alpha1, kind: Module, metadata: {name: app}, spec: {
  manifests: {inline: [{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {v: version-`+version+`}}]},
  protect: {action: {blueprint: files, repository: main, object: {kind: Path, name: `+m.Path("data")+`}}}}}`)
		m.Belay("apply", "-f", "app.yaml").OK()
		m.Belay("wait", "module/app").OK()
		m.Write("data/table", "rows of "+version)
	}
	upgrade("1")
	m.Belay("rollback", "module/app").Exits(1, "no earlier revision was good")
	upgrade("2")
	upgrade("3")
	past := testkit.Decode[[]release.PastRevision](m.Belay("history", "module/app", "-o", "json").OK())
	first := past[0].Backups[0].ID
	m.Belay("history", "app").OK("DATA AS OF", first+" (pre-upgrade)")
	m.Belay("forget", first, "-r", "main").Exits(1, "way back", "--force")

	m.Belay("rollback", "module/app").OK("revision 4 is revision 2 again")
	m.Belay("get", "configmap/a", "-o", "yaml").OK("version-2")
	equal(t, m.Read("data/table"), "rows of 3")
	m.Belay("rollback", "module/app", "--with-data", "--skip-save").Exits(1, "nothing was changed", "--overwrite")
	m.Belay("rollback", "module/app", "--with-data", "--to-revision", "3").Exits(1, "no backup of revision 3")
	m.Belay("rollback", "module/app", "--with-data").OK("discards what was written since", "revision 5 is revision 2 again")
	equal(t, m.Read("data/table"), "rows of 2")
	saved := testkit.Decode[v1alpha1.Module](m.Belay("get", "module/app", "-o", "json").OK()).Status.Recovery.FailedState
	m.Belay("rollback", "module/app", "--with-data").OK("revision 6 is revision 1 again")
	equal(t, m.Read("data/table"), "rows of 1")

	m.Belay("restore", saved, "-r", "main", "--to", "lost").OK()
	equal(t, m.Read("lost/table"), "rows of 3")
	m.Belay("retry", "module/app").OK("is ready")
	m.Belay("get", "configmap/a", "-o", "yaml").OK("version-3")
}
