// Package snapshotkit gives tests on the embedded API server the real CRDs of CSI snapshots, and plays the snapshot controller.
package snapshotkit

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/internal/testkit"
)

// Nothing of the module is compiled, so it is pinned here and not in go.mod.
const (
	module   = "github.com/kubernetes-csi/external-snapshotter/client/v8@v8.4.0"
	checksum = "h1:bMqrb3UHgHbP+PW9VwiejfDJU1R0PpXVZNMdeH8WYKI="
)

// Version is that of the snapshot kinds.
var Version = schema.GroupVersion{Group: "snapshot.storage.k8s.io", Version: "v1"}

// Install creates the CRDs, from Go's module cache, along with any others.
func Install(t testing.TB, api client.Client, others ...*apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	download := exec.Command("go", "mod", "download", "-json", module)
	download.Dir = t.TempDir()
	out, err := download.Output()
	if err != nil {
		t.Fatalf("go mod download %s: %v\n%s", module, err, out)
	}
	var found struct{ Dir, Sum string }
	testkit.Must(t, json.Unmarshal(out, &found))
	testkit.Equal(t, found.Sum, checksum)
	all := others
	for _, plural := range []string{"volumesnapshots", "volumesnapshotcontents", "volumesnapshotclasses"} {
		data, err := os.ReadFile(filepath.Join(found.Dir, "config", "crd", Version.Group+"_"+plural+".yaml"))
		testkit.Must(t, err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		testkit.Must(t, yaml.Unmarshal(data, crd))
		all = append(all, crd)
	}
	for _, crd := range all {
		testkit.Must(t, client.IgnoreAlreadyExists(api.Create(t.Context(), crd)))
	}
	for _, crd := range all {
		testkit.Eventually(t, crd.Name+" is established", func() bool {
			if api.Get(t.Context(), client.ObjectKeyFromObject(crd), crd) != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				return false
			}
			// The server delays each create by 2 s while a CRD is new.
			established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established)
			established.LastTransitionTime = metav1.NewTime(established.LastTransitionTime.AddDate(0, 0, -1))
			return api.Status().Update(t.Context(), crd) == nil
		})
	}
}

// Snapshots lists those of a namespace.
func Snapshots(t testing.TB, api client.Client, namespace string) []unstructured.Unstructured {
	t.Helper()
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(Version.WithKind("VolumeSnapshotList"))
	testkit.Must(t, api.List(t.Context(), &list, client.InNamespace(namespace)))
	return list.Items
}

// Report lays a status, in YAML, over that of a snapshot.
func Report(t testing.TB, api client.Client, snapshot unstructured.Unstructured, status string) {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("status: " + status))
	testkit.Must(t, err)
	testkit.Must(t, api.Status().Patch(t.Context(), &snapshot, client.RawPatch(types.MergePatchType, patch)))
}
