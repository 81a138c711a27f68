package policy

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestSecretsAreKeptFromVelero(t *testing.T) {
	f := settledFacts()
	f.policy.Spec.Store.SecretRef.Name = "store"
	for _, name := range []string{"missing", "copy"} {
		f.originals = append(f.originals, &v1alpha1.Repository{Spec: v1alpha1.RepositorySpec{SecretRef: v1alpha1.LocalReference{Name: name}}})
	}
	secret := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: f.home, Name: name}}
	}
	api := fake.NewClientBuilder().WithObjects(secret("store"), secret("copy"), secret("unrelated")).Build()
	for _, want := range []string{"store", "copy"} {
		testkit.Must(t, f.findUnlabelled(t.Context(), api))
		testkit.Equal(t, f.unlabelled.Name, want)
		f.unlabelled.Labels = map[string]string{v1alpha1.LabelSkipVelero: "false"}
		testkit.Must(t, api.Update(t.Context(), f.unlabelled))
		f.unlabelled = nil
	}
	testkit.Must(t, f.findUnlabelled(t.Context(), api))
	testkit.Equal(t, f.unlabelled, nil)

	_, tenants := f.tenantAccess(settledTenant().namespace, "key", &f.secret)
	testkit.Equal(t, tenants.Labels["velero.io/exclude-from-backup"], "true")
}
