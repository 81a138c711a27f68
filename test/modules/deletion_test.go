package modules_test

import (
	"strings"
	"testing"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

const shopResource = "resource: {apiVersion: $GROUP/v1, kind: Shop, metadata: {name: shop}, spec: {size: 1}}"

func (w *world) awaitModuleState(name, want string) v1alpha1.ModuleStatus {
	w.Helper()
	return w.until(name, func(s v1alpha1.ModuleStatus) bool { return s.ModuleState+"/"+s.ModuleMessage == want })
}

func TestTwoStates(t *testing.T) {
	w := newWorld(t)
	w.gate("open")
	spec := func(v string) string {
		return inline(configMap("operator", v), definition("Shop")) + ", " + shopResource +
			", valuesFrom: [{kind: Secret, name: s, valuesKey: k, targetPath: p}], " + gated
	}
	w.apply("{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {k: hunter2}}")
	w.module("app", spec("1"))
	w.until("app", func(s v1alpha1.ModuleStatus) bool {
		return s.Resource != nil && s.ModuleState == "" && s.ModuleMessage != ""
	})
	w.patch("Shop/shop", "{spec: {size: 2}, status: {state: Error, message: no backend takes hunter2}}")
	testkit.Equal(t, w.awaitModuleState("app", "Error/no backend takes ***").ManifestState, ready)

	w.gate("broken")
	w.patch("Shop/shop", "status: {state: Ready, message: null}")
	w.await("app", failed)
	w.awaitModuleState("app", "Ready/")

	t.Log("the resource is neither changed nor created again")
	w.gate("open")
	version := w.get("Shop/shop").GetResourceVersion()
	w.module("app", spec("2"))
	w.awaitRevision(2)
	testkit.Equal(t, w.get("Shop/shop").GetResourceVersion(), version)
	w.delete("Shop/shop")
	w.retry()
	w.await("app", ready)
	w.until("app", func(s v1alpha1.ModuleStatus) bool {
		return s.ModuleState == "" && strings.Contains(s.ModuleMessage, "Shop/shop")
	})
	w.awaitGone("Shop/shop")
}

func TestDeletionKeepsTheOperatorToTheEnd(t *testing.T) {
	w := newWorld(t)
	w.module("app", inline(configMap("operator", "1"), definition("Shop"))+", deleteTimeout: 1h, "+shopResource)
	w.await("app", ready)
	w.patch("Shop/shop", "metadata: {finalizers: [shop.test/close]}")
	w.apply("{apiVersion: $GROUP/v1, kind: Shop, metadata: {name: mine, namespace: $NS-other}}")
	w.apply("{apiVersion: $GROUP/v1, kind: Shop, metadata: {name: branch, ownerReferences: [{apiVersion: $GROUP/v1, " +
		"kind: Shop, name: shop, uid: '" + string(w.get("Shop/shop").GetUID()) + "'}]}}")
	w.delete("Module/app")
	status := w.await("app", deleting, v1alpha1.ReasonWaitingForUser, w.expand("Shop/$NS-other/mine"), "deletionPolicy")
	testkit.Equal(t, strings.Count(conditionOf(status.CommonStatus, v1alpha1.ConditionReady), "Shop/"), 1)
	testkit.Equal(t, []any{status.Operation.Uninstall, w.get("Shop/shop").GetDeletionTimestamp() == nil}, []any{false, true})

	mine := w.named("Shop/mine")
	mine.SetNamespace(w.namespace + "-other")
	testkit.Must(t, w.objects.Delete(t.Context(), mine))
	w.runOut(deleting, "step resource", "Shop/shop", "shop.test/close")
	testkit.Equal(t, w.values("operator"), "1")
	w.patch("Shop/branch", "metadata: {finalizers: [shop.test/close]}")
	w.patch("Shop/shop", "metadata: {finalizers: null}")
	w.retry()
	w.await("app", deleting, "Shop/branch")
	testkit.Equal(t, w.values("operator"), "1")
	w.delete("Shop/branch") // as the garbage collector would
	w.patch("Shop/branch", "metadata: {finalizers: null}")
	w.awaitGone("Module/app")
	testkit.Equal(t, []any{w.values("operator"), w.get("CustomResourceDefinition/shops.$GROUP") == nil}, []any{"-", true})
}

func TestUninstallThatTimedOutGoesOnOnceTheObjectHasGone(t *testing.T) {
	w := newWorld(t)
	w.module("app", inline(configMap("slow", "1", "finalizers: [a.test/hold]"))+", deleteTimeout: 1h")
	w.await("app", ready)
	w.delete("Module/app")
	status := w.runOut(deleting, "ConfigMap/slow", "a.test/hold")
	testkit.Equal(t, status.Operation.AwaitsDeletion, true)
	w.patch("ConfigMap/slow", "metadata: {finalizers: null}")
	w.awaitGone("Module/app")
}

func TestAnUpgradeKeepsADefinitionThatHasObjects(t *testing.T) {
	w := newWorld(t)
	w.module("app", inline(definition("Shop"), definition("Till")))
	w.await("app", ready)
	w.apply("{apiVersion: $GROUP/v1, kind: Shop, metadata: {name: mine}}")
	w.module("app", inline(configMap("a", "1")))
	w.await("app", ready)
	testkit.Equal(t, []bool{w.get("Shop/mine") != nil, w.get("CustomResourceDefinition/tills.$GROUP") != nil}, []bool{true, false})
}

func TestOrphanRemovalIsPartOfTheTimeout(t *testing.T) {
	w := newWorld(t)
	w.module("app", inline(configMap("a", "1"), configMap("slow", "1", "finalizers: [a.test/never]")))
	w.await("app", ready)
	w.module("app", inline(configMap("a", "2"))+", timeout: 1h, deleteTimeout: 1ms")
	w.runOut(processing, "step prune", "ConfigMap/slow", "a.test/never")
}

func TestOrphanLetsGoOfEverything(t *testing.T) {
	w := newWorld(t)
	w.publish("1.0.0", configMap("a", "1"), hook("bye", "pre-delete"))
	w.module("app", chart("1.0.0")+", deletionPolicy: Orphan")
	w.await("app", ready)
	writes := w.writes.Load()
	w.delete("Module/app")
	w.awaitGone("Module/app")
	testkit.Equal(t, []any{w.writes.Load(), w.values("a"), w.revisions()}, []any{writes, "1", "deployed"})
	w.module("app", chart("1.0.0"))
	w.awaitRevision(1)
}
