// Package module reconciles Modules. A reconcile never touches a Module's objects itself. It starts background calls that do (an
// operation or an observation), and records their results in status.
package module

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/reconcile/async"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/reconcile/runqueue"
	"belay.dev/belay/internal/release"
)

const controllerName = "module"

type controller struct {
	loop.Env
	loop.Waker
	cluster *resources.Cluster
	workers *runqueue.Queue
	// observeSlots limits how many observations run at once, as they would when the operator starts.
	observeSlots async.Slots

	mu     sync.Mutex
	states map[client.ObjectKey]*runtimeState
}

var dependsOn = loop.IndexBy("dependsOn", func(module *v1alpha1.Module) (names []string) {
	for _, dependency := range module.Spec.DependsOn {
		names = append(names, dependencyKey(dependency.Kind, dependency.Name))
	}
	return names
})

// dependencyKey is the index key of a dependency. The prefix distinguishes a Server from a Module of the same name.
func dependencyKey(kind, name string) string {
	if kind == v1alpha1.KindServer {
		return kind + "/" + name
	}
	return name
}

// Register adds the controller to a manager.
func Register(ctx context.Context, mgr manager.Manager, env loop.Env, cluster *resources.Cluster, workers int) error {
	c := &controller{
		Env: env, cluster: cluster, workers: runqueue.New(workers), observeSlots: make(async.Slots, workers), states: map[client.ObjectKey]*runtimeState{},
	}
	return errors.Join(loop.AddIndexes(ctx, mgr.GetFieldIndexer(), dependsOn, runsIndex),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.Module{}).WithOptions(loop.Options()).
			Watches(&v1alpha1.Module{}, loop.Enqueue(c.relatedModules)).
			Watches(&v1alpha1.Server{}, loop.Enqueue(c.dependentsOfServer)).
			Watches(&v1alpha1.ActionSet{}, loop.Enqueue(moduleOf)).
			WatchesRawSource(&c.Waker).WatchesRawSource(c.workers.Freed(controllerName)).
			Complete(env.Observed(controllerName, loop.Of(env, env.Cache, c.advance, c.dropState))))
}

func waiter(key client.ObjectKey) runqueue.Waiter {
	return runqueue.Waiter{Controller: controllerName, Request: reconcile.Request{NamespacedName: key}}
}

// relatedModules lists the Modules that may be waiting for this one to be ready, or to be deleted.
func (c *controller) relatedModules(ctx context.Context, object client.Object) (requests []reconcile.Request) {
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

func (c *controller) dependentsOfServer(ctx context.Context, server client.Object) []reconcile.Request {
	dependents, _ := c.dependents(ctx, server.GetNamespace(), dependencyKey(v1alpha1.KindServer, server.GetName())) // fails only at shutdown
	return loop.Requests(dependents)
}

func (c *controller) job(f *facts) release.Job {
	return release.Job{Module: f.module.DeepCopy(), Imports: f.imports, Exists: func(namespace, name string) bool {
		other, err := c.cachedModule(c.Lifetime, namespace, name)
		return other != nil || err != nil
	}}
}

// advance gathers the facts, runs one rule, writes status, and starts an observation if one is due.
func (c *controller) advance(ctx context.Context, module *v1alpha1.Module) (rules.Outcome, error) {
	state := c.stateOf(module)
	// A cache that is behind our own write could restart finished work. Another reconcile follows when the cache catches up.
	if loop.CacheIsStale(module, state.writtenVersion) {
		return rules.Outcome{}, nil
	}
	state.collectObservation(c.Now())
	f, err := c.gather(ctx, module, state)
	if err != nil {
		return rules.Outcome{}, err
	}
	before := module.Status.DeepCopy()
	rule := c.rules().Choose(f)
	outcome, err := rule.Run(ctx, f)
	state.writtenVersion = module.ResourceVersion
	switch {
	case f.running():
		c.workers.Leave(waiter(f.key())) // a rollback begins without a worker, even while its Module is queued
	case outcome.Reason != reasonQueued:
		c.workers.Release(waiter(f.key()))
	}
	if err != nil || !loop.HasFinalizer(module) {
		return outcome, err
	}
	if rule.Notes && f.observed != nil {
		recordObservation(f)
	}
	deriveStatus(f, outcome)
	if err := loop.WriteStatus(ctx, c.Client, module, before, &module.Status); err != nil {
		return rules.Outcome{}, err
	}
	if state.writtenVersion != module.ResourceVersion {
		state.writtenVersion, state.writtenAt = module.ResourceVersion, f.now
	}
	c.emitEvents(f, state, before)
	nextObservation := c.observeIfDue(f, state)
	for _, at := range []time.Time{nextObservation, f.faultDeadline(), f.nextHeartbeat()} {
		if at.After(f.now) {
			outcome.Until = rules.Sooner(outcome.Until, at)
		}
	}
	return outcome, nil
}

var busyReasons = []string{reasonQueued, reasonInstalling, reasonUpgrading, reasonRecovering, reasonUninstalling}

// Busy reports whether a Module has work that can go on without a person or another Module.
func Busy(module v1alpha1.Module) bool {
	return module.Status.ObservedGeneration != module.Generation ||
		slices.Contains(busyReasons, readyCondition(&module.Status).Reason) ||
		module.Annotations[v1alpha1.AnnotationRollback] != ""
}
