// Package server provisions OpenStack servers. No pass talks to the cloud: a rule starts a request,
// whose reply is only stored, and a later pass decides what follows from it.
package server

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

type controller struct {
	loop.Env
	policy rules.List[*facts]
	// lifetime and wake are set before the first pass.
	lifetime context.Context
	wake     func(client.ObjectKey)
	// Tests set run to start each request themselves, and wrap to see its HTTP traffic.
	run  func(request func())
	wrap func(http.RoundTripper) http.RoundTripper

	mu       sync.Mutex
	crews    map[client.ObjectKey]*crew
	accounts map[string]*cloudAccount
	projects map[string]*project
	asking   int
}

func newController(env loop.Env) *controller {
	c := &controller{Env: env, crews: map[client.ObjectKey]*crew{}, accounts: map[string]*cloudAccount{}, projects: map[string]*project{}}
	c.policy = c.rules()
	return c
}

// Register adds the controller to a manager. busy reports whether one of the Servers has work under way, or has not been looked at yet.
func Register(mgr manager.Manager, env loop.Env) (busy func([]v1alpha1.Server) bool, err error) {
	c := newController(env)
	replies := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		c.lifetime, c.wake = ctx, func(key client.ObjectKey) { queue.Add(reconcile.Request{NamespacedName: key}) }
		return nil
	})
	return c.busy, builder.ControllerManagedBy(mgr).For(&v1alpha1.Server{}).WithOptions(loop.Options()).WatchesRawSource(replies).Complete(env.Observed("server", c))
}

func (c *controller) busy(servers []v1alpha1.Server) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.asking > 0 || slices.ContainsFunc(servers, func(server v1alpha1.Server) bool {
		crew := c.crews[client.ObjectKeyFromObject(&server)]
		return crew == nil || crew.roused || server.Status.Operation != nil && server.Status.Operation.State == v1alpha1.StateRunning
	})
}

// Reconcile makes one pass.
func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	server := &v1alpha1.Server{}
	if err := c.Cache.Get(ctx, request.NamespacedName, server); err != nil {
		c.dismiss(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	crew := c.crewOf(server)
	// A cache that is behind our own write brings another pass as it catches up.
	if loop.CacheIsStale(server, crew.written) {
		return reconcile.Result{}, nil
	}
	f, err := c.gather(ctx, server, crew)
	if err != nil {
		return reconcile.Result{}, err
	}
	before := server.Status.DeepCopy()
	outcome, err := c.policy.Choose(f).Run(ctx, f)
	crew.memo = f.memo
	if err == nil && loop.HasFinalizer(server) {
		derive(f, before, outcome)
		err = loop.WriteStatus(ctx, c.Client, server, before, &server.Status)
	}
	if err != nil {
		return c.Result(outcome, err)
	}
	if f.status.Attempts > before.Attempts && f.status.ID == "" {
		crew.memo.permit = f.status.Attempts
	}
	if before.Operation != nil && before.Operation.State == v1alpha1.StateRunning && f.failed() {
		c.hangUp(crew)
	}
	c.announce(f, before)
	c.mu.Lock()
	defer c.mu.Unlock()
	crew.written, crew.roused, crew.hurried = server.ResourceVersion, outcome.Acted, f.changing()
	return c.Result(outcome, nil)
}
