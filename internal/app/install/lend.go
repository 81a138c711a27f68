package install

import (
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/kube/account"
)

// Lend lets a ServiceAccount write those of the kinds that the caller may create and the account may not, for one Restore.
// It returns the resources that it has lent. A caller who may not manage Roles lends nothing.
func Lend(ctx context.Context, c client.Client, who account.Account, restore string, kinds []schema.GroupVersionKind) (lent []string, _ error) {
	role := &rbacv1.Role{ObjectMeta: lentMeta(who, restore)}
	for _, kind := range kinds {
		mapping, err := c.RESTMapper().RESTMapping(kind.GroupKind(), kind.Version)
		if meta.IsNoMatchError(err) {
			continue // the restore names the missing CRD
		}
		if err != nil {
			return nil, err
		}
		resource := mapping.Resource.GroupResource()
		rule := rbacv1.PolicyRule{
			APIGroups: []string{resource.Group}, Resources: []string{resource.Resource}, Verbs: []string{"create", "get", "list", "update", "patch"},
		}
		rules := []rbacv1.PolicyRule{rule}
		if objects.KeepsStatus(kind) {
			rules = append(rules, rbacv1.PolicyRule{APIGroups: rule.APIGroups, Resources: []string{resource.Resource + "/status"}, Verbs: []string{"patch"}})
		}
		for _, rule := range rules {
			lacks, err := onlyCallerMay(ctx, c, who, rule)
			if apierrors.IsForbidden(err) {
				return nil, nil
			}
			if err != nil {
				return nil, err
			}
			if lacks {
				lent = append(lent, resource.String())
				role.Rules = append(role.Rules, rule)
			}
		}
	}
	lent = slices.Compact(lent)
	if len(lent) == 0 {
		return nil, nil
	}
	err := bindLent(ctx, c, who, role)
	if apierrors.IsForbidden(err) {
		return nil, TakeBack(ctx, c, who, restore)
	}
	return lent, err
}

func lentMeta(who account.Account, restore string) metav1.ObjectMeta {
	named := namespaceClient{namespace: who.Namespace}.named(account.LentRole(restore))
	named.Labels[v1alpha1.LabelRestore] = restore
	return named
}

// bindLent creates the Role, which may delete itself, and a RoleBinding that is deleted with it.
func bindLent(ctx context.Context, c client.Client, who account.Account, role *rbacv1.Role) error {
	role.Rules = append(role.Rules, rbacv1.PolicyRule{
		APIGroups: []string{rbacv1.GroupName}, Resources: []string{"roles"}, ResourceNames: []string{role.Name}, Verbs: []string{"delete"},
	})
	binding := &rbacv1.RoleBinding{
		ObjectMeta: *role.ObjectMeta.DeepCopy(), Subjects: withAccount(nil, who),
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role.Name},
	}
	if err := account.Delete(ctx, c, binding.DeepCopy(), role.DeepCopy()); err != nil {
		return err
	}
	if err := c.Create(ctx, role); err != nil {
		return err
	}
	binding.OwnerReferences = []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "Role", Name: role.Name, UID: role.UID}}
	return c.Create(ctx, binding)
}

// TakeBack ends what Lend has lent, for a Restore that did not start.
func TakeBack(ctx context.Context, c client.Client, who account.Account, restore string) error {
	err := account.Delete(ctx, c, &rbacv1.Role{ObjectMeta: lentMeta(who, restore)})
	if apierrors.IsForbidden(err) {
		return nil // such a caller has lent nothing
	}
	return err
}

// onlyCallerMay checks the first verb of a rule that has one resource.
func onlyCallerMay(ctx context.Context, c client.Client, who account.Account, rule rbacv1.PolicyRule) (bool, error) {
	attributes := &authorizationv1.ResourceAttributes{Namespace: who.Namespace, Verb: rule.Verbs[0], Group: rule.APIGroups[0]}
	attributes.Resource, attributes.Subresource, _ = strings.Cut(rule.Resources[0], "/")
	ofAccount := &authorizationv1.LocalSubjectAccessReview{
		ObjectMeta: metav1.ObjectMeta{Namespace: who.Namespace},
		Spec:       authorizationv1.SubjectAccessReviewSpec{ResourceAttributes: attributes, User: who.User()},
	}
	if err := c.Create(ctx, ofAccount); err != nil || ofAccount.Status.Allowed {
		return false, err
	}
	ofCaller := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: attributes}}
	err := c.Create(ctx, ofCaller)
	return ofCaller.Status.Allowed, err
}
