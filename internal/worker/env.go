package worker

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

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
