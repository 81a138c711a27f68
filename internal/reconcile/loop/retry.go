package loop

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	// The backoff after an error stays short, since a deadline may be near.
	firstRetry, longestRetry = 5 * time.Millisecond, 2 * time.Second
	// quietRetries take about 0.6 s together, which is ample for a cache to catch up.
	quietRetries = 7
)

func newBackoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, longestRetry)
}

// IsStale reports whether an error usually means that the reconcile worked from an outdated object.
func IsStale(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// RetryStale repeats a reconcile that worked from an outdated object, without logging an error.
// If the error lasts, it is returned like any other, so the queue logs it and backs off.
func RetryStale(controller reconcile.Reconciler) reconcile.Reconciler {
	backoff := newBackoff()
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		result, err := controller.Reconcile(ctx, request)
		if !IsStale(err) {
			backoff.Forget(request)
		} else if backoff.NumRequeues(request) < quietRetries {
			return reconcile.Result{RequeueAfter: backoff.When(request)}, nil
		}
		return result, err
	})
}
