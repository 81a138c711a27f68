package actionset

import (
	"context"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/worker"
)

// askForListing has a worker report what it lists of the repository, so that status can judge backups by that.
func (c controller) askForListing(ctx context.Context, a action, repository *v1alpha1.Repository, spec *worker.Spec) {
	spec.List, spec.Intact = true, catalogue.Intact(ctx, a.facts.api, repository)
	if c.InCluster() {
		spec.RepositoryID = a.RepositoryID // it may not have been opened for this run
	}
}
