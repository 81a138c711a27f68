package commands

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	testkit.Must(t, yaml.UnmarshalStrict([]byte(text), object))
	return object
}

// workerFor returns the worker of a Task whose application is one pod with the annotations.
func workerFor(t *testing.T, application map[string]any, annotations string, others ...client.Object) *worker.Spec {
	t.Helper()
	api := fake.NewClientBuilder().WithObjects(others...).WithObjects(
		parse[appsv1.StatefulSet](t, `{metadata: {namespace: shop, name: db, uid: db}, spec: {selector: {matchLabels: {app: db}}}}`),
		parse[corev1.Pod](t, `{metadata: {namespace: shop, name: db-0, labels: {app: db, team: shop}, annotations: {`+annotations+`},
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, uid: db, controller: true}]},
  spec: {nodeName: node-2, containers: [{name: db, image: 'db:1', ports: [{name: sql, containerPort: 5432}]}]}, status: {phase: Running, podIP: 192.0.2.1}}`),
	).Build()
	spec := &worker.Spec{}
	testkit.Must(t, runLikeApplication(t.Context(), function.Call{
		Args: function.Args{ApplicationArg: application}, API: api, Set: parse[v1alpha1.ActionSet](t, `metadata: {namespace: shop}`),
		Action: parse[v1alpha1.Action](t, `object: {kind: StatefulSet, namespace: shop, name: db}`),
	}, spec))
	return spec
}

func TestWorkerPrefersTheNodeThatHasItsImage(t *testing.T) {
	testkit.Equal(t, workerFor(t, map[string]any{}, "").Pod.Prefer, "node-2")
	testkit.Equal(t, workerFor(t, map[string]any{"image": "client:2"}, "").Pod.Prefer, "")
}

func TestPodInAMeshIsReachedByAServiceOfItsOwn(t *testing.T) {
	service := func(name, ip, selector, ports string) client.Object {
		return parse[corev1.Service](t, `{metadata: {namespace: shop, name: `+name+`}, spec: {clusterIP: `+ip+`, selector: {`+selector+`}, ports: [`+ports+`]}}`)
	}
	const same = "{protocol: TCP, port: 5432, targetPort: 5432}"
	others := []client.Object{
		parse[corev1.Pod](t, `metadata: {namespace: shop, name: web, labels: {app: web, team: shop}}`),
		service("a", "198.51.100.1", "app: db", same+", {protocol: TCP, port: 80, targetPort: 5432}, {protocol: UDP, port: 53, targetPort: 53}"),
		service("b", "198.51.100.2", "app: db", "{protocol: TCP, port: 5432, targetPort: sql}, {protocol: TCP, port: 81, targetPort: sql}"),
		service("headless", "None", "app: db", same),
		service("shared", "198.51.100.3", "team: shop", same),
		service("web", "198.51.100.4", "app: web", same),
		service("manual", "198.51.100.5", "", same),
	}
	for annotations, want := range map[string]string{"": "", istioSidecar + ": injected": "198.51.100.1:5432 198.51.100.2:5432"} {
		env := workerFor(t, map[string]any{}, annotations, others...).Env
		testkit.Equal(t, []string{env["BELAY_HOSTS"], env[protocol.MeshVariable]}, []string{"192.0.2.1", want})
	}
}
