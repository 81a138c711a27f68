// Package restore carries out Restores. It plans each attempt with protect/restore, and has one ActionSet do the work.
// Start reading at rules.go or, for a Restore that PVCs name as their data source, at fill_rules.go.
package restore

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

type controller struct {
	loop.Env
	// records keeps the records that workers have fetched for a plan, by recordKey. A stored listing has room for only one.
	records *sync.Map
	watches *pvcWatches
}

// Register adds the controller to a manager.
func Register(mgr manager.Manager, env loop.Env) error {
	c := controller{Env: env, records: &sync.Map{}, watches: &pvcWatches{running: map[client.ObjectKey]*pvcWatch{}}}
	changed := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Restore{}, builder.WithPredicates(changed)).Owns(&v1alpha1.ActionSet{}).
		WatchesRawSource(&c.watches.Waker).WithOptions(loop.Options()).Complete(env.Observed("restore", loop.Of(env, env.Client, c.dispatch, c.watches.forget)))
}

// advance runs one rule, and stores status.
func (c controller) advance(ctx context.Context, object *v1alpha1.Restore) (rules.Outcome, error) {
	before := object.Status.DeepCopy()
	f, err := c.gather(ctx, object)
	if err != nil {
		return rules.Outcome{}, err
	}
	outcome, err := c.rules().Choose(f).Run(ctx, f)
	if err != nil || f.deleting() && !loop.HasFinalizer(object) {
		return outcome, err
	}
	derive(f, outcome)
	if err := loop.WriteStatus(ctx, c.Client, object, before, &object.Status); err != nil {
		return outcome, err
	}
	c.recordEvents(object, before)
	return outcome, nil
}
