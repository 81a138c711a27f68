package helm

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"helm.sh/helm/v4/pkg/action"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/rest"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
)

func render(ctx context.Context, files chartkit.Files, given values.Tree) (*release.Release, error) {
	archive := chartkit.Pack("shop", "1.0.0", files)
	loaded, err := Load(archive, given)
	if err != nil {
		return nil, err
	}
	revision := &release.Release{Name: "one", Namespace: "ns", Version: 1, Chart: loaded, Config: given, Info: &release.Info{}}
	return revision, Render(ctx, revision, archive, Setting{Version: version.Info{GitVersion: "v1.34.0-gke.1"}},
		&rest.Config{Host: "http://127.0.0.1:1"})
}

func TestRendersWhatHelmRenders(t *testing.T) {
	object := "{apiVersion: v1, kind: %s, metadata: {name: '{{ .Release.Name }}-{{ .Chart.Name }}'}, " +
		"data: {n: '{{ .Values.n }} {{ .Values.global.g }} {{ until 3 }} {{ seq 1 3 }}'}}"
	sub := func(name string) string {
		return string(chartkit.Pack(name,
			"1.0.0", chartkit.Files{
				"values.yaml": "n: 1", "templates/a.yaml": strings.Replace(object, "%s", "Secret", 1), "templates/NOTES.txt": "not shown",
			}))
	}
	files := chartkit.Files{
		"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: '>=1.20', " +
			"dependencies: [{name: db, version: 1.0.0}, {name: cache, version: 1.0.0, condition: cached}]}",
		"charts/db.tgz":       sub("db"),
		"charts/cache.tgz":    sub("cache"),
		"templates/a.yaml":    strings.Replace(object, "%s", "Service", 1) + "\n---\n" + strings.Replace(object, "%s", "ConfigMap", 1),
		"templates/hk.yaml":   "{apiVersion: v1, kind: Pod, metadata: {name: h, annotations: {helm.sh/hook: pre-install}}}",
		"templates/NOTES.txt": "Hello {{ .Release.Namespace }}",
	}
	given := values.Tree{"n": 2, "cached": false, "global": values.Tree{"g": "all"}}
	ours, err := render(t.Context(), files, given)
	testkit.Must(t, err)

	loaded, err := Load(chartkit.Pack("shop", "1.0.0", files), given)
	testkit.Must(t, err)
	install := action.NewInstall(action.NewConfiguration())
	install.ReleaseName, install.Namespace, install.DryRunStrategy = "one", "ns", action.DryRunClient
	made, err := install.Run(loaded, given)
	testkit.Must(t, err)
	theirs := made.(*release.Release)
	testkit.Equal(t, []any{ours.Manifest, ours.Hooks, ours.Info.Notes}, []any{theirs.Manifest, theirs.Hooks, theirs.Info.Notes})
	testkit.Contains(t, ours.Manifest, "one-db", "2 all [0 1 2] 1 2 3")
	testkit.Equal(t, strings.Contains(ours.Manifest, "cache"), false)
}

func TestRefusals(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a $ref was fetched") }))
	defer server.Close()
	private := t.TempDir() + "/schema.json"
	testkit.Write(t, private, `{"type": "object"}`)
	big := strings.Repeat("x", 4<<20)
	half := string(chartkit.Pack("half", "1.0.0", chartkit.Files{"a": big, "b": big, "c": big, "d": big, "e": big}))
	for _, c := range []struct {
		want  string
		files chartkit.Files
	}{
		{"$ref*" + server.URL, chartkit.Files{"values.schema.json": `{"$ref": "` + server.URL + `/s.json"}`}},
		{"$ref*" + server.URL, chartkit.Files{"values.schema.json": `{"$schema": "` + server.URL + `/s.json"}`}},
		{"$ref*file://" + private, chartkit.Files{"values.schema.json": `{"$ref": "file://` + private + `"}`}},
		{
			"schema.json* db *$ref",
			chartkit.Files{
				"charts/db.tgz": string(chartkit.Pack("db", "1.0.0", chartkit.Files{"values.schema.json": `{"$ref": "..` + private + `"}`})),
			},
		},
		{
			"at '/n': got number, want string",
			chartkit.Files{
				"values.yaml": "'n': 1",
				"values.schema.json": `{"$schema": "http://json-schema.org/draft-07/schema#", ` +
					`"properties": {"n": {"$ref": "#/definitions/n"}}, "definitions": {"n": {"type": "string"}}}`,
			},
		},
		{"Invalid:* MiB", chartkit.Files{"charts/a.tgz": half, "charts/b.tgz": half}},
		{"RenderFailed:*256 MiB", chartkit.Files{"values.yaml": "x: '{{ tpl .Values.x . }}'", "templates/a.yaml": "{{ tpl .Values.x . }}"}},
		{"RenderFailed:*256 MiB", chartkit.Files{"templates/a.yaml": "{{ until 200000000 }}"}},
		{`"env" not defined`, chartkit.Files{"templates/a.yaml": `{{ env "HOME" }}`}},
		{"give a host", chartkit.Files{"templates/a.yaml": `{{ required "give a host" .Values.host }}`}},
		{"Invalid:*<1.20", chartkit.Files{"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: <1.20}"}},
		{
			"Invalid:*--dependency-update",
			chartkit.Files{"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{name: db, version: 1.0.0}]}"},
		},
		{"library", chartkit.Files{"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, type: library}"}},
	} {
		if _, err := render(t.Context(), c.files, values.Tree{}); err == nil || !testkit.HasNames(fmt.Sprint(errs.From(err).Reason, ": ", err), c.want) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}
}
