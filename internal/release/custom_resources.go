package release

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
)

// instance is a custom resource of a kind that the Module defines.
type instance struct {
	resources.Ref
	meta *metav1.PartialObjectMetadata
}

func definedKind(definition manifests.Object) (kind schema.GroupKind) {
	kind.Group, _, _ = unstructured.NestedString(definition.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(definition.Object, "spec", "names", "kind")
	return kind
}

func keyOfOwner(owner metav1.OwnerReference) v1alpha1.ObjectKey {
	return v1alpha1.ObjectKey{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}
}

// instancesOf lists the objects of a CRD. partial means that the ServiceAccount sees only those of its own namespace.
func (d *deleter) instancesOf(ctx context.Context, definition manifests.Object) (instances []instance, partial bool, err error) {
	kind := definedKind(definition)
	ref, err := d.api.Resolve(ctx, v1alpha1.ObjectKey{APIVersion: kind.Group + "/any", Kind: kind.Kind}, false)
	if resources.IsUnknownKind(err) {
		return nil, true, nil
	} else if err != nil {
		return nil, false, err
	}
	listed, err := d.api.ListMetadata(ctx, ref.Named("", ""))
	partial = apierrors.IsForbidden(err)
	if partial {
		listed, err = d.api.ListMetadata(ctx, ref)
	}
	for i, each := range listed {
		instances = append(instances, instance{ref.Named(each.Namespace, each.Name), &listed[i]})
	}
	return instances, partial, err
}

// customResources sorts the objects of the Module's own CRDs by who made them.
type customResources struct {
	// own were made by the Module. users were made by anyone but the Module and its operator.
	own, users []instance
	// leaving were made by the Module's operator, and are being deleted.
	leaving []instance
}

func (d *deleter) listCustomResources(ctx context.Context, items []v1alpha1.InventoryItem) (c customResources, err error) {
	defined := map[schema.GroupKind]bool{}
	for _, item := range items {
		if item.BuiltinKind() != manifests.Definition || item.Policy == v1alpha1.PolicyIgnore {
			continue
		}
		found, err := d.get(ctx, item.ObjectKey)
		if err == nil && found.object != nil {
			var more []instance
			more, _, err = d.instancesOf(ctx, found.object)
			c.users = append(c.users, more...)
			defined[definedKind(found.object)] = true
		}
		if err != nil {
			return c, err
		}
	}
	ours, live := map[types.UID]bool{}, map[types.UID]bool{}
	for _, each := range c.users {
		live[each.meta.UID] = true
	}
	// The garbage collector is about to delete an object whose owners have all gone.
	ownersGone := func(owners []metav1.OwnerReference) bool {
		return len(owners) > 0 && !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool {
			return !defined[keyOfOwner(owner).GroupKind()] || live[owner.UID]
		})
	}
	isOurs := func(owner metav1.OwnerReference) bool {
		return ours[owner.UID] || d.isResource(keyOfOwner(owner)) ||
			slices.ContainsFunc(items, func(item v1alpha1.InventoryItem) bool { return item.SameKindAndName(keyOfOwner(owner)) })
	}
	for before := -1; before != len(c.users); {
		before = len(c.users)
		c.users = slices.DeleteFunc(c.users, func(each instance) bool {
			switch {
			case d.owns(each.meta):
				c.own = append(c.own, each)
			case ownersGone(each.meta.OwnerReferences):
				c.leaving = append(c.leaving, each)
			case slices.ContainsFunc(each.meta.OwnerReferences, isOurs):
				if each.meta.DeletionTimestamp != nil {
					c.leaving = append(c.leaving, each)
				}
			default:
				return false
			}
			ours[each.meta.UID] = true
			return true
		})
	}
	return c, nil
}

// describeUserObjects names the first few objects, and watches those.
func (d *deleter) describeUserObjects(users []instance) string {
	const named = 5
	var names []string
	for _, each := range users[:min(len(users), named)] {
		d.watch(each.Ref)
		names = append(names, d.api.Describe(each.ObjectKey))
	}
	if len(users) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(users)-named)
	}
	return strings.Join(names, ", ")
}
