package worker

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/loop"
)

// Env is the environment of a controller that starts workers.
type Env struct {
	loop.Env
	Workers Runner
}

// WorkerExits reconciles an owner of the kind whenever one of its workers ends.
func (e Env) WorkerExits(kind string) source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		e.Workers.OnExit(kind, func(owner Owner) { queue.Add(loop.Request(owner.Namespace, owner.Name)) })
		return nil
	})
}

// CollectWorker has to be called for a worker that has ended, before status says so. It goes on if the ServiceAccount has lost its rights.
func (e Env) CollectWorker(ctx context.Context, id ID, seen Observation) error {
	if seen.State == Lost {
		// No process of the lost worker may outlive the report of its failure.
		if err := e.Workers.Kill(ctx, id); err != nil && !errs.IsPermanent(err) {
			return err
		}
	}
	if err := e.Workers.Collect(ctx, id); !errs.IsPermanent(err) {
		return err
	}
	return nil
}
