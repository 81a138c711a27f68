package localapi

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/testkit"
)

// InstallModule installs one with a resource, and reports a state there as its operator would.
func InstallModule(m *testkit.Machine, name, state, message string) {
	m.T.Helper()
	m.Write(name+".yaml", fmt.Sprintf(`{apiVersion: belay.dev/v1alpha1, kind: Module, metadata: {name: %s}, spec: {resource: {apiVersion: %[1]s.test/v1, kind: App, metadata: {name: main}}, manifests: {inline: [
  {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: apps.%[1]s.test}, spec: {group: %[1]s.test, scope: Namespaced, names: {kind: App, plural: apps},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}]}}}`, name))
	m.Belay("apply", "-f", name+".yaml").OK()
	m.Belay("wait", "module/"+name).OK()

	resource := &unstructured.Unstructured{}
	resource.SetAPIVersion(name + ".test/v1")
	resource.SetKind("App")
	resource.SetNamespace("default")
	resource.SetName("main")
	patch, _ := json.Marshal(map[string]map[string]string{"status": {"state": state, "message": message}})
	testkit.Must(m.T, Of(m).Patch(m.T.Context(), resource, client.RawPatch(types.MergePatchType, patch)))
}
