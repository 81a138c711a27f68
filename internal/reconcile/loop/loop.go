package loop

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/reconcile/rules"
)

// pointerTo is a pointer to an object of the kind T.
type pointerTo[T any] interface {
	*T
	client.Object
}

// Of returns the reconcile loop of one kind. It reads the object and passes it to advance, which gathers facts, runs a rule and writes
// status. If the object cannot be read, it calls forget, which may be nil, to drop what the controller keeps in memory.
func Of[T any, P pointerTo[T]](
	env Env, reader client.Reader, advance func(context.Context, P) (rules.Outcome, error), forget func(client.ObjectKey),
) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		object := P(new(T))
		err := reader.Get(ctx, request.NamespacedName, object)
		if err == nil {
			return env.Result(advance(ctx, object))
		}
		if forget != nil {
			forget(request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	})
}

// Options returns the options that every controller uses.
func Options() controller.Options {
	return controller.Options{MaxConcurrentReconciles: 8, RateLimiter: newBackoff()}
}

// Observed wraps a controller so that it retries stale reconciles and reports each rule that runs to Fired.
func (e Env) Observed(name string, controller reconcile.Reconciler) reconcile.Reconciler {
	controller = RetryStale(controller)
	if e.Fired == nil {
		return controller
	}
	fired := func(rule string) { e.Fired(name, rule) }
	return reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		return controller.Reconcile(rules.Observe(ctx, fired), request)
	})
}

// Result converts a rule's outcome into the result of a reconcile.
func (e Env) Result(outcome rules.Outcome, err error) (reconcile.Result, error) {
	if err != nil && outcome.Rule != "" {
		err = fmt.Errorf("rule %s: %w", outcome.Rule, err) // only the operator's log shows this
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: outcome.Delay(e.Now())}, nil
}

// Waker is the source through which a controller's background calls ask for a reconcile. Its fields are set before the first reconcile.
type Waker struct {
	// Lifetime ends when the operator shuts down.
	Lifetime context.Context
	Wake     func(client.ObjectKey)
}

// Start implements source.Source.
func (w *Waker) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	w.Lifetime = ctx
	w.Wake = func(key client.ObjectKey) { queue.Add(reconcile.Request{NamespacedName: key}) }
	return nil
}

// Call starts a background call for an object, and reconciles the object when the call ends.
func Call[T any](w *Waker, key client.ObjectKey, subject string, do func(context.Context) (T, error)) *async.Call[T] {
	ctx := log.IntoContext(w.Lifetime, log.FromContext(w.Lifetime, "object", key))
	return async.Start(ctx, async.Spec[T]{Subject: subject, Do: do, OnDone: func(T, error) { w.Wake(key) }})
}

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
