package apiserver

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"
)

// strategy is the part of Kubernetes' own handling of the core kinds that Belay relies on.
type strategy struct {
	runtime.ObjectTyper
	names.NameGenerator
}

func newStrategy(types runtime.ObjectTyper) strategy {
	return strategy{types, names.SimpleNameGenerator}
}

func (strategy) NamespaceScoped() bool                         { return true }
func (strategy) AllowCreateOnUpdate(context.Context) bool      { return false }
func (strategy) AllowUnconditionalUpdate(context.Context) bool { return true }
func (strategy) Canonicalize(runtime.Object)                   {}

func (strategy) WarningsOnCreate(context.Context, runtime.Object) []string { return nil }

func (strategy) WarningsOnUpdate(context.Context, runtime.Object, runtime.Object) []string {
	return nil
}

func (strategy) PrepareForCreate(_ context.Context, object runtime.Object) {
	secret, ok := object.(*corev1.Secret)
	if !ok {
		return
	}
	if secret.Type == "" {
		secret.Type = corev1.SecretTypeOpaque
	}
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

func (s strategy) PrepareForUpdate(ctx context.Context, object, _ runtime.Object) {
	s.PrepareForCreate(ctx, object)
}

func (strategy) Validate(_ context.Context, object runtime.Object) field.ErrorList {
	var errs field.ErrorList
	if named, ok := object.(metav1.Object); ok {
		for _, message := range validation.IsDNS1123Subdomain(named.GetName()) {
			errs = append(errs, field.Invalid(field.NewPath("metadata", "name"), named.GetName(), message))
		}
	}
	var keys []string
	switch object := object.(type) {
	case *corev1.Secret:
		keys = slices.Sorted(maps.Keys(object.Data))
	case *corev1.ConfigMap:
		keys = slices.Sorted(maps.Keys(object.Data))
	}
	for _, key := range keys {
		for _, message := range validation.IsConfigMapKey(key) {
			errs = append(errs, field.Invalid(field.NewPath("data").Key(key), key, message))
		}
	}
	return errs
}

func (s strategy) ValidateUpdate(ctx context.Context, object, _ runtime.Object) field.ErrorList {
	return s.Validate(ctx, object)
}
