package blueprint

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

// shop has the StatefulSet db, the Secret vault, the ConfigMap db-settings and the Profiles s3 and typed.
type shop struct{}

func (shop) Target(_ context.Context, ref *v1alpha1.ObjectReference, namespace string) Target {
	return map[string]Target{
		"db": {
			Object:      map[string]any{"metadata": map[string]any{"labels": map[string]any{"app": "pg"}}},
			StatefulSet: &Workload{Name: "db", Namespace: namespace, Pods: []string{"db-0", "db-1"}},
		},
		"vault": {Object: map[string]any{"kind": "Secret", "data": map[string]any{"key": "canary"}, "metadata": map[string]any{"annotations": "canary"}}},
	}[ref.Name]
}

func (shop) Find(_ context.Context, key client.ObjectKey, into client.Object) bool {
	switch into := into.(type) {
	case *corev1.ConfigMap:
		into.Data = map[string]string{"port": "5432"}
		return key.Name == "db-settings"
	case *v1alpha1.Profile:
		into.Location = v1alpha1.Location{Type: v1alpha1.LocationS3, Bucket: "backups"}
		if key.Name == "typed" {
			into.Credential.Secret = &v1alpha1.ObjectReference{Name: "aws"}
			return true
		}
		into.Credential.KeyPair = &v1alpha1.KeyPair{IDField: "id", SecretField: "key"}
	}
	return key.Name == "s3"
}

func previewed(t *testing.T, call v1alpha1.Action, template string) string {
	t.Helper()
	var action v1alpha1.BlueprintAction
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, `phases:
- {name: first, func: Task, if: "{{ eq 1 2 }}", args: {command: ['{{ fail "skipped" }}']}}
- name: dump
  func: Task
  objects: {login: {kind: Secret, name: login}, settings: {kind: configmap, name: '{{ .StatefulSet.Name }}-settings'}}
  args: {command: %q}`, template), &action); err != nil {
		t.Fatal(err)
	}
	if call.Object != nil && call.Object.Kind != "statefulset" {
		action.Phases[1].Objects = nil
	}
	preview, flaws := PreviewOf(t.Context(), &action, &call, "shop", shop{})
	if len(flaws) > 0 {
		return "flaw: " + flaws[0].Message
	}
	return fmt.Sprint(preview.Phases[1].Args["command"])
}

func TestPreview(t *testing.T) {
	target := func(kind, name string) v1alpha1.Action {
		return v1alpha1.Action{Object: &v1alpha1.ObjectReference{Kind: kind, Name: name}, Options: map[string]string{"mode": "full"}}
	}
	bare, whole, unread, vault := v1alpha1.Action{}, target("statefulset", "db"), target("statefulset", "gone"), target("secret", "vault")
	whole.Profile = &v1alpha1.ObjectReference{Name: "s3"}
	typed := whole
	typed.Profile = &v1alpha1.ObjectReference{Name: "typed"}
	const pods = `{{ range .StatefulSet.Pods }}{{ . }}/{{ $.Options.mode }} {{ break }}{{ end }}`
	const keys = `{{ if .Profile.Credential.KeyPair }}{{ .Profile.Credential.KeyPair.ID }}{{ else }}{{ .Options.mode | upper }}{{ end }}`
	for _, c := range []struct {
		call           v1alpha1.Action
		template, want string
	}{
		{bare, `{{ toJson .Profile }} {{ .Options.mode }} {{ add 1 2 }}`, `<toJson .Profile> <.Options.mode> 3`},
		{bare, `{{ $pod := index .StatefulSet.Pods 0 }}{{ $n := 2 }}{{ $pod | upper }} {{ $n }}`, `<$pod | upper> 2`},
		{bare, `{{ $n := 1 }}{{ if .Object.spec }}{{ $n = 2 }}{{ end }}{{ $n }}`, `<if .Object.spec><$n = 2><end><$n>`},
		{bare, `{{ (index .Phases "first").Output.id }}`, `<(index .Phases "first").Output.id>`},
		{whole, pods, `db-0/full `},
		{unread, pods, `<range .StatefulSet.Pods><.>/<$.Options.mode> <break><end>`},
		{whole, keys, `***`},
		{typed, `{{ with .Profile.Credential.Secret }}{{ .Data.role }}{{ end }}`, `<with .Profile.Credential.Secret><.Data.role><end>`},
		{unread, keys, `<if .Profile.Credential.KeyPair>***<else>FULL<end>`},
		{unread, `{{ .StatefulSet.Namespace }}/{{ .Object.metadata.name }} {{ .Object.spec.replicas }}`, `shop/gone <.Object.spec.replicas>`},
		{whole, `{{ .Object.metadata.labels.app }}:{{ .Phases.dump.ConfigMaps.settings.Data.port }}`, `pg:5432`},
		{whole, `{{ .CurrentPhase.Secrets.login.Name }} {{ index .Phases.dump.Secrets.login.Data "a" | toString | b64enc }}`, `login ***`},
		{whole, `{{ toJson .Profile }}`, `{"Location":{"type":"s3Compliant","bucket":"backups","endpoint":"","prefix":"","region":""},` +
			`"Credential":{"Type":"keyPair","KeyPair":{"ID":"***","Secret":"***"},"Secret":null,"KopiaServerSecret":null},"SkipSSLVerify":false}`},
		{vault, `{{ .Object.data.key | b64dec }} {{ toJson .Object }} {{ .Object.metadata.annotations }}`, `*** *** <.Object.metadata.annotations>`},

		// What would fail in a run fails here.
		{whole, `{{ .Object.metadata.labels.ap }}`, `flaw: `},
		{typed, `{{ .Object.metadata.labels.ap }}`, `flaw: `},
		{whole, `{{ .Deployment.Name }}`, `flaw: *.Deployment*--target KIND/NAME`},
		{whole, `{{ .Profile.Credential.Secret.Data.role }}`, `flaw: `},
	} {
		if got := previewed(t, c.call, c.template); got != c.want && (!strings.HasPrefix(c.want, "flaw: ") || !strings.HasPrefix(got, "flaw: ") || !testkit.HasNames(got, c.want)) {
			t.Errorf("%s\n got %s\nwant %s", c.template, got, c.want)
		}
	}
}
