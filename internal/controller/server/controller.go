// Package server provisions OpenStack servers. No reconcile waits for the cloud: a rule starts a request in the background,
// the reply is stored in memory, and a later reconcile decides what follows from it. The policy is in rules.go.
package server

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

type controller struct {
	loop.Env
	loop.Waker
	policy rules.List[*facts]
	// Tests set run to start each request themselves, and wrap to see its HTTP traffic.
	run  func(request func())
	wrap func(http.RoundTripper) http.RoundTripper

	// mu protects the fields below, and every query that they lead to.
	mu     sync.Mutex
	states map[client.ObjectKey]*serverState
	// accounts is keyed by the digest of the credentials, and projects by the identity of a login.
	accounts map[string]*cloudAccount
	projects map[string]*project
	// inFlight counts the requests that have not ended.
	inFlight int
}

func newController(env loop.Env) *controller {
	c := &controller{Env: env, states: map[client.ObjectKey]*serverState{}, accounts: map[string]*cloudAccount{}, projects: map[string]*project{}}
	c.policy = c.rules()
	return c
}

// Register adds the controller to a manager. The function busy reports whether one of the given Servers has work under way, or has not
// been reconciled yet.
func Register(mgr manager.Manager, env loop.Env) (busy func([]v1alpha1.Server) bool, err error) {
	c := newController(env)
	return c.busy, builder.ControllerManagedBy(mgr).
		For(&v1alpha1.Server{}).
		WithOptions(loop.Options()).
		WatchesRawSource(&c.Waker).
		Complete(env.Observed("server", c.reconciler()))
}

func (c *controller) busy(servers []v1alpha1.Server) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.inFlight > 0 || slices.ContainsFunc(servers, func(server v1alpha1.Server) bool {
		state := c.states[client.ObjectKeyFromObject(&server)]
		return state == nil || state.queued || server.Status.Operation != nil && server.Status.Operation.State == v1alpha1.StateRunning
	})
}

func (c *controller) reconciler() reconcile.Reconciler {
	return loop.Of(c.Env, c.Cache, c.advance, c.forget)
}

// advance gathers the facts about one Server, runs the first rule that applies, and writes the status.
func (c *controller) advance(ctx context.Context, server *v1alpha1.Server) (rules.Outcome, error) {
	state := c.stateOf(server)
	// If the cache is behind our own write, it triggers another reconcile when it catches up.
	if loop.CacheIsStale(server, state.writtenVersion) {
		return rules.Outcome{}, nil
	}
	object := newObjectFacts(server, c.Now(), c.Installation)
	if err := c.readCredentials(ctx, object, state); err != nil {
		return rules.Outcome{}, err
	}
	state.follow(server.Status.ID)
	f := c.gather(object, state)
	if f.connected() {
		f.findServer()
	}
	before := server.Status.DeepCopy()
	outcome, err := c.policy.Choose(f).Run(ctx, f)
	state.memo = f.memo
	if err == nil && loop.HasFinalizer(server) {
		deriveStatus(f, before, outcome)
		err = loop.WriteStatus(ctx, c.Client, server, before, &server.Status)
	}
	if err != nil {
		return outcome, err
	}
	// Only now that the attempt is stored in status may its request be sent.
	if f.status.Attempts > before.Attempts && f.status.ID == "" {
		state.memo.unsent = f.status.Attempts
	}
	if before.Operation != nil && before.Operation.State == v1alpha1.StateRunning && f.failed() {
		c.cancelRequests(state)
	}
	c.emitEvent(f, before)
	c.mu.Lock()
	defer c.mu.Unlock()
	state.writtenVersion = server.ResourceVersion
	state.queued = outcome.Acted
	state.pollFast = f.awaitingServer()
	return outcome, nil
}
