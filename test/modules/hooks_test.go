package modules_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestHooksThatTheServerNamesRunOnceAmongKills(t *testing.T) {
	w := newWorld(t)
	unnamed := func(value string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {generateName: z-, annotations: {helm.sh/hook: pre-install}}, data: {v: " + value + "}}"
	}
	w.publish("1.0.0", unnamed("first"), unnamed("second"), hook("m", "pre-install"))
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

	var made corev1.ConfigMapList
	testkit.Must(t, w.objects.List(t.Context(), &made, client.InNamespace(w.namespace)))
	var values []string
	for _, each := range made.Items {
		values = append(values, each.Data["v"])
	}
	slices.Sort(values)
	testkit.Equal(t, values, []string{"1", "first", "second"})
}
