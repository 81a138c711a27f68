package actionset

import (
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/testkit"
)

var (
	secretKind = corev1.SchemeGroupVersion.WithKind("Secret")
	deleteHeld = "{name: drop, func: KubeOps, args: {operation: delete, objectReference: {apiVersion: v1, resource: secrets, name: held}}}"
)

func createPhase(spec string) string {
	return "{name: make, func: KubeOps, args: {operation: create, spec: " + strconv.Quote(spec) + "}}"
}

func TestKubeOpsCreatesOnceWhicheverWriteFails(t *testing.T) {
	atEveryFault(t, func(w *objectWorld) {
		status := w.call(phases(createPhase("# none\n---\n{apiVersion: v1, kind: Secret, metadata: {name: 'a-{{ randAlpha 9 | lower }}'}}\n---\n"+
			"{apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: Secret, metadata: {generateName: b-}}]}")), "")
		made := w.objects(secretKind)
		testkit.Contains(w, standing(status), "complete Succeeded")
		testkit.Equal(w, len(made), 2)
		testkit.Equal(w, status.Actions[0].Phases[0].Output, map[string]string{
			"apiVersion": "v1", "group": "", "resource": "secrets", "kind": "Secret", "name": made[1].GetName(), "namespace": w.namespace,
		})
	})
}

func TestKubeOpsPatches(t *testing.T) {
	w := newObjectWorld(t)
	w.put("{apiVersion: v1, kind: Secret, metadata: {name: s, finalizers: [test.example/a]}}")
	w.put("{apiVersion: test.example/v1, kind: PersistentVolumeClaim, metadata: {name: c}, spec: {a: b}}")
	testkit.Contains(t, standing(w.call(phases(
		"{name: strategic, func: KubeOps, args: {operation: patch, objectReference: {kind: Secret, name: s}, spec: 'metadata: {finalizers: [test.example/b]}'}}",
		"{name: custom, func: KubeOps, args: {operation: patch, objectReference: {group: test.example, apiVersion: v1, resource: persistentvolumeclaims, name: c}, spec: 'spec: {c: {{ .Options.word }} }'}}",
	), "")), "complete")
	testkit.Equal(t, []any{len(w.objects(secretKind)[0].GetFinalizers()), w.objects(claimStandIn)[0].Object["spec"]}, []any{2, map[string]any{"a": "b", "c": "green"}})
}

func TestKubeOpsDeletesNoSuccessor(t *testing.T) {
	atEveryFault(t, func(w *objectWorld) {
		held := w.put("{apiVersion: v1, kind: Secret, metadata: {name: held, finalizers: [test.example/hold]}}")
		testkit.Contains(w, standing(w.call(phases(deleteHeld), "")), "running", "Secret held", "test.example/hold")
		w.change(held, "metadata: {finalizers: null}")
		w.put("{apiVersion: v1, kind: Secret, metadata: {name: held}}")
		testkit.Equal(w, []any{string(w.later(time.Second).State), len(w.objects(secretKind))}, []any{"complete", 1})
	})
}

func TestKubeOpsWarnsOfNothingToDelete(t *testing.T) {
	status := newObjectWorld(t).call(phases(deleteHeld), "")
	warnings := status.Actions[0].Phases[0].Warnings
	testkit.Equal(t, []any{string(status.State), len(warnings)}, []any{"complete", 1})
	testkit.Contains(t, warnings[0], "Secret held")
}

func waitPhase(function, conditions string, more string) string {
	return "{name: wait, func: " + function + ", args: {timeout: 1m, conditions: {" + conditions + "}}, " + more + "}"
}

func onConfigMap(name, condition string) string {
	return "{objectReference: {apiVersion: v1, resource: configmaps, name: '" + name + "'}, condition: " + strconv.Quote(condition) + "}"
}

func TestWaitsUntilAConditionHolds(t *testing.T) {
	for function, condition := range map[string]string{
		"Wait":   `{{ if eq "{ $.data.health }" .Options.word }}true{{ else }}false{{ end }}`,
		"WaitV2": `{{ eq .data.health "green" }}`,
	} {
		t.Run(function, func(t *testing.T) {
			w := newObjectWorld(t)
			status := w.call(phases(waitPhase(function, "anyOf: ["+onConfigMap("never", condition)+", "+onConfigMap("{{ .Options.word }}", condition)+"]", "")), "")
			testkit.Contains(t, standing(status), "running", "anyOf[1]", "configmaps/green", "ConfigMap green")
			object := w.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: green}, data: {health: red}}")
			testkit.Contains(t, standing(w.later(time.Second)), "running")
			before := w.writes
			w.later(time.Second)
			testkit.Equal(t, w.writes, before)
			w.change(object, "data: {health: green}")
			testkit.Contains(t, standing(w.later(time.Second)), "complete")
		})
	}
}

func TestAWaitEndsByItsTimeoutOrTheBudget(t *testing.T) {
	conditions := "allOf: [" + onConfigMap("c", "true") + ", " + onConfigMap("c", "{{ index .data.list 3 }}") + "]"
	start := func(t *testing.T, more, spec string) *objectWorld {
		w := newObjectWorld(t)
		w.put("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}")
		w.call(phases(waitPhase("WaitV2", conditions, more)), spec)
		return w
	}
	t.Run("each attempt has its timeout", func(t *testing.T) {
		w := start(t, "retries: 1", "")
		w.later(time.Minute)
		w.later(time.Second)
		status := w.later(59 * time.Second)
		testkit.Equal(t, []any{string(status.State), status.Actions[0].Phases[0].Attempts, status.Progress.PercentCompleted}, []any{"running", int32(2), "50.00"})
		testkit.Contains(t, standing(w.later(time.Second)), "failed NotReady", "timeout", "1m", "allOf[1]", "configmaps/c", "error calling index")
		testkit.Equal(t, strings.Contains(standing(w.later(0)), "allOf[0]"), false)
	})
	t.Run("the budget caps it", func(t *testing.T) {
		testkit.Contains(t, standing(start(t, "", "timeout: 10s").later(10*time.Second)), "failed DeadlineExceeded", "allOf[1]", "configmaps/c", "error calling index")
	})
}

func TestObjectFunctionsRefuse(t *testing.T) {
	restore := func(more string) string {
		return "{name: r, func: RestoreCSISnapshot, args: {name: snap, pvc: data, namespace: '', storageClass: fast, " + more + "}}"
	}
	// Those that name the Blueprint are refused before the run.
	for phase, want := range map[string][]string{
		createPhase("{apiVersion: v1, kind: Secret, metadata: {name: theirs}}"):                            {"NotOurs", "Secret theirs"},
		createPhase("{apiVersion: a.example/v1, kind: Widget, metadata: {name: w}}"):                       {"NotFound", "Widget", "kubectl api-resources"},
		createPhase("{apiVersion: v1, kind: Secret, metadata: {name: a/b}}"):                               {"Invalid", `a/b"`, "Secret"},
		createPhase("{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {name: s}}"): {"Invalid", "Required value"},
		createPhase("{kind: Secret, metadata: {name: s}}"):                                                 {"Blueprint bp", "apiVersion", "generateName"},
		createPhase("just words"):                                                                                    {"Blueprint bp", "document 1", "YAML"},
		"{name: p, func: KubeOps, args: {operation: apply}}":                                                         {"Blueprint bp", `"apply"`, "create", "patch", "delete"},
		"{name: p, func: KubeOps, args: {operation: '{{ .Options.word }}'}}":                                         {"Invalid: phase p", "operation", `"green"`},
		"{name: p, func: KubeOps, args: {operation: delete}}":                                                        {"Blueprint bp", "objectReference", "name", "resource"},
		"{name: p, func: KubeOps, args: {operation: patch, spec: 'a: b', objectReference: {kind: Secret, name: s}}}": {"NotFound", "Secret s "},
		waitPhase("WaitV2", "", ""):                                                                                  {"Blueprint bp", "anyOf", "allOf"},
		waitPhase("WaitV2", "allOf: ["+onConfigMap("c", `{{ env "HOME" }}`)+"]", ""):                                 {"Blueprint bp", "allOf[0].condition", `"env" not defined`},
		"{name: w, func: Wait, args: {timeout: 5, conditions: {anyOf: [" + onConfigMap("c", "true") + "]}}}":         {"Blueprint bp", `"5"`, "90s"},
		"{name: s, func: CreateCSISnapshot, args: {pvc: data, namespace: '', snapshotClass: fast}}":                  {"NotFound", "PersistentVolumeClaim data"},
		restore("restoreSize: big"):                                                                                  {"Blueprint bp", "restoreSize", `"big"`},
		restore("restoreSize: 1Gi, accessModes: [RWO]"):                                                              {"Blueprint bp", "accessModes", `"RWO"`, "ReadWriteOnce"},
		restore("restoreSize: 1Gi"):                                                                                  {"NotFound", "VolumeSnapshot snap"},
	} {
		t.Run(want[1], func(t *testing.T) {
			w := newObjectWorld(t)
			w.put("{apiVersion: v1, kind: Secret, metadata: {name: theirs}}")
			testkit.Contains(t, standing(w.call(phases(phase), "")), append(want, "failed")...)
		})
	}
}
