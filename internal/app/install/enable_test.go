package install

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/testkit"
)

func TestAGuestGetsBindingsOfItsOwn(t *testing.T) {
	c, guest := fake.NewClientBuilder().Build(), account.Account{Namespace: "kanister", Name: "belay"}
	testkit.Must(t, Enable(t.Context(), c, account.Account{Namespace: "shop", Name: "belay"}, "", "belay-system"))
	for range 2 {
		testkit.Must(t, Admit(t.Context(), c, guest, "shop", ""))
	}
	var bindings rbacv1.RoleBindingList
	testkit.Must(t, c.List(t.Context(), &bindings, client.InNamespace("shop")))
	granted := map[string][]string{}
	for _, binding := range bindings.Items {
		testkit.Equal(t, len(binding.Subjects), 1)
		granted[binding.Subjects[0].Namespace] = append(granted[binding.Subjects[0].Namespace], binding.RoleRef.Name)
	}
	roles := []string{"edit", "belay-runner", "belay-reader", "view"}
	testkit.Equal(t, granted, map[string][]string{"shop": roles, "kanister": roles})

	refusal := apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New(`User "x" cannot list resource "pods" in API group "" in the namespace "blog"`))
	testkit.Contains(t, guest.Explain(refusal).Error(), "`belay enable blog --for kanister`")
}
