// Package loop has what the reconcile loops of all controllers share: clients, finalizers, conditions, retries and cache indexes.
package loop

import (
	"math/rand/v2"
	"time"

	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/internal/kube/account"
)

// Env holds the clients and settings that every controller uses.
type Env struct {
	// Client reads from the API server, since an action that is based on a stale object could be taken twice.
	Client client.Client
	// Cache serves lists, and the check that an object needs no work.
	Cache  client.Reader
	Events record.EventRecorder
	Clock  clock.WithDelayedExecution

	// Sessions is set in a cluster, where the operator impersonates each object's ServiceAccount.
	Sessions account.Source
	// Namespace holds the objects that belong to the installation as a whole.
	Namespace    string
	Installation string
	// Host is the machine that paths belong to.
	Host string
	// Ambient lets restic use the machine's cloud identity.
	Ambient bool
	// Fired, if set, is called for each rule that runs.
	Fired func(controller, rule string)
}

// InCluster reports whether workers are pods.
func (e Env) InCluster() bool { return e.Sessions != nil }

// As returns a client that impersonates a ServiceAccount. Standalone has no ServiceAccounts, so there it returns the operator's own
// client.
func (e Env) As(who account.Account) client.Client {
	if !e.InCluster() {
		return e.Client
	}
	return e.Sessions.Client(who)
}

// Now returns the time, truncated to the precision that status keeps.
func (e Env) Now() time.Time { return e.Clock.Now().Truncate(time.Microsecond) }

// LatestWake returns the latest time for the next reconcile. It bounds the error of a timer, which stands still while a machine sleeps.
// It has jitter, so that objects do not all wake at once and delay one that is due.
func (e Env) LatestWake() time.Time {
	sleep := 30 * time.Second
	if e.InCluster() {
		sleep = 30 * time.Minute
	}
	return e.Now().Add(sleep + rand.N(sleep))
}

// Backoff returns first, doubled the given number of times, but at most longest.
func Backoff(first time.Duration, doublings int, longest time.Duration) time.Duration {
	return min(first<<min(doublings, 12), longest)
}

// Request returns the request to reconcile an object.
func Request(namespace, name string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}
}

// Requests returns a request to reconcile each of the objects.
func Requests[T client.Object](objects []T) []reconcile.Request {
	requests := make([]reconcile.Request, len(objects))
	for i, object := range objects {
		requests[i] = Request(object.GetNamespace(), object.GetName())
	}
	return requests
}
