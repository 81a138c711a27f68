package actionset

import (
	"context"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// askForListing has the worker report the repository's backups, from which their status is derived.
func (c controller) askForListing(ctx context.Context, a action, repository *v1alpha1.Repository, spec *worker.Spec) {
	spec.List = true
	spec.Intact = catalogue.Intact(ctx, a.facts.api, repository)
	if c.InCluster() {
		spec.RepositoryID = a.RepositoryID // it may not have been opened for this run
		spec.ListLast = true               // `belay backups` prints the stored listing
	}
}

const (
	// mostPassedParts keeps a job well below the size of a Secret.
	mostPassedParts = 1000
	// callersListingLasts is how long the listing from which `belay restore` has chosen a backup stands in for a worker's.
	callersListingLasts = 5 * time.Second
)

// listedBackup returns the backup that a query names, from the listing that an earlier step or the caller has just stored.
// It returns nil if the worker has to list the repository itself, as it does for the first step of a drill, and to check a copied backup.
func listedBackup(ctx context.Context, a action, repository *v1alpha1.Repository, query backup.Query) *backup.Backup {
	f, since := a.facts, metatime.Time(a.StartTime)
	switch {
	case !f.cluster && a.call.Restores() && !a.call.Drill && query.ID != backup.Latest && loop.OpenedByCaller(f.set, f.queuedAt(), repository):
		since = f.queuedAt().Add(-callersListingLasts)
		if a.Restored == nil {
			since = f.now.Add(-callersListingLasts) // the set may have waited for a lock
		}
	case a.Restored == nil:
		return nil
	}
	listed, err := catalogue.Read(ctx, f.api, repository)
	if err != nil || listed.Time.Before(since) {
		return nil
	}
	chosen, err := listed.Select(query)
	if err != nil || chosen.State != backup.Good || len(chosen.Parts) > mostPassedParts {
		return nil
	}
	return &chosen
}
