// Package actionset runs ActionSets. All of its state is in status, in the locks and in the workers,
// so any reconcile can follow a crash. Start reading at rules.go.
package actionset

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/protect/maintain"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

type controller struct {
	worker.Env
	clients function.Clients
}

func newController(env worker.Env) controller {
	return controller{Env: env, clients: function.NewClients(maintain.RepositoryStates{Env: env.Env}, env.Client)}
}

// Register adds the controller to a manager.
func Register(ctx context.Context, mgr manager.Manager, env worker.Env) error {
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.ActionSet{}, historyIndex, historyKeys); err != nil {
		return err
	}
	c := newController(env)
	// Only this controller writes status, so a change to status needs no reconcile. Deletion changes the generation.
	changed := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.ActionSet{}, builder.WithPredicates(changed)).WithOptions(loop.Options()).
		Watches(&v1alpha1.Repository{}, handler.EnqueueRequestsFromMapFunc(c.awaiting)).
		Watches(&corev1.ConfigMap{}, handler.EnqueueRequestsFromMapFunc(lockRequesters)).
		WatchesRawSource(env.WorkerExits("ActionSet")).
		Complete(env.Observed("actionset", c))
}

func (c controller) awaiting(ctx context.Context, repository client.Object) []reconcile.Request {
	sets, _ := c.Awaiting(ctx, repository) // fails only at shutdown
	return loop.Requests(loop.Sorted(sets))
}

func lockRequesters(_ context.Context, object client.Object) []reconcile.Request {
	stored, _ := object.(*corev1.ConfigMap)
	if stored.Labels[installation.StateLabel] != lock.LabelValue {
		return nil
	}
	parsed, _ := lock.Parse(stored) // the reconcile that reads it reports a bad one
	requests := make([]reconcile.Request, len(parsed.Requests))
	for i, queued := range parsed.Requests {
		requests[i] = loop.Request(queued.Namespace, queued.Name)
	}
	return requests
}

// Reconcile takes a set as far as it can go now.
func (c controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	set := &v1alpha1.ActionSet{}
	if err := c.Cache.Get(ctx, request.NamespacedName, set); err == nil && settled(set) {
		return reconcile.Result{}, nil
	}
	set = &v1alpha1.ActionSet{}
	if err := c.Client.Get(ctx, request.NamespacedName, set); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return c.Result(c.advance(ctx, set))
}

// maxRulesPerReconcile bounds how long one set occupies a reconcile thread.
const maxRulesPerReconcile = 50

// advance gathers facts and runs a rule, again and again, until a rule waits. Status is stored before any rule that does
// more than change status, so an intent is always stored before it is carried out, and the gap between phases costs one write.
func (c controller) advance(ctx context.Context, set *v1alpha1.ActionSet) (outcome rules.Outcome, err error) {
	stored, policy := set.Status.DeepCopy(), c.rules()
	store := func() error {
		if err := loop.WriteStatus(ctx, c.Client, set, stored, &set.Status); err != nil {
			return err
		}
		c.recordEvents(set, stored)
		stored = set.Status.DeepCopy()
		return nil
	}
	for range maxRulesPerReconcile {
		f, err := c.gather(ctx, set)
		if err != nil {
			return outcome, errors.Join(err, store())
		}
		rule := policy.Choose(f)
		if !rule.Notes && !equality.Semantic.DeepEqual(stored, &set.Status) {
			// The write refreshes the object, so the facts are gathered again.
			if err := store(); err != nil {
				return outcome, err
			}
			continue
		}
		before := set.Status.DeepCopy()
		if outcome, err = rule.Run(ctx, f); err != nil || f.deleting() && !loop.HasFinalizer(set) {
			return outcome, err
		}
		derive(f, outcome, before)
		if !outcome.Acted {
			break
		}
	}
	return outcome, store()
}

// settled reports whether a set needs nothing more. Asking that of the cache saves a read for each old ActionSet at every start.
func settled(set *v1alpha1.ActionSet) bool {
	return set.Status.State.Finished() && len(set.Status.Gates) == 0 && set.DeletionTimestamp.IsZero() && !hasReplacedData(set)
}
