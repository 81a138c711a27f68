package conversion

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
)

// product is an object of Belay's, and the field that it was made of.
type product struct {
	yamlfile.Document
	from Field
}

// Make adds an object of a kind to the result.
func (f Field) Make(kind string, object client.Object) {
	known, _ := scheme.Lookup(kind)
	object.GetObjectKind().SetGroupVersionKind(known.GroupVersionKind)
	f.state.made = append(f.state.made, product{yamlfile.Document{Kind: known, Object: object}, f})
}

// Adopt adds an object that was read whole to the result, without what the server wrote about the old one.
func (o Object) Adopt(document yamlfile.Document) {
	meta := metav1.ObjectMeta{Name: o.Name, Labels: document.Object.GetLabels(), Annotations: document.Object.GetAnnotations()}
	if !o.WithoutNamespace {
		meta.Namespace = o.Namespace
	}
	if holder, ok := document.Object.(metav1.ObjectMetaAccessor); ok {
		own, _ := holder.GetObjectMeta().(*metav1.ObjectMeta)
		*own = meta
	}
	o.Dismiss()
	o.Make(document.Kind.Kind, document.Object)
}

// Has reports whether the result has such an object.
func (s *State) Has(kind, namespace, name string) bool {
	return slices.ContainsFunc(s.made, func(p product) bool {
		return p.Kind.Kind == kind && p.Object.GetNamespace() == namespace && p.Object.GetName() == name
	})
}

// Made returns the result, provided that the API would take all of it.
func (s *State) Made() ([]client.Object, error) {
	var objects []client.Object
	for _, made := range s.made {
		flaws := yamlfile.CheckSchema(made.Document)
		if defined, ok := made.Object.(*v1alpha1.Blueprint); ok {
			flaws = append(flaws, blueprint.Validate(defined.Actions)...)
		}
		for _, flaw := range flaws {
			made.from.Failf("the %s that this becomes is not valid (%v); correct the field that it comes from", made.Kind.Kind, flaw)
		}
		objects = append(objects, made.Object)
	}
	return objects, s.Err()
}
