package v1alpha1

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// dottedBuiltinGroups are the API groups of Kubernetes whose names could also be those of a CRD's group, which must contain a dot.
var dottedBuiltinGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "networking.k8s.io",
	"rbac.authorization.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

// GroupKind identifies the object's kind, whatever its version.
func (k ObjectKey) GroupKind() schema.GroupKind {
	return schema.FromAPIVersionAndKind(k.APIVersion, k.Kind).GroupKind()
}

// BuiltinKind returns the kind if Kubernetes defines it.
// It returns "" for a custom resource, even one that is called Namespace or Service.
func (k ObjectKey) BuiltinKind() string {
	if group := k.GroupKind().Group; strings.Contains(group, ".") && !slices.Contains(dottedBuiltinGroups, group) {
		return ""
	}
	return k.Kind
}

// SameKindAndName compares the group, the kind and the name. It ignores the namespace, which a key may leave to its default.
func (k ObjectKey) SameKindAndName(other ObjectKey) bool {
	return k.GroupKind() == other.GroupKind() && k.Name == other.Name
}
