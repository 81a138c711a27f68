package workload

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// KindOf finds the kind that a reference names.
func KindOf(mapper meta.RESTMapper, ref *v1alpha1.ObjectReference) (schema.GroupVersionKind, error) {
	switch kind := ref.KnownKind(); kind {
	case v1alpha1.KindStatefulSet, v1alpha1.KindDeployment, v1alpha1.KindDaemonSet:
		return schema.GroupVersionKind{Group: "apps", Version: "v1", Kind: kind}, nil
	case v1alpha1.KindPod, v1alpha1.KindPVC, v1alpha1.KindNamespace:
		return schema.GroupVersionKind{Version: "v1", Kind: kind}, nil
	}
	group, version := ref.GroupAndVersion()
	resource := ref.Resource
	if resource == "" {
		resource = ref.Kind // a mapper takes the singular too
	}
	if ref.KnownKind() == v1alpha1.KindDeploymentConfig {
		group, version, resource = deploymentConfigKind.Group, deploymentConfigKind.Version, deploymentConfigKind.Kind
	}
	kind, err := mapper.KindFor(schema.GroupVersionResource{Group: group, Version: version, Resource: strings.ToLower(resource)})
	if resource == "" || meta.IsNoMatchError(err) || meta.IsAmbiguousError(err) {
		return kind, errs.New(errs.NotFound, "the cluster has no kind for %s; give its kind with its group, as `kubectl api-resources` lists them", ref)
	}
	return kind, err
}

// Addressable reports whether a key fits into a request's path. A client's refusal of any other key would look like a temporary error.
func Addressable(key client.ObjectKey) bool {
	return !strings.ContainsAny(key.Name+key.Namespace, "/%") && strings.Trim(key.Name, ".") != ""
}

// Fetch reads any object. One that does not exist is NotFound.
func Fetch(ctx context.Context, c client.Client, ref *v1alpha1.ObjectReference, namespace string) (*unstructured.Unstructured, error) {
	kind, err := KindOf(c.RESTMapper(), ref)
	if err != nil {
		return nil, err
	}
	key := client.ObjectKey{Namespace: ref.NamespaceOr(namespace), Name: ref.Name}
	if !Addressable(key) {
		return nil, errs.New(errs.Invalid, "%q cannot name an object; check the reference", key)
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err = c.Get(ctx, key, object); apierrors.IsNotFound(err) {
		err = errs.New(errs.NotFound, "there is no %s in the namespace %s; check the name and -n", ref, key.Namespace)
	}
	return object, err
}
