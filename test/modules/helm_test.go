package modules_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
)

func hook(name, events string, more ...string) string {
	return configMap(name, "{{ .Release.Revision }}", fmt.Sprintf("annotations: {helm.sh/hook: '%s', %s}", events, strings.Join(more, ", ")))
}

// applied records the names of the ConfigMaps that are applied.
func (w *world) applied() func() string {
	var mu sync.Mutex
	var names []string
	w.setDisturbance(func(r *http.Request) error {
		if _, name, found := strings.Cut(r.URL.Path, "/configmaps/"); found && r.Method == http.MethodPatch && isWrite(r) {
			mu.Lock()
			defer mu.Unlock()
			names = append(names, name)
		}
		return nil
	})
	return func() string {
		mu.Lock()
		defer mu.Unlock()
		defer func() { names = nil }()
		return strings.Join(names, " ")
	}
}

func TestReleaseAndHooks(t *testing.T) {
	w := newWorld(t)
	hooks := []string{
		hook("second", "pre-install,pre-upgrade", "helm.sh/hook-weight: '5'"), hook("first", "pre-install", "helm.sh/hook-delete-policy: hook-succeeded"),
		hook("after", "post-upgrade"), hook("test", "test"), hook("bye", "pre-delete"), hook("last", "post-delete"),
	}
	w.publish("1.0.0", append(hooks, configMap("a", "{{ .Values.v }}"), configMap("old", "{{ randAlpha 9 }}"),
		configMap("kept", "1", "annotations: {helm.sh/resource-policy: keep}"))...)
	w.publish("2.0.0", append(hooks, configMap("a", `{{ .Release.IsUpgrade }} {{ (lookup "v1" "ConfigMap" .Release.Namespace "a").data.v }}`))...)
	applied := w.applied()
	w.module("app", chart("1.0.0")+", values: {v: x}")
	status := w.await("app", ready)
	testkit.Equal(t, []string{status.Version, steps(status), applied(), w.values("first", "second")},
		[]string{"1.0.0", "fetch render pre-install apply readiness", "first second a old kept", "- 1"})

	t.Log("a change that renders nothing new makes no revision")
	random := w.values("old")
	w.module("app", chart("1.0.0")+", values: {v: x}, timeout: 5m")
	w.await("app", ready)
	testkit.Equal(t, []string{w.revisions(), w.values("old"), applied()}, []string{"deployed", random, "a old kept"})

	w.module("app", chart("2.0.0"))
	w.await("app", ready)
	testkit.Equal(t, []string{w.revisions(), applied(), w.values("a", "old", "kept", "second")},
		[]string{"superseded deployed", "second a after", "true x - 1 2"})
	for i := range 10 {
		w.module("app", chart("1.0.0", "hooks: Skip")+fmt.Sprintf(", values: {v: %d}", i))
		w.await("app", ready)
	}
	testkit.Equal(t, w.revisions(), strings.Repeat("superseded ", 9)+"deployed")
	testkit.Equal(t, strings.Contains(applied(), "second"), false)

	w.module("app", chart("1.0.0")+", values: {v: 9}")
	w.await("app", ready)
	applied()
	w.delete("Module/app")
	w.awaitGone("Module/app")
	testkit.Equal(t, []string{w.revisions(), applied(), w.values("a", "kept")}, []string{"", "bye last", "- 1"})
}

func TestCRDPolicy(t *testing.T) {
	w := newWorld(t)
	files := func(label string) chartkit.Files {
		return chartkit.Files{
			"crds/widget.yaml": w.expand(strings.Replace(definition("Widget"), "metadata: {", "metadata: {labels: {v: "+label+"}, ", 1)),
			"templates/a.yaml": w.expand(configMap("a", `{{ .Capabilities.APIVersions.Has "$GROUP/v1/Widget" }} `+label)),
		}
	}
	const crd = "CustomResourceDefinition/widgets.$GROUP"
	for _, c := range []struct{ label, policy, rendered, want string }{
		{"a", "Skip", "false a", ""}, {"b", "Create", "true b", "b"}, {"c", "Create", "true c", "b"}, {"d", "CreateReplace", "true d", "d"},
	} {
		w.module("app", "helm: {configMapRef: {name: chart-"+c.label+"}, crds: "+c.policy+"}")
		w.chartInConfigMap("chart-"+c.label, files(c.label))
		w.await("app", ready)
		got := ""
		if found := w.get(crd); found != nil {
			got = found.GetLabels()["v"]
		}
		testkit.Equal(t, []string{got, w.values("a")}, []string{c.want, c.rendered})
	}
	w.delete("Module/app")
	w.awaitGone("Module/app")
	testkit.Equal(t, w.get(crd) != nil, true)
}

func TestAdoption(t *testing.T) {
	w := newWorld(t)
	marks := "annotations: {meta.helm.sh/release-name: app, meta.helm.sh/release-namespace: $NS}"
	w.apply(configMap("a", "theirs", marks))
	w.apply(configMap("old", "theirs", marks, "labels: {helm.toolkit.fluxcd.io/name: app}"))
	w.apply(configMap("loose", "theirs"))
	testkit.Must(t, w.store().Create(t.Context(), &release.Release{
		Name: "app", Version: 1, Manifest: configMap("a", "") + "\n---\n" + configMap("old", ""),
		Info: &release.Info{Status: common.StatusPendingInstall, LastDeployed: time.Now().Add(-time.Hour)},
	}))
	w.publish("1.0.0", configMap("a", "ours"), configMap("loose", "ours"))

	w.module("app", chart("1.0.0"))
	w.await("app", failed, "NotOurs", "release app", "helm.adopt")
	w.delete("Module/app")
	w.awaitGone("Module/app")
	w.module("app", chart("1.0.0", "adopt: true"))
	w.await("app", failed, "NotOurs", "ConfigMap/old", "Flux")
	w.patch("ConfigMap/old", "metadata: {labels: null, annotations: {argocd.argoproj.io/tracking-id: app}}")
	w.retry()
	w.await("app", failed, "NotOurs", "Argo CD")
	testkit.Equal(t, w.writes.Load(), 0)

	w.patch("ConfigMap/old", "metadata: {annotations: {argocd.argoproj.io/tracking-id: null}}")
	w.retry()
	w.await("app", ready)
	testkit.Equal(t, []string{w.revisions(), w.values("a", "old", "loose")}, []string{"failed deployed", "ours - ours"})

	w.module("rival", chart("1.0.0", "adopt: true", "releaseName: app"))
	w.await("rival", failed, "NotOurs", "Module app", "helm.releaseName")
	w.module("second", chart("1.0.0", "adopt: true"))
	w.await("second", failed, "NotOurs", w.expand("$NS/app"), "meta.helm.sh/release-name")
}

func TestAFailedInstallKeepsThePasswordThatItsHookMade(t *testing.T) {
	w := newWorld(t)
	w.gate("broken")
	w.publish("1.0.0", hook("password", "pre-install"), hook("migrate", "pre-install,pre-upgrade"), hook("seed", "post-install"))
	w.module("app", chart("1.0.0")+", "+gated)
	w.await("app", failed)
	w.retry()
	w.await("app", failed)
	w.gate("open")
	w.retry()
	w.await("app", ready)
	testkit.Equal(t, w.values("password", "migrate", "seed"), "1 3 3")
}

func TestALaterModuleOfTheNameHasNoClaim(t *testing.T) {
	w := newWorld(t)
	w.publish("1.0.0", configMap("a", "1"))
	w.module("app", chart("1.0.0")+", deletionPolicy: Orphan")
	w.await("app", ready)
	w.delete("Module/app")
	w.awaitGone("Module/app")
	w.module("app", chart("9.0.0"))
	w.await("app", failed, "NotFound", "9.0.0")
	w.delete("Module/app")
	w.awaitGone("Module/app")
	testkit.Equal(t, []string{w.values("a"), w.revisions()}, []string{"1", "deployed"})
}
