package install

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/reconcile/loop"
)

// OperatorAccount is the name of the operator's ServiceAccount, and of its roles.
const OperatorAccount = "belay-operator"

// OperatorNamespace returns the namespace in which the chart was installed. It returns the default if the chart was not installed, or the
// caller may not read that.
func OperatorNamespace(ctx context.Context, c client.Reader) string {
	var binding rbacv1.ClusterRoleBinding
	if c.Get(ctx, client.ObjectKey{Name: OperatorAccount}, &binding) != nil || len(binding.Subjects) == 0 {
		return installation.Namespace
	}
	return cmp.Or(binding.Subjects[0].Namespace, installation.Namespace)
}

// Enable creates a ServiceAccount and binds it within its namespace. The API server lets
// the caller grant only what the caller may do.
func Enable(ctx context.Context, c client.Client, who account.Account, moduleRole, operatorNamespace string) error {
	in := namespaceClient{c, who.Namespace}
	if err := in.addAccount(ctx, who, operatorNamespace); err != nil {
		return err
	}
	return in.grant(ctx, who, runner, "belay-modules-"+who.Name, moduleRole)
}

// The chart's roles for a namespace's ServiceAccount.
const (
	runner        = "belay-runner"
	reader        = "belay-reader"
	clusterReader = "belay-cluster-reader"
)

// AllowClusterReads lets a ServiceAccount read the cluster-scoped objects that a backup of its namespace needs.
// It takes an administrator of the cluster. The binding is deleted with the namespace.
func AllowClusterReads(ctx context.Context, c client.Client, who account.Account) error {
	var namespace corev1.Namespace
	if err := c.Get(ctx, client.ObjectKey{Name: who.Namespace}, &namespace); err != nil {
		return err
	}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: namespaceClient{}.named(clusterReader + ":" + who.Namespace)}
	// The garbage collector may be deleting the binding of an earlier namespace of this name.
	return retry.OnError(retry.DefaultRetry, loop.IsStale, func() error {
		binding := binding.DeepCopy()
		_, err := controllerutil.CreateOrUpdate(ctx, c, binding, func() error {
			binding.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: v1alpha1.KindNamespace, Name: namespace.Name, UID: namespace.UID}}
			binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterReader}
			binding.Subjects = withAccount(binding.Subjects, who)
			return nil
		})
		return err
	})
}

func withAccount(subjects []rbacv1.Subject, who account.Account) []rbacv1.Subject {
	wanted := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: who.Namespace, Name: who.Name}
	if slices.Contains(subjects, wanted) {
		return subjects
	}
	return append(subjects, wanted)
}

func (h namespaceClient) addAccount(ctx context.Context, who account.Account, operatorNamespace string) error {
	err := client.IgnoreAlreadyExists(h.Create(ctx, &corev1.ServiceAccount{ObjectMeta: h.named(who.Name)}))
	if err != nil || who.Name == v1alpha1.DefaultAccount {
		return err
	}
	role := &rbacv1.Role{ObjectMeta: h.named("belay-act-as-" + who.Name), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, ResourceNames: []string{who.Name}, Verbs: []string{"impersonate"}},
	}}
	if err := client.IgnoreAlreadyExists(h.Create(ctx, role)); err != nil {
		return err
	}
	return h.bind(ctx, role.Name, "Role", role.Name, account.Account{Namespace: operatorNamespace, Name: OperatorAccount})
}

// Admit gives the ServiceAccount of another namespace the rights that Enable gives a namespace's own.
// It gets RoleBindings of its own, so that deleting them takes away only its rights.
func Admit(ctx context.Context, c client.Client, guest account.Account, namespace, role string) error {
	name := "belay:" + guest.Namespace + ":" + guest.Name
	return namespaceClient{c, namespace}.grant(ctx, guest, name+":runner", name+":objects", role)
}

// namespaceClient is a namespace in which rights are granted.
type namespaceClient struct {
	client.Client
	namespace string
}

func (h namespaceClient) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: h.namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "belay"}}
}

func (h namespaceClient) grant(ctx context.Context, who account.Account, runnerBinding, roleBinding, role string) error {
	if err := h.bind(ctx, runnerBinding, "ClusterRole", runner, who); err != nil {
		return err
	}
	role, err := prepareBinding(ctx, h.Client, h.named(roleBinding), role)
	if err != nil {
		return err
	}
	if err := h.bind(ctx, roleBinding, "ClusterRole", role, who); err != nil {
		return err
	}
	if err := h.bind(ctx, runnerBinding+"-reader", "ClusterRole", reader, who); err != nil {
		return err
	}
	// Templates may read a target of any kind.
	return h.bind(ctx, runnerBinding+"-view", "ClusterRole", "view", who)
}

func (h namespaceClient) bind(ctx context.Context, name, kind, role string, subject account.Account) error {
	binding := &rbacv1.RoleBinding{ObjectMeta: h.named(name)}
	_, err := controllerutil.CreateOrUpdate(ctx, h.Client, binding, func() error {
		if binding.RoleRef.Name != "" && binding.RoleRef.Name != role {
			return fmt.Errorf("the RoleBinding %s exists already, for the role %s; rename it", name, binding.RoleRef.Name)
		}
		binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: role}
		binding.Subjects = withAccount(binding.Subjects, subject)
		return nil
	})
	return err
}

// prepareBinding returns the role that a RoleBinding is to have. A binding's role cannot be changed, so for another role the binding is
// deleted, once a dry run has shown that the next one can be created.
func prepareBinding(ctx context.Context, c client.Client, name metav1.ObjectMeta, asked string) (string, error) {
	binding := &rbacv1.RoleBinding{ObjectMeta: name}
	if err := c.Get(ctx, client.ObjectKeyFromObject(binding), binding); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	was := binding.RoleRef.Name
	if asked == "" || asked == was {
		return cmp.Or(was, "edit"), nil
	}
	if err := c.Get(ctx, client.ObjectKey{Name: asked}, &rbacv1.ClusterRole{}); apierrors.IsNotFound(err) {
		return "", fmt.Errorf("there is no ClusterRole %s; choose view, edit, admin or one of your own", asked)
	}
	name.Name += "-next"
	trial := &rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: asked}}
	if err := c.Create(ctx, trial, client.DryRunAll); err != nil {
		return "", err
	}
	return asked, client.IgnoreNotFound(c.Delete(ctx, binding))
}

// protector is the chart's role that lets the operator enable namespaces.
const protector = "belay-protector"

// AllowPolicies gives the operator the rights that BackupPolicies need. It takes an administrator of the cluster.
// The binding is deleted with the role, when Belay is uninstalled.
func AllowPolicies(ctx context.Context, c client.Client, operatorNamespace string) error {
	var role rbacv1.ClusterRole
	if err := c.Get(ctx, client.ObjectKey{Name: protector}, &role); apierrors.IsNotFound(err) {
		return fmt.Errorf("%w; upgrade the operator with `belay install`", err)
	} else if err != nil {
		return err
	}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: namespaceClient{}.named(protector)}
	_, err := controllerutil.CreateOrUpdate(ctx, c, binding, func() error {
		binding.OwnerReferences = []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}}
		binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: protector}
		binding.Subjects = withAccount(nil, account.Account{Namespace: operatorNamespace, Name: OperatorAccount})
		return nil
	})
	return err
}
