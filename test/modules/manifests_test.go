package modules_test

import (
	"encoding/json"
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func policy(name string) string { return "annotations: {belay.dev/policy: " + name + "}" }

func TestPoliciesAndOrphans(t *testing.T) {
	w := newWorld(t)
	all := []string{"managed", "kept", "immutable", "ignored", "orphan", "taken"}
	version := func(v string, more ...string) string {
		return inline(append(more, configMap("managed", v), configMap("kept", v, policy("keep")),
			configMap("immutable", v, policy("immutable")), configMap("ignored", v, policy("ignore")))...)
	}
	w.module("app", version("1", configMap("orphan", "1"), configMap("taken", "1")))
	testkit.Equal(t, len(w.await("app", ready).Inventory), 6)
	testkit.Equal(t, w.values(all...), "1 1 1 - 1 1")

	w.patch("ConfigMap/taken", "metadata: {annotations: {belay.dev/module: null}}")
	w.module("app", version("2"))
	testkit.Equal(t, steps(w.awaitRevision(2)), "fetch render apply prune readiness")
	testkit.Equal(t, w.values(all...), "2 2 1 - - 1")
	testkit.Equal(t, w.revisions(), "")

	w.module("rival", inline(configMap("new", "3"), configMap("managed", "3")))
	w.await("rival", failed, "NotOurs", "ConfigMap/managed", w.expand("Module $NS/app"))
	w.delete("Module/rival")
	w.awaitGone("Module/rival")
	testkit.Equal(t, w.values("new", "managed"), "- 2")

	w.delete("Module/app")
	w.awaitGone("Module/app")
	testkit.Equal(t, w.values(all...), "- 2 - - - 1")
	testkit.Equal(t, w.get("Secret/dev.belay.revision.v1.app.v2") == nil, true)
}

func TestOrphansOfAFailedRevisionAreRemoved(t *testing.T) {
	w := newWorld(t)
	w.module("app", inline(configMap("half", "1"), configMap("Bad_Name", "1")))
	w.await("app", failed, "Invalid", "step apply", "ConfigMap/Bad_Name")
	testkit.Equal(t, w.values("half"), "1")
	w.module("app", inline(configMap("whole", "1")))
	w.await("app", ready)
	testkit.Equal(t, w.values("half", "whole"), "- 1")
}

func TestSourcesAndValues(t *testing.T) {
	w := newWorld(t)
	w.charts.Put("app.yaml", []byte(configMap("web", "${values.a} ${values.b} ${values.c.d}")))
	w.module("app", `manifests: {url: '$CHARTS/app.yaml', configMapRef: {name: source}, policies: [{kind: ConfigMap, name: web, policy: keep}]}, values: {b: inline, c: {d: inline}},
	  valuesFrom: [{kind: Secret, name: s, valuesKey: password, targetPath: c.d}, {kind: ConfigMap, name: absent, optional: true}, {kind: Secret, name: s}]`)
	w.await("app", processing, "ConfigMap/source")
	w.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: source}, data: {a.yaml: "` + configMap("stored", "1") + `"}}`)
	w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2, values.yaml: "{a: first, b: first}"}}`)
	w.awaitRevision(1)
	testkit.Equal(t, w.values("web", "stored"), "first inline hunter2 1")

	t.Log("a change to what it reads is applied, and an emptied source deletes nothing")
	w.patch("Secret/s", "stringData: {password: hunter3}")
	w.awaitRevision(2)
	w.charts.Put("app.yaml", nil)
	w.retry()
	w.await("app", failed, "Invalid", "manifests")
	testkit.Equal(t, w.values("web", "stored"), "first inline hunter3 1")

	t.Log("a secret value shows in no error")
	w.charts.Put("app.yaml", []byte(configMap("web", "1", "labels: {a: '${values.c.d}!'}")))
	w.retry()
	status, _ := json.Marshal(w.await("app", failed, "metadata.labels"))
	testkit.Equal(t, strings.Contains(string(status), "hunter"), false)
}

func TestDrift(t *testing.T) {
	w := newWorld(t)
	objects := inline(configMap("a", "1"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {v: '1', free: '1'}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}")
	drifted := func(texts ...string) {
		t.Helper()
		w.until("app", func(s v1alpha1.ModuleStatus) bool {
			drift := conditionOf(s.CommonStatus, v1alpha1.ConditionDrifted)
			return testkit.HasNames(drift, texts...) && (drift != "") == (len(texts) > 0) && !strings.Contains(drift, "free") && !strings.Contains(drift, "added")
		})
	}
	const exception = "ignore: [{kind: ConfigMap, name: b, paths: [/data/free]}]"
	w.module("app", objects+", driftDetection: {"+exception+"}")
	w.await("app", ready)
	w.patch("ConfigMap/b", "data: {v: '2', free: '2', added: '2'}")
	w.patch("Secret/s", "data: {k: b3RoZXI=}")
	drifted("ConfigMap/b*/data/v", "Secret/s*/data/k")
	w.await("app", ready)
	w.delete("ConfigMap/a")
	w.await("app", failed, "ObjectMissing", "ConfigMap/a")

	w.module("app", objects+", suspend: true, driftDetection: {mode: Repair, "+exception+"}")
	w.await("app", failed, "suspended")
	testkit.Equal(t, w.values("a", "b"), "- 2")
	w.module("app", objects+", driftDetection: {mode: Repair, "+exception+"}")
	w.awaitRevision(1)
	drifted()
	testkit.Equal(t, w.values("a", "b"), "1 1")
	testkit.Equal[any](t, w.get("ConfigMap/b").Object["data"], map[string]any{"v": "1", "free": "2", "added": "2"})

	w.patch("ConfigMap/a", "{metadata: {annotations: {belay.dev/module: null, argocd.argoproj.io/tracking-id: x}}, data: {v: theirs}}")
	drifted("ConfigMap/a*Argo CD")
	w.patch("ConfigMap/a", "metadata: {annotations: {argocd.argoproj.io/tracking-id: null}}")
	drifted()

	t.Log("what a restore has stopped is neither repaired nor upgraded")
	w.patch("ConfigMap/a", "{metadata: {annotations: {belay.dev/stopped: '1'}}, data: {v: '0'}}")
	w.patch("ConfigMap/b", "data: {v: '3'}")
	w.awaitValues("0 1", "a", "b")
	w.module("app", inline(configMap("a", "2")))
	w.await("app", processing, "ConfigMap/a", "restore")
	w.patch("ConfigMap/a", "metadata: {annotations: {belay.dev/stopped: null}}")
	w.awaitRevision(2)
}

func TestSuspend(t *testing.T) {
	w := newWorld(t)
	w.module("app", inline(configMap("a", "1"))+", suspend: true")
	w.await("app", processing, "Suspended")
	w.module("app", inline(configMap("a", "1")))
	w.await("app", ready)
	w.module("app", inline(configMap("a", "2"))+", suspend: true")
	w.await("app", ready, "suspend")
	testkit.Equal(t, w.values("a"), "1")
}

func TestDependenciesAndExports(t *testing.T) {
	w := newWorld(t)
	w.gate("shut")
	w.module("web", inline(configMap("web", "${values.db.host} ${values.db.password}"))+
		", dependsOn: [{name: db, imports: [{export: host, targetPath: db.host}, {export: password, targetPath: db.password}]}]")
	w.await("web", processing, "WaitingForDependency", "Module db")
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: hunter2}}")
	db := func(host string) {
		w.module("db", inline(configMap("db", host))+", "+gated+`, exports: [{name: host, object: {apiVersion: v1, kind: ConfigMap, name: db}, jsonPath: .data.v},
		  {name: password, object: {apiVersion: v1, kind: Secret, name: s}, jsonPath: '{.data.password}'}]`)
	}
	db("one")
	testkit.Equal(t, w.await("web", processing, "WaitingForDependency", "Module db", string(processing)).Operation, nil)
	w.gate("open")
	status, first := w.await("web", ready), w.await("db", ready)
	testkit.Equal(t, status.Operation.StartTime.Before(first.Operation.EndTime), false)
	exports, _ := json.Marshal(first.Exports)
	testkit.Equal(t, string(exports), `[{"name":"host","value":"one"},{"name":"password"}]`)
	testkit.Equal(t, w.values("web"), "one hunter2")
	db("two")
	w.patch("Secret/s", "stringData: {password: hunter3}")
	w.awaitValues("two hunter3", "web")

	w.module("typo", inline(configMap("x", "1"))+", dependsOn: [{name: db, imports: [{export: hots, targetPath: a}]}]")
	w.await("typo", failed, "Invalid", `"hots"`, "host")
	for name, next := range map[string]string{"a": "b", "b": "c", "c": "a"} {
		w.module(name, inline(configMap(name, "1"))+", dependsOn: [{name: "+next+"}]")
	}
	w.await("a", failed, "DependencyCycle", "a -> b -> c -> a")
	w.await("c", failed, "c -> a -> b -> c")
	w.module("c", inline(configMap("c", "1")))
	w.await("a", ready)
}
