// Package maintenance prunes and checks each repository once per period, however many Repository objects name it. Each reconcile is for
// one repository id, and all that the controller remembers is in that id's repostate.State.
package maintenance

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/reconcile/runqueue"
)

// name is the controller's label in metrics.
const name = "upkeep"

type controller struct {
	loop.Env
	queue    *runqueue.Queue
	settings repostate.Settings
	// dormant means that the controller starts no prune or check, and leaves their times as the last `belay serve` set them.
	dormant bool
}

var index = loop.ByLabel(v1alpha1.LabelRepositoryID)

// Register adds the controller to a manager.
func Register(ctx context.Context, mgr manager.Manager, env loop.Env, queue *runqueue.Queue, settings repostate.Settings, dormant bool) error {
	c := controller{Env: env, queue: queue, settings: settings, dormant: dormant}
	usability := loop.Changed(func(r *v1alpha1.Repository) [3]any { return [3]any{r.Status.ID, r.Status.Place, usable(r)} })
	return errors.Join(settings.Validate(), loop.AddIndexes(ctx, mgr.GetFieldIndexer(), index),
		builder.ControllerManagedBy(mgr).Named(name).WithOptions(loop.Options()).
			Watches(&corev1.ConfigMap{}, byID(func(_ context.Context, state client.Object) string { return repostate.IDOf(state) })).
			Watches(&v1alpha1.Repository{}, byID(idOfRepository), builder.WithPredicates(usability)).
			Watches(&v1alpha1.Schedule{}, loop.Enqueue(c.idsOfSchedule), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Watches(&v1alpha1.ActionSet{}, byID(c.idOfSet), builder.WithPredicates(loop.BeyondProgress)).
			WatchesRawSource(queue.Freed(name)).
			Complete(env.Observed(name, c)))
}

// byID enqueues the repository id of both the old and the new object.
func byID[T client.Object](idOf func(context.Context, T) string) handler.EventHandler {
	return loop.Enqueue(func(ctx context.Context, object T) []reconcile.Request {
		if id := idOf(ctx, object); id != "" {
			return []reconcile.Request{loop.Request("", v1alpha1.ShortID(id))}
		}
		return nil
	})
}

func idOfRepository(_ context.Context, r *v1alpha1.Repository) string { return r.Status.ID }

func (c controller) idsOfSchedule(ctx context.Context, schedule *v1alpha1.Schedule) (requests []reconcile.Request) {
	for _, name := range schedule.Repositories() {
		var repository v1alpha1.Repository
		// A Repository that does not exist yet causes its own event when it is created.
		_ = c.Cache.Get(ctx, client.ObjectKey{Namespace: schedule.Namespace, Name: name}, &repository, client.UnsafeDisableDeepCopy)
		if id := repository.Status.ID; id != "" {
			requests = append(requests, loop.Request("", v1alpha1.ShortID(id)))
		}
	}
	return requests
}

func (c controller) idOfSet(_ context.Context, set client.Object) string {
	id := set.GetLabels()[v1alpha1.LabelRepositoryID]
	if id != "" {
		c.queue.EndReservation(client.ObjectKeyFromObject(set))
	}
	return id
}

func waiter(id string) runqueue.Waiter {
	return runqueue.Waiter{Controller: name, Request: loop.Request("", id)}
}

// Reconcile runs one rule. It may start from a stale state: each run is named in the state before it is created, and that write fails if
// the state was stale.
func (c controller) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	f, err := c.gather(ctx, request.Name)
	if err != nil {
		c.queue.Leave(waiter(request.Name))
		return c.Result(rules.Outcome{}, err)
	}
	outcome, err := c.rules().Choose(f).Run(ctx, f)
	if outcome.Reason != runqueue.Queued {
		c.queue.Leave(waiter(f.id))
	}
	if err == nil {
		err = f.state.Write(ctx, c.Client)
	}
	if len(f.state.Endpoints) > 0 {
		outcome.Until = rules.Sooner(outcome.Until, c.LatestWake())
	}
	return c.Result(outcome, err)
}
