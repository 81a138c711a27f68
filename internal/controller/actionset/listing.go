package actionset

import (
	"context"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/worker"
)

// askForListing has the worker report the repository's backups, from which their status is derived.
func (c controller) askForListing(ctx context.Context, a action, repository *v1alpha1.Repository, spec *worker.Spec) {
	spec.List = true
	spec.Intact = catalogue.Intact(ctx, a.facts.api, repository)
	if c.InCluster() {
		spec.RepositoryID = a.RepositoryID // it may not have been opened for this run
	}
}
