package standalone_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/localapi"
)

func TestOneMalformedObjectStopsNoOther(t *testing.T) {
	testkit.Slow(t)
	m := newMachine(t)
	m.StartBelay("serve").AwaitServing()
	odd := &unstructured.Unstructured{}
	testkit.Must(t, yaml.Unmarshal([]byte(`{apiVersion: belay.dev/v1alpha1, kind: ActionSet, metadata: {name: odd, namespace: default},
  spec: {actions: [{name: a, blueprint: b}], history: {operator: c, state: complete, startTime: '2026-01-01t00:00:00z'}}}`), odd))
	api := localapi.Of(m.Machine)
	testkit.Contains(t, fmt.Sprint(api.Create(t.Context(), odd)), "spec.history.startTime")
	unstructured.RemoveNestedField(odd.Object, "spec", "history", "startTime")
	testkit.Must(t, api.Create(t.Context(), odd))
	m.Belay("wait", "actionset/odd").OK()
	testkit.Must(t, api.Status().Patch(t.Context(), odd, client.RawPatch(types.MergePatchType, []byte(`{"status": {"startTime": "2026-01-01t00:00:00z"}}`))))

	m.blueprint("run", phases(task("a", "true")))
	m.Belay("run", "run", "-b", "bp.yaml").OK()
	testkit.Eventually(t, "an Event names it", func() bool {
		return strings.Contains(m.Belay("get", "events", "-o", "yaml").OK().Out, "reason: Malformed")
	})
	m.KillDaemon()
	m.Belay("run", "run", "-b", "bp.yaml").OK()
	equal(t, problems(m.JSON("status", "--check").Exits(1)), []string{"actionset/odd Malformed"})
	m.Belay("delete", "actionset/odd").OK()
	m.Belay("status", "--check").OK()
}
