package modules_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func unnamedHook(prefix, event, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {generateName: %s, annotations: {helm.sh/hook: %s}}, data: {v: %s}}", prefix, event, value)
}

// allValues has the key v of every ConfigMap, sorted.
func (w *world) allValues() (values []string) {
	var all corev1.ConfigMapList
	testkit.Must(w, w.objects.List(w.Context(), &all, client.InNamespace(w.namespace)))
	for _, each := range all.Items {
		values = append(values, each.Data["v"])
	}
	slices.Sort(values)
	return values
}

func TestHooksThatTheServerNamesRunOnceAmongKills(t *testing.T) {
	w := newWorld(t)
	w.publish("1.0.0", unnamedHook("z-", "pre-install", "first"), unnamedHook("z-", "pre-install", "second"), hook("m", "pre-install"))
	w.lastWrite.Store(new(func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/configmaps")
	}))
	w.module("app", chart("1.0.0"))
	for range 2 {
		w.until("app", func(v1alpha1.ModuleStatus) bool { return false })
		w.stop()
		w.start()
	}
	w.lastWrite.Store(nil)
	w.await("app", ready)
	testkit.Equal(t, w.allValues(), []string{"1", "first", "second"})
}

func TestASecondInstallTellsHooksThatTheServerNamesApart(t *testing.T) {
	w := newWorld(t)
	w.gate("broken")
	hooks := []string{unnamedHook("password-", "pre-install", "once"), unnamedHook("seed-", "post-install", "after")}
	w.publish("1.0.0", hooks...)
	w.publish("2.0.0", append(hooks, unnamedHook("key-", "pre-install", "added"))...)
	w.module("app", chart("1.0.0")+", "+gated)
	w.await("app", failed)
	w.module("app", chart("2.0.0"))
	w.await("app", ready)
	testkit.Equal(t, w.allValues(), []string{"added", "after", "broken", "once"})
}
