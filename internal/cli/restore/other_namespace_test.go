package restore

import (
	"errors"
	"io"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/repo"
	"belay.dev/belay/internal/cli/submit"
	"belay.dev/belay/internal/testkit"
)

func TestKeysEnterAnotherNamespaceOnlyWithConsent(t *testing.T) {
	scheme := runtime.NewScheme()
	testkit.Must(t, errors.Join(corev1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)))
	repositoryIn := func(namespace string) *v1alpha1.Repository {
		return &v1alpha1.Repository{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "main"},
			Spec:       v1alpha1.RepositorySpec{URL: "s3:https://s3.example.com/backups", SecretRef: v1alpha1.LocalReference{Name: "keys"}},
		}
	}
	keys := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "keys"}, Data: map[string][]byte{"password": []byte("secret")}}
	bound := func(namespace, group string) *rbacv1.RoleBinding {
		return &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "team"}, Subjects: []rbacv1.Subject{{Kind: "Group", Name: group}}}
	}
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(keys, repositoryIn("shop"), repositoryIn("equipped"),
		bound("shop", "owners"), bound("twin", "owners"), bound("staging", "testers"), bound("equipped", "testers")).Build()
	shop := &env.Env{Namespace: "shop", ErrOut: io.Discard, API: &env.Connection{WithWatch: api}}
	into := func(namespace string) *plannedRestore {
		return &plannedRestore{
			e: shop.InNamespace(namespace), origin: shop, object: &v1alpha1.Restore{}, found: selection{repository: &repo.Repository{Name: "main"}},
		}
	}

	testkit.Because(t, into("staging").start(t.Context(), &submit.StartFlags{}, nil), errs.Forbidden, "the group testers", "--copy-keys")
	var secrets corev1.SecretList
	testkit.Must(t, api.List(t.Context(), &secrets))
	testkit.Equal(t, len(secrets.Items), 1)

	allowed, drill := into("staging"), into("scratch")
	allowed.copyKeys, drill.scratch = true, true
	for r, copied := range map[*plannedRestore]bool{
		allowed: true, drill: true, into("twin"): true, into("new"): true, into("equipped"): false, into("shop"): false,
	} {
		chosen, err := r.chooseRepository(t.Context())
		testkit.Must(t, err)
		testkit.Equal(t, chosen.Copied, copied)
	}
}
