// Package repository opens a Repository whenever it changes and before each use, and initializes the repository if it does not exist.
package repository

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

const kind = "Repository"

type controller struct{ worker.Env }

// Register adds the controller to a manager.
func Register(ctx context.Context, mgr manager.Manager, env worker.Env) error {
	c := controller{env}
	b := builder.ControllerManagedBy(mgr).For(&v1alpha1.Repository{}).WithOptions(loop.Options()).
		Watches(&v1alpha1.ActionSet{}, loop.Enqueue(awaitedBy)).
		Watches(&corev1.ConfigMap{}, loop.Enqueue(c.repositoriesOfState)).
		WatchesRawSource(env.WorkerExits(kind))
	if !env.InCluster() {
		// Only standalone are Secrets watched. In a cluster the operator may not read them as itself, so a failing Repository polls.
		return b.Watches(&corev1.Secret{}, loop.Enqueue(c.usersOf)).Complete(env.Observed("repository", c.reconciler()))
	}
	if err := loop.AddIndexes(ctx, mgr.GetFieldIndexer(), changeIndex, doubtIndex); err != nil {
		return err
	}
	return b.Watches(&v1alpha1.ActionSet{}, loop.Enqueue(c.changedBy)).
		Watches(&v1alpha1.ActionSet{}, loop.Enqueue(listedBy), builder.WithPredicates(loop.BeyondProgress)).
		Complete(env.Observed("repository", c.reconciler()))
}

func awaitedBy(_ context.Context, set *v1alpha1.ActionSet) []reconcile.Request {
	var requests []reconcile.Request
	for _, name := range loop.AwaitedRepositories(set) {
		requests = append(requests, loop.Request(set.Namespace, name))
	}
	return requests
}

func (c controller) usersOf(ctx context.Context, secret client.Object) []reconcile.Request {
	var repositories v1alpha1.RepositoryList
	_ = c.Cache.List(ctx, &repositories, client.InNamespace(secret.GetNamespace())) // fails only at shutdown
	var requests []reconcile.Request
	for _, repository := range repositories.Items {
		if access.ReadsSecret(&repository, secret.GetName()) {
			requests = append(requests, loop.Request(repository.Namespace, repository.Name))
		}
	}
	return requests
}

func (c controller) reconciler() reconcile.Reconciler {
	return loop.Of(c.Env.Env, c.Client, c.advance, nil)
}

// advance gathers facts, runs one rule and writes status.
func (c controller) advance(ctx context.Context, repository *v1alpha1.Repository) (rules.Outcome, error) {
	before := repository.Status.DeepCopy()
	f, err := c.gather(ctx, repository)
	if err != nil {
		return rules.Outcome{}, err
	}
	outcome, err := c.rules().Choose(f).Run(ctx, f)
	if err != nil || f.deleting() {
		return outcome, err
	}
	deriveStatus(f, outcome)
	if err = loop.WriteStatus(ctx, c.Client, repository, before, &repository.Status); err == nil {
		c.emitEvents(repository, before)
	}
	return outcome, err
}
