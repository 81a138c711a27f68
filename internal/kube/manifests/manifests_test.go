package manifests

import (
	"strings"
	"testing"

	"belay.dev/belay/internal/kube/safeyaml"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/testkit"
)

const one = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"

func TestParse(t *testing.T) {
	const json = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}`
	for text, want := range map[string]string{
		"# nothing\n---\n" + one + "---\n---\n" + one:                "a a",
		"\ufeff" + strings.ReplaceAll(one+"---\n"+one, "\n", "\r\n"): "a a",
		json + "\n" + json: "a a",
		"{apiVersion: v1, kind: A, metadata: {name: a}}\n---\n" + one:   "a a",
		`{"apiVersion": "v1", "kind": "List", "items": [` + json + `]}`: "a",
		one + "---\nkind: Secret":                                       "document 2:*apiVersion",
		"<html>":                                                        "apiVersion*kind",
		one + "  labels: {tier: 1}":                                     "tier*labels*ConfigMap/a",
		one + "  annotations: {belay.dev/policy: kep}":                  `"kep"*keep`,
	} {
		objects, err := Parse("f", []byte(text))
		var got []string
		for _, object := range objects {
			got = append(got, object.GetName())
		}
		if err != nil && !testkit.HasNames(err.Error(), want) || err == nil && strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, %v; want %s", text, got, err, want)
		}
	}
}

func TestFill(t *testing.T) {
	objects, err := Parse("f",
		[]byte(one+"spec: {count: '${values.n}', url: 'http://${values.db.host}:${values.n}/${HOME}', kept: '$${values.n}', big: 9007199254740993}"))
	testkit.Must(t, err)
	filled, err := Fill(new(safeyaml.Budget), objects[0], values.Tree{"n": 2e6, "db": values.Tree{"host": `a": "b`}})
	testkit.Must(t, err)
	testkit.Equal[any](t, filled.Object["spec"],
		values.Tree{"count": int64(2e6), "url": `http://a": "b:2000000/${HOME}`, "kept": "${values.n}", "big": int64(9007199254740993)})
	_, err = Fill(new(safeyaml.Budget), objects[0], values.Tree{"n": 1})
	testkit.Contains(t, err.Error(), "ConfigMap/a", "${values.db.host}")
}
