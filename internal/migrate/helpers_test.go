package migrate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate/conversion"
	"belay.dev/belay/internal/testkit"
)

const (
	password = "repoPasswordSecretRef: {name: vault, key: phrase}"
	s3Keys   = "accessKeyIDSecretRef: {name: store, key: id}, secretAccessKeySecretRef: {name: store, key: secret}"
	backend  = "backend: {" + password + ", s3: {endpoint: 'https://s3.example.com', bucket: b, " + s3Keys + "}}"
)

// object is one of K8up's in the namespace shop.
func object(kind, name string, spec ...string) string {
	return fmt.Sprintf("---\napiVersion: k8up.io/v1\nkind: %s\nmetadata: {name: %s, namespace: shop}\nspec: {%s}\n", kind, name, strings.Join(spec, ", "))
}

func try(text string, options Options) (Result, error) {
	nodes, err := yamlfile.ParseNodes("in.yaml", strings.NewReader(text))
	if err != nil {
		return Result{}, err
	}
	return Import(nodes, options)
}

// convert also requires that the result, read back from text, passes all that `belay apply` checks.
func convert(t *testing.T, text string, options Options) Result {
	t.Helper()
	result, err := try(text, options)
	testkit.Must(t, err)
	documents, err := Decode(yamlfile.ParseNodes("out.yaml", strings.NewReader(printed(t, result))))
	testkit.Must(t, err)
	for _, document := range documents {
		testkit.Must(t, document.Explain(yamlfile.CheckSchema(document)))
		var actions []v1alpha1.Action
		switch made := document.Object.(type) {
		case *v1alpha1.ActionSet:
			actions = made.Spec.Actions
		case *v1alpha1.Schedule:
			_, err := cron.Parse(cron.Spec{Schedule: made.Spec.Schedule, TimeZone: made.Spec.TimeZone})
			testkit.Must(t, err)
			actions = append(actions, made.Spec.Action)
		}
		for _, action := range actions {
			checkAction(t, result, document, action)
		}
	}
	return result
}

func checkAction(t *testing.T, result Result, document yamlfile.Document, action v1alpha1.Action) {
	t.Helper()
	defined := blueprint.Builtin(action.Blueprint)
	for _, own := range all[*v1alpha1.Blueprint](result) {
		if own.Name == action.Blueprint {
			defined = own.Actions
		}
	}
	if defined != nil || action.Blueprint != "belay-maintenance" {
		testkit.Must(t, document.Explain(blueprint.ValidateCall(defined, &action, blueprint.Setting{Cluster: true})))
	}
	if action.PodOverride != nil {
		patched, err := strategicpatch.StrategicMergePatch([]byte(`{"containers": [{"name": "container", "image": "belay"}]}`), action.PodOverride.Raw, corev1.PodSpec{})
		testkit.Must(t, err)
		var pod corev1.PodSpec
		testkit.Must(t, yaml.UnmarshalStrict(patched, &pod))
		testkit.Equal(t, pod.Containers[0].Image, "belay")
	}
}

func printed(t *testing.T, result Result) string {
	t.Helper()
	var out strings.Builder
	for _, made := range result.Objects {
		data, err := yaml.Marshal(made)
		testkit.Must(t, err)
		out.WriteString("---\n" + string(data))
	}
	return out.String()
}

func all[T client.Object](result Result) []T {
	var found []T
	for _, made := range result.Objects {
		if typed, ok := made.(T); ok {
			found = append(found, typed)
		}
	}
	return found
}

func names(result Result) []string {
	var found []string
	for _, made := range result.Objects {
		found = append(found, made.GetObjectKind().GroupVersionKind().Kind+"/"+made.GetName())
	}
	return found
}

// wantYAML compares a value with what it should look like.
func wantYAML[T any](t *testing.T, got T, want string) {
	t.Helper()
	data, err := json.Marshal(got)
	testkit.Must(t, err)
	canonical := func(data []byte) string {
		data, err := yaml.YAMLToJSONStrict(data)
		testkit.Must(t, err)
		return string(data)
	}
	testkit.Equal(t, canonical(data), canonical([]byte(want)))
}

const notCarried, passedOver = conversion.NotCarried, conversion.PassedOver

// wantNotes requires just these notes, each given by what it names.
func wantNotes(t *testing.T, result Result, parts ...string) {
	t.Helper()
	notes := slices.Clone(result.Notes)
	for _, part := range parts {
		i := slices.IndexFunc(notes, func(note yamlfile.Remark) bool { return testkit.HasNames(note.Error(), part) })
		if i < 0 {
			t.Errorf("no note has %q", part)
			continue
		}
		notes = slices.Delete(notes, i, i+1)
	}
	for _, note := range notes {
		t.Errorf("a note too many: %v", note)
	}
}
