// Package module keeps a Module's two states and its one budget. No pass touches the Module's objects:
// an operation and a look do that in the background, and a pass only starts them and notes what they report.
package module

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/release"
)

type controller struct {
	loop.Env
	cluster *resources.Cluster
	workers *line
	// lookers spreads the looks that follow a start.
	lookers chan struct{}

	// lifetime and queue are set before the first pass.
	lifetime context.Context
	queue    workqueue.TypedRateLimitingInterface[reconcile.Request]

	mu    sync.Mutex
	crews map[client.ObjectKey]*crew
}

var dependsOn = loop.Index{Of: &v1alpha1.Module{}, Name: "dependsOn", Keys: func(object client.Object) (names []string) {
	module, _ := object.(*v1alpha1.Module)
	for _, dependency := range module.Spec.DependsOn {
		names = append(names, keyOf(dependency.Kind, dependency.Name))
	}
	return names
}}

// keyOf sets a Server apart from a Module of its name.
func keyOf(kind, name string) string {
	if kind == v1alpha1.KindServer {
		return kind + "/" + name
	}
	return name
}

// Register adds the controller to a manager.
func Register(ctx context.Context, mgr manager.Manager, env loop.Env, cluster *resources.Cluster, workers int) error {
	c := &controller{Env: env, cluster: cluster, lookers: make(chan struct{}, workers), crews: map[client.ObjectKey]*crew{}}
	c.workers = &line{free: workers, held: map[client.ObjectKey]bool{}, wake: func(key client.ObjectKey) { c.wake(key, 0) }}
	background := source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		c.lifetime, c.queue = ctx, queue
		return nil
	})
	return errors.Join(loop.AddIndexes(ctx, mgr.GetFieldIndexer(), dependsOn, runsIndex),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.Module{}).WithOptions(loop.Options()).
			Watches(&v1alpha1.Module{}, handler.EnqueueRequestsFromMapFunc(c.related)).
			Watches(&v1alpha1.Server{}, handler.EnqueueRequestsFromMapFunc(c.onServer)).
			Watches(&v1alpha1.ActionSet{}, handler.EnqueueRequestsFromMapFunc(moduleOf)).
			WatchesRawSource(background).
			Complete(env.Observed("module", c)))
}

func (c *controller) wake(key client.ObjectKey, after time.Duration) {
	c.queue.AddAfter(reconcile.Request{NamespacedName: key}, after)
}

// related are those that may be waiting for a Module: to be ready, or to be gone.
func (c *controller) related(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	names := slices.DeleteFunc(dependsOn.Keys(object), func(key string) bool { return strings.Contains(key, "/") })
	dependents, _ := c.dependents(ctx, object.GetNamespace(), object.GetName()) // fails only at shutdown
	for _, dependent := range dependents {
		names = append(names, dependent.Name)
	}
	for _, name := range names {
		requests = append(requests, loop.Request(object.GetNamespace(), name))
	}
	return requests
}

func (c *controller) onServer(ctx context.Context, server client.Object) []reconcile.Request {
	dependents, _ := c.dependents(ctx, server.GetNamespace(), keyOf(v1alpha1.KindServer, server.GetName())) // fails only at shutdown
	return loop.Requests(dependents)
}

func (c *controller) job(f *facts) release.Job {
	return release.Job{Module: f.module.DeepCopy(), Imports: f.imports, Exists: func(namespace, name string) bool {
		other, err := c.cached(c.lifetime, namespace, name)
		return other != nil || err != nil
	}}
}

// Reconcile makes one pass.
func (c *controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	module := &v1alpha1.Module{}
	if err := c.Cache.Get(ctx, request.NamespacedName, module); err != nil {
		c.dismiss(request.NamespacedName)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	crew := c.crewOf(module)
	// A cache that is behind our own write could have ended work begin again. It brings another pass as it catches up.
	if loop.CacheIsStale(module, crew.written) {
		return reconcile.Result{}, nil
	}
	f, err := c.gather(ctx, module, crew)
	if err != nil {
		return reconcile.Result{}, err
	}
	before := module.Status.DeepCopy()
	rule := c.rules().Choose(f)
	outcome, err := rule.Run(ctx, f)
	if crew.written = module.ResourceVersion; rule.Name != rulePickUp && outcome.Reason != reasonQueued && !f.running() {
		c.workers.leave(request.NamespacedName)
	}
	if err != nil || !loop.HasFinalizer(module) {
		return c.Result(outcome, err)
	}
	if rule.Notes && f.observed != nil {
		noteObservation(f)
	}
	derive(f, outcome)
	if err := loop.WriteStatus(ctx, c.Client, module, before, &module.Status); err != nil {
		return c.Result(rules.Outcome{}, err)
	}
	if crew.written != module.ResourceVersion {
		crew.written, crew.writtenAt = module.ResourceVersion, f.now
	}
	c.announce(f, before)
	for _, at := range []time.Time{c.look(f), f.faultDeadline(), f.nextHeartbeat()} {
		if at.After(f.now) {
			outcome.Until = rules.Sooner(outcome.Until, at)
		}
	}
	return c.Result(outcome, nil)
}

// Busy reports whether a Module has work that needs no person and no other Module to go on.
func Busy(module v1alpha1.Module) bool {
	status := &module.Status
	return status.ObservedGeneration != module.Generation || slices.Contains([]string{reasonQueued, reasonInstalling, reasonUpgrading, reasonRecovering, reasonUninstalling}, readyCondition(status).Reason) ||
		module.Annotations[v1alpha1.AnnotationRollback] != ""
}
