package modules_test

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func (w *world) template(name, version, channels, spec string) {
	w.Helper()
	w.apply(fmt.Sprintf("{apiVersion: belay.dev/v1alpha1, kind: ModuleTemplate, metadata: {name: %s-%s, "+
		"namespace: $NS-system}, spec: {moduleName: %[1]s, version: %[2]s, channels: [%s], module: {%s}}}", name, version, channels, spec))
}

func (w *world) stack(modules string) {
	w.Helper()
	w.apply("{apiVersion: belay.dev/v1alpha1, kind: Stack, metadata: {name: s}, spec: {modules: [" + modules + "]}}")
}

// awaitStack waits for a summary such as "Ready: app 1.0.0 Ready".
func (w *world) awaitStack(want string, texts ...string) v1alpha1.StackStatus {
	w.Helper()
	var stack v1alpha1.Stack
	defer func() {
		if w.Failed() {
			w.Logf("%+v", stack.Status)
		}
	}()
	testkit.Eventually(w, "the Stack is "+want, func() bool {
		stack = v1alpha1.Stack{}
		testkit.Must(w, api.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: "s"}, &stack))
		got := string(stack.Status.State) + ":"
		for _, m := range stack.Status.Modules {
			got += " " + strings.Join(strings.Fields(m.Name+" "+m.Version+" "+string(m.State)), " ")
		}
		return stack.Status.ObservedGeneration == stack.Generation && got == want && hasAll(fmt.Sprint(stack.Status.Conditions), texts)
	})
	return stack.Status
}

func TestChannels(t *testing.T) {
	w := newWorld(t)
	for _, version := range []string{"1.9.0", "1.10.0", "2.0.0"} {
		w.publish(version, configMap("a", "{{ .Chart.Version }} {{ .Values.a.x }} {{ .Values.a.z }}"))
	}
	const spec = "helm: {repository: '$CHARTS', chart: app}, values: {a: {x: template, z: template}}"
	w.stack("{name: app, values: {a: {z: stack, gone: null}, f: 0.5}}")
	w.awaitStack("Error: app Error", "NotFound", "ModuleTemplate", "app")
	w.template("app", "1.9.0", "regular", spec)
	w.template("app", "2.0.0", "fast", spec)
	w.awaitStack("Ready: app 1.9.0 Ready")
	testkit.Equal(t, w.values("a"), "1.9.0 template stack")
	w.template("app", "1.10.0", "regular", spec)
	w.awaitStack("Ready: app 1.10.0 Ready")
	w.stack("{name: app, channel: fast}")
	w.awaitStack("Ready: app 2.0.0 Ready")

	w.stack("{name: app, version: 1.9.0, values: {a: {x: still}}}")
	w.awaitStack("Ready: app 2.0.0 Ready", "HeldBack", "DowngradeRefused", "allowDowngrade")
	testkit.Equal(t, w.values("a"), "2.0.0 still template")
	w.stack("{name: app, version: 3.0.0}")
	w.awaitStack("Ready: app 2.0.0 Ready", "HeldBack", "2.0.0 [fast]")
	w.stack("{name: app, version: 1.9.0, allowDowngrade: true}")
	testkit.Equal(t, conditionOf(w.awaitStack("Ready: app 1.9.0 Ready").CommonStatus, v1alpha1.ConditionHeldBack), "")
	testkit.Equal(t, w.values("a"), "1.9.0 template template")
}

func TestStackSumsUpManifestStatesOnly(t *testing.T) {
	w := newWorld(t)
	w.gate("shut")
	w.template("shop", "1.0.0", "regular", inline(definition("Shop"), configMap("shop", "1"))+", serviceAccountName: admin, "+shopResource)
	w.template("web", "1.0.0", "regular", inline(configMap("web", "1", "finalizers: [a.test/hold]"))+", dependsOn: [{name: shop}], "+gated)
	w.template("own", "1.0.0", "regular", inline(configMap("own", "stack")))
	w.stack("{name: shop}, {name: web}")
	w.awaitStack("Processing: shop 1.0.0 Ready web 1.0.0 Processing", "web: step readiness")
	w.patch("Shop/shop", "status: {state: Error}")
	w.awaitModuleState("shop", "Error/")
	w.gate("open")
	status := w.awaitStack("Ready: shop 1.0.0 Ready web 1.0.0 Ready")
	testkit.Equal(t, status.Modules[0].Resource,
		&v1alpha1.ResourceReference{APIVersion: w.group + "/v1", Kind: "Shop", Metadata: v1alpha1.ResourceName{Name: "shop", Namespace: w.namespace}})
	testkit.Equal(t, strings.Contains(fmt.Sprint(w.get("Module/shop").Object["spec"]), "admin"), false)

	w.module("own", inline(configMap("own", "user")))
	w.stack("{name: shop}, {name: web}, {name: own}")
	w.awaitStack("Error: shop 1.0.0 Ready web 1.0.0 Ready own Error", "NotOurs", "Module own")

	w.delete("Stack/s")
	w.awaitStack("Deleting: shop 1.0.0 Deleting web 1.0.0 Deleting")
	w.await("shop", deleting, "Module web")
	w.patch("ConfigMap/web", "metadata: {finalizers: null}")
	w.awaitGone("Stack/s")
	w.awaitValues("- - user", "shop", "web", "own")
}

func TestAModuleIsHandedToAStackAndLetGo(t *testing.T) {
	w := newWorld(t)
	w.publish("3.0.0", configMap("a", "3"))
	w.module("app", chart("3.0.0"))
	w.await("app", ready)
	w.template("app", "2.0.0", "regular", chart("2.0.0"))
	w.stack("{name: app}")
	w.awaitStack("Error: app Error", "NotOurs", v1alpha1.LabelStack+"=s")
	w.patch("Module/app", "metadata: {labels: {belay.dev/stack: s}}")
	w.awaitStack("Ready: app 3.0.0 Ready", "DowngradeRefused")

	w.stop()
	w.stack("{name: app, deletionPolicy: Orphan}")
	w.delete("Stack/s")
	w.start()
	w.awaitGone("Stack/s")
	testkit.Equal(t, w.values("a"), "3")
}
