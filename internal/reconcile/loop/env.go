// Package loop has what the reconcile loops of all controllers share: clients, finalizers, conditions, retries and cache indexes.
package loop

import (
	"context"
	"math/rand/v2"
	"time"

	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/reconcile/rules"
)

// Env is what a controller works with.
type Env struct {
	// Client reads from the server, since an action on a stale object could be done twice.
	Client client.Client
	// Cache serves lists, and the check that an object is settled.
	Cache  client.Reader
	Events record.EventRecorder
	Clock  clock.WithDelayedExecution

	// Sessions is set in a cluster, where what is done for an object is done as a service account.
	Sessions account.Source
	// Namespace holds what belongs to the installation as a whole.
	Namespace    string
	Installation string
	// Host is the machine that paths belong to.
	Host string
	// Ambient lets restic use the machine's cloud identity.
	Ambient bool
	// Fired, if set, is told of each rule that runs.
	Fired func(controller, rule string)
}

// InCluster reports whether workers are pods.
func (e Env) InCluster() bool { return e.Sessions != nil }

// As returns a client that acts as a ServiceAccount. Standalone there are none, and it is the operator's own client.
func (e Env) As(who account.Account) client.Client {
	if !e.InCluster() {
		return e.Client
	}
	return e.Sessions.Client(who)
}

// Options are those of every controller.
func Options() controller.Options {
	return controller.Options{MaxConcurrentReconciles: 8, RateLimiter: newBackoff()}
}

// Observed prepares a controller for its queue: it retries stale passes, and reports the rules that run.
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

// Now is the time, to the precision that status keeps.
func (e Env) Now() time.Time { return e.Clock.Now().Truncate(time.Microsecond) }

// LatestWake bounds the error of a timer, which stands still while a machine sleeps. It varies,
// lest all objects wake at once and keep one that is due waiting.
func (e Env) LatestWake() time.Time {
	sleep := 30 * time.Second
	if e.InCluster() {
		sleep = 30 * time.Minute
	}
	return e.Now().Add(sleep + rand.N(sleep))
}

// Result schedules the next pass.
func (e Env) Result(outcome rules.Outcome, err error) (reconcile.Result, error) {
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: outcome.Delay(e.Now())}, nil
}

// Backoff is a pause that has doubled so many times, up to a limit.
func Backoff(first time.Duration, doublings int, longest time.Duration) time.Duration {
	return min(first<<min(doublings, 12), longest)
}

// Request names an object for a pass.
func Request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// Requests names each of the objects.
func Requests[T client.Object](objects []T) []reconcile.Request {
	requests := make([]reconcile.Request, len(objects))
	for i, object := range objects {
		requests[i] = Request(object.GetNamespace(), object.GetName())
	}
	return requests
}
