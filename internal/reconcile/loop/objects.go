package loop

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/rules"
)

// Refused reports whether the API server has rejected an object, so that sending it again would not help.
func Refused(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err)
}

// CacheIsStale reports whether a cached object is older than the version of our last write.
func CacheIsStale(cached client.Object, written string) bool {
	order, err := resourceversion.CompareResourceVersion(cached.GetResourceVersion(), written)
	return err == nil && order < 0
}

// WriteStatus writes an object's status if it has changed.
func WriteStatus[S any](ctx context.Context, c client.Client, object client.Object, before, after S) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return c.Status().Update(ctx, object)
}

// HasFinalizer reports whether the object has our finalizer.
func HasFinalizer(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, v1alpha1.Finalizer)
}

// AddFinalizer adds our finalizer.
func (e Env) AddFinalizer(ctx context.Context, object client.Object) (rules.Outcome, error) {
	return rules.Outcome{Acted: true}, e.patch(ctx, object, func() { controllerutil.AddFinalizer(object, v1alpha1.Finalizer) })
}

// FinalizerRule returns the rule that adds our finalizer to an object which lacks it and is not being deleted.
func FinalizerRule[F any](env Env, objectOf func(F) client.Object) rules.Rule[F] {
	return rules.Rule[F]{
		Name: "Guard",
		When: func(facts F) bool {
			return objectOf(facts).GetDeletionTimestamp().IsZero() && !HasFinalizer(objectOf(facts))
		},
		Do: func(ctx context.Context, facts F) (rules.Outcome, error) {
			return env.AddFinalizer(ctx, objectOf(facts))
		},
	}
}

// RemoveFinalizer removes our finalizer.
func (e Env) RemoveFinalizer(ctx context.Context, object client.Object) (rules.Outcome, error) {
	return rules.Outcome{}, client.IgnoreNotFound(e.patch(ctx, object, func() { controllerutil.RemoveFinalizer(object, v1alpha1.Finalizer) }))
}

// ClearAnnotation removes an annotation that has been acted on. The reply overwrites the object, including its status.
func (e Env) ClearAnnotation(ctx context.Context, object client.Object, name string) error {
	return e.patch(ctx, object, func() { delete(object.GetAnnotations(), name) })
}

// patch applies a change to an object. It fails if the object has changed since it was read.
func (e Env) patch(ctx context.Context, object client.Object, change func()) error {
	before, _ := object.DeepCopyObject().(client.Object)
	change()
	return e.Client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// DeleteOwnedSecret deletes a Secret if it is labelled to be deleted with the object that uses it.
func (e Env) DeleteOwnedSecret(ctx context.Context, owner account.Account, name string) error {
	if name == "" {
		return nil
	}
	var secret corev1.Secret
	err := e.As(owner).Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: name}, &secret)
	if err == nil && secret.Labels[v1alpha1.LabelDeleteWithOwner] == "true" {
		err = e.As(owner).Delete(ctx, &secret)
	}
	if errs.IsPermanent(err) {
		return nil // the ServiceAccount has lost its permissions, as when its namespace is deleted
	}
	return client.IgnoreNotFound(err)
}
