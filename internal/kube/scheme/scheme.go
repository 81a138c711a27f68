// Package scheme lists the kinds that Belay reads and writes.
package scheme

import (
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

// Kind is one kind, with the names that a command line may use for it.
type Kind struct {
	schema.GroupVersionKind
	Plural, Short string
}

// Kinds are in the order in which to create them.
var Kinds = []Kind{
	{corev1.SchemeGroupVersion.WithKind("Secret"), "secrets", ""},
	{corev1.SchemeGroupVersion.WithKind("ConfigMap"), "configmaps", "cm"},
	{v1alpha1.GroupVersion.WithKind("Blueprint"), "blueprints", "bp"},
	{v1alpha1.GroupVersion.WithKind("Profile"), "profiles", ""},
	{v1alpha1.GroupVersion.WithKind("Repository"), "repositories", "repo"},
	{v1alpha1.GroupVersion.WithKind("ActionSet"), "actionsets", "as"},
	{v1alpha1.GroupVersion.WithKind("Restore"), "restores", ""},
	{v1alpha1.GroupVersion.WithKind("Schedule"), "schedules", "sched"},
	{v1alpha1.GroupVersion.WithKind(v1alpha1.KindBackupPolicy), "backuppolicies", ""},
	{v1alpha1.GroupVersion.WithKind("Server"), "servers", "srv"},
	{v1alpha1.GroupVersion.WithKind("Module"), "modules", "mod"},
	{v1alpha1.GroupVersion.WithKind("ModuleTemplate"), "moduletemplates", "mt"},
	{v1alpha1.GroupVersion.WithKind("Stack"), "stacks", ""},
	{v1alpha1.GroupVersion.WithKind("Digest"), "digests", ""},
	{corev1.SchemeGroupVersion.WithKind("Event"), "events", "ev"},
	{coordinationv1.SchemeGroupVersion.WithKind("Lease"), "leases", ""},
}

// ClusterScoped reports whether the kind has no namespace. Standalone mode has no such kind.
func (k Kind) ClusterScoped() bool { return k.Kind == v1alpha1.KindBackupPolicy }

// Singular is the kind's name in lower case.
func (k Kind) Singular() string { return strings.ToLower(k.Kind) }

// Resource is where the API serves the kind.
func (k Kind) Resource() schema.GroupVersionResource { return k.GroupVersion().WithResource(k.Plural) }

// New returns an empty object of the kind.
func (k Kind) New() client.Object {
	made, _ := Scheme().New(k.GroupVersionKind) // it knows each of Kinds
	object, _ := made.(client.Object)
	return object
}

// Lookup finds a kind by any of its names, in any letter case, with or without its group.
func Lookup(name string) (Kind, bool) {
	for _, kind := range Kinds {
		bare := strings.TrimSuffix(strings.ToLower(name), "."+kind.Group)
		if bare != "" && (bare == kind.Singular() || bare == kind.Plural || bare == kind.Short) {
			return kind, true
		}
	}
	return Kind{}, false
}

// Scheme knows the Go types of the kinds.
var Scheme = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(
		corev1.AddToScheme, appsv1.AddToScheme, rbacv1.AddToScheme, coordinationv1.AddToScheme, apiextensionsv1.AddToScheme,
		authorizationv1.AddToScheme, networkingv1.AddToScheme, v1alpha1.AddToScheme,
	)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme
})

// Mapper maps the kinds without asking the server, which saves every command a round of discovery.
func Mapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for _, kind := range Kinds {
		if kind.ClusterScoped() {
			continue
		}
		mapper.AddSpecific(kind.GroupVersionKind, kind.Resource(), kind.GroupVersion().WithResource(kind.Singular()), meta.RESTScopeNamespace)
	}
	mapper.Add(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), meta.RESTScopeRoot)
	return mapper
}
