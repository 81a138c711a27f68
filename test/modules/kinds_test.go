package modules_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/testkit"
)

// namesake is a custom resource whose kind has the name of one of Kubernetes' own.
func (w *world) namesake(kind string) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(w.group + "/v1")
	object.SetKind(kind)
	return object, w.objects.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: strings.ToLower(kind)}, object)
}

func TestCustomKindsWithBuiltinNamesAreCustomResources(t *testing.T) {
	w := newWorld(t)
	kinds := []string{"Namespace", "PersistentVolumeClaim", "Secret", "Service"}
	objects := []string{configMap("operator", "1")}
	for _, kind := range kinds {
		w.apply(definition(kind))
		objects = append(objects, fmt.Sprintf("{apiVersion: $GROUP/v1, kind: %s, metadata: {name: %s}, stringData: {a: b}}", kind, strings.ToLower(kind)))
	}
	var mu sync.Mutex
	writes := map[string][]string{}
	w.setDisturbance(func(r *http.Request) error {
		mu.Lock()
		defer mu.Unlock()
		if isWrite(r) && (strings.Contains(r.URL.Path, w.group) || strings.HasSuffix(r.URL.Path, "/operator")) {
			writes[r.Method] = append(writes[r.Method], path.Base(r.URL.Path))
		}
		return nil
	})
	w.module("app", inline(objects...))
	w.await("app", ready)
	secret, err := w.namesake("Secret")
	testkit.Must(t, err)
	testkit.Equal[any](t, secret.Object["stringData"], map[string]any{"a": "b"})

	t.Log("they come after their operator and go before it, and none is kept for the data that its namesake would hold")
	w.delete("Module/app")
	w.awaitGone("Module/app")
	mu.Lock()
	defer mu.Unlock()
	testkit.Equal(t, writes[http.MethodPatch][0], "operator")
	testkit.Equal(t, writes[http.MethodDelete], []string{"namespace", "persistentvolumeclaim", "secret", "service", "operator"})
}
