package release

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
)

// defaultResource parses spec.resource, and returns nil if there is none.
func defaultResource(spec *v1alpha1.ModuleSpec) (manifests.Object, error) {
	if spec.Resource == nil {
		return nil, nil
	}
	objects, err := manifests.Parse("it", spec.Resource.Raw)
	if err == nil && (len(objects) != 1 || objects[0].GetName() == "") {
		err = errors.New("it has to be one object, with apiVersion, kind and metadata.name")
	}
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

// ResourceKey names the default resource as the spec does, or is nil.
func ResourceKey(spec *v1alpha1.ModuleSpec) *v1alpha1.ObjectKey {
	if resource, _ := defaultResource(spec); resource != nil {
		return new(resources.KeyOf(resource))
	}
	return nil
}

// createResource creates the default resource once. After that it is the user's to change or delete.
func (t *task) createResource(ctx context.Context) error {
	resource, _ := defaultResource(t.spec) // it has been validated
	ref, err := t.resolve(ctx, resources.KeyOf(resource), true)
	if err != nil {
		return err
	}
	if known := t.Module.Status.Resource; known == nil || !known.SameKindAndName(ref.ObjectKey) || known.Namespace != ref.Namespace {
		resource.SetNamespace(ref.Namespace)
		manifests.Mark(resource, "annotations", v1alpha1.AnnotationModule, t.moduleKey())
		_, err := t.api.At(ref).Create(ctx, resource,
			metav1.CreateOptions{FieldManager: moduleManager, FieldValidation: metav1.FieldValidationStrict})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	t.updateReport(func(r *Report) { r.Resource = &ref.ObjectKey })
	return nil
}

// ModuleState is what a module's operator reports.
type ModuleState struct{ State, Message string }

func (t *task) readModuleState(ctx context.Context) (seen ModuleState, err error) {
	key := t.Module.Status.Resource
	if key == nil {
		return seen, nil
	}
	found, err := t.getAndWatch(ctx, *key)
	if err != nil || found.object == nil {
		return ModuleState{Message: t.api.Describe(*key) + " does not exist"}, err
	}
	seen.State, seen.Message = health.ModuleState(found.object)
	seen.Message = t.Mask(seen.Message)
	return seen, nil
}
