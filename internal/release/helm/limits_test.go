package helm

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/chartkit"
)

func TestYAMLThatExpandsIsRefused(t *testing.T) {
	bomb := testkit.AliasBomb()
	sub := func(values string) string {
		return string(chartkit.Pack("db", "1.0.0", chartkit.Files{"values.yaml": values}))
	}
	for why, files := range map[string]chartkit.Files{
		"Chart.yaml":            {"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, annotations: " + bomb + "}"},
		"Chart.lock":            {"Chart.lock": bomb},
		"requirements":          {"requirements.yaml": bomb},
		"values":                {"values.yaml": bomb},
		"many values documents": {"values.yaml": strings.Repeat("a: b\n---\n", 200)},
		"a subchart's folder":   {"charts/db/values.yaml": bomb},
		"a subchart's archive":  {"charts/db.tgz": sub(bomb)},
		"output":                {"templates/a.yaml": "a: b\n---" + bomb},
		"fromYaml":              {"data": bomb, "templates/a.yaml": `{{ $_ := .Files.Get "data" | fromYaml }}`},
		"fromYamlArray":         {"data": "[" + bomb + "]", "templates/a.yaml": `{{ $_ := .Files.Get "data" | fromYamlArray }}`},
		"one subchart, repeated": {
			"charts/db.tgz": sub("a: " + strings.Repeat("x", 100_000)),
			"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [" +
				strings.NewReplacer(": {", ", version: 1.0.0, name: db}", "k", "{alias: k").Replace(testkit.Keys(500, "{")) + "]}",
		},
	} {
		if _, err := render(t.Context(), files, nil); !errs.IsPermanent(err) || !strings.Contains(err.Error(), safeyaml.ErrLimit.Error()) {
			t.Errorf("%s: %.300v", why, err)
		}
	}
}

func TestOrdinaryAnchorsRender(t *testing.T) {
	revision, err := render(t.Context(), chartkit.Files{
		"values.yaml":       "{base: &base {size: 3}, db: {<<: *base}}",
		"files/values.yaml": "{{ not YAML & * ",
		"templates/a.yaml": `{apiVersion: v1, kind: ConfigMap, metadata: {name: &n n{{ .Values.db.size }}}, data: {a: *n, ` +
			`b: {{ (fromYaml "{a: &a text, b: *a}").b }}, c: failed-{{ hasKey (fromYaml "[") "Error" }}}}`,
	}, nil)
	testkit.Must(t, err)
	testkit.Contains(t, revision.Manifest, "n3", "b: text", "failed-true")
}
