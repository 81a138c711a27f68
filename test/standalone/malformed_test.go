package standalone_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/localapi"
)

func TestOneMalformedObjectStopsNoOther(t *testing.T) {
	m := newMachine(t)
	m.StartBelay("serve").AwaitError("Serving")
	odd := &unstructured.Unstructured{}
	testkit.Must(t, yaml.Unmarshal([]byte(`{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: odd, namespace: default},
  spec: {actions: [{name: a, blueprint: b}], history: {operator: c, state: complete, startTime: '2026-01-01t00:00:00z'}}}`), odd))
	testkit.Must(t, localapi.Of(m.Machine).Create(t.Context(), odd))

	m.blueprint("run", phases(task("a", "true")))
	m.Belay("run", "run", "-b", "bp.yaml").OK()
	testkit.Eventually(t, "an Event names it", func() bool {
		return strings.Contains(m.Belay("get", "events", "-o", "yaml").OK().Out, "reason: Malformed")
	})
	m.KillDaemon()
	m.Belay("run", "run", "-b", "bp.yaml").OK()
	m.Belay("status", "--check").Exits(1, "actionset/odd: Belay cannot read it")
	m.Belay("delete", "actionset/odd").OK()
	m.Belay("status", "--check").OK()
}
