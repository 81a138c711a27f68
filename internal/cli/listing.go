package cli

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// listingTimeout is how long a command waits for the operator to show a listing in status.
const listingTimeout = 5 * time.Second

// storeListing checks the copied snapshots in a listing that this command has made standalone, and stores the listing for status.
// The listing is usable even if that fails.
func (a *app) storeListing(ctx context.Context, reader *restic.Client, listed *backup.Listed) error {
	repositories, err := catalogue.At(ctx, a.api, reader.Repository.Place(""))
	var known map[string]bool
	if len(repositories) > 0 {
		known = catalogue.Intact(ctx, a.api, &repositories[0])
	}
	listed.CheckLikelyRepairs(ctx, reader, known)
	if err != nil || len(repositories) == 0 {
		return err
	}
	id, err := a.idOfListed(ctx, reader, &repositories[0], *listed)
	if err != nil {
		return err
	}
	if err := catalogue.Share(ctx, a.api, repositories, id, *listed); err != nil {
		return err
	}
	for i := range repositories {
		if repositories[i].Status.ID == id {
			a.awaitListing(ctx, &repositories[i], listed.Time)
		}
	}
	return nil
}

// idOfListed returns the id of a listed repository. It does not run restic if the listing has a snapshot that the Repository is known to have.
func (a *app) idOfListed(ctx context.Context, reader *restic.Client, repository *v1alpha1.Repository, listed backup.Listed) (string, error) {
	before, err := catalogue.Read(ctx, a.api, repository)
	if err != nil {
		return "", err
	}
	records := map[string]bool{}
	for _, b := range before.Backups {
		records[b.Record] = b.Record != ""
	}
	if slices.ContainsFunc(listed.Backups, func(b backup.Backup) bool { return records[b.Record] }) {
		return repository.Status.ID, nil
	}
	return reader.Open(ctx)
}

// awaitListing waits until a Repository's status has a listing from a time or later, so that the next command sees it.
func (a *app) awaitListing(ctx context.Context, repository *v1alpha1.Repository, since time.Time) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	// The command has its result even if the status is not updated in time.
	_ = a.watch(ctx, repository, func() bool {
		listing := repository.Status.Listing
		return listing != nil && !listing.Time.Time.Before(since.Truncate(time.Microsecond))
	})
}

// awaitListingsOf waits until status shows what the workers of a finished run have listed.
func (a *app) awaitListingsOf(ctx context.Context, set *v1alpha1.ActionSet) {
	seen := map[string]bool{"": true}
	for _, call := range set.Spec.Actions {
		var repository v1alpha1.Repository
		if seen[call.Repository] || a.get(ctx, call.Repository, &repository) != nil {
			continue
		}
		seen[call.Repository] = true
		if listed, err := catalogue.Read(ctx, a.api, &repository); err == nil && !listed.Time.IsZero() {
			a.awaitListing(ctx, &repository, listed.Time)
		}
	}
}
