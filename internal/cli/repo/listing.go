package repo

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// listingTimeout is how long a command waits for the operator to show a listing in status.
const listingTimeout = 5 * time.Second

// StoreListing checks the copied snapshots in a listing that this command has made standalone, and stores the listing for status.
// The listing is usable even if that fails.
func StoreListing(ctx context.Context, e *env.Env, reader *restic.Client, listed *backup.Listed) error {
	repositories, err := catalogue.At(ctx, e.API, reader.Repository.Endpoint(""))
	var known map[string]bool
	if len(repositories) > 0 {
		known = catalogue.Intact(ctx, e.API, &repositories[0])
	}
	listed.CheckLikelyRepairs(ctx, reader, known)
	if err != nil || len(repositories) == 0 {
		return err
	}
	id, err := idOfListed(ctx, e, reader, &repositories[0], *listed)
	if err != nil {
		return err
	}
	if known := repositories[0]; known.Status.ID != "" && !slices.ContainsFunc(repositories, func(r v1alpha1.Repository) bool { return r.Status.ID == id }) {
		e.Infof("Warning: %s now holds the repository %.10s, not %.10s, so these are not the backups of the Repository %s; mount the right disk.",
			known.Spec.URL, id, known.Status.ID, known.Name)
	}
	if err := catalogue.Share(ctx, e.API, repositories, id, *listed); err != nil {
		return err
	}
	for i := range repositories {
		if repositories[i].Status.ID == id {
			awaitListing(ctx, e, &repositories[i], listed.Time)
		}
	}
	return nil
}

// idOfListed returns the id of a listed repository. It does not run restic if the listing has a snapshot that the Repository is known to have.
func idOfListed(ctx context.Context, e *env.Env, reader *restic.Client, repository *v1alpha1.Repository, listed backup.Listed) (string, error) {
	before, err := catalogue.Read(ctx, e.API, repository)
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
func awaitListing(ctx context.Context, e *env.Env, repository *v1alpha1.Repository, since time.Time) {
	ctx, cancel := context.WithTimeout(ctx, listingTimeout)
	defer cancel()
	// The command has its result even if the status is not updated in time.
	_ = e.Watch(ctx, repository, func() bool {
		listing := repository.Status.Listing
		return listing != nil && !listing.Time.Time.Before(since.Truncate(time.Microsecond))
	})
}

// awaitListingsOf waits until status shows what the workers of a finished run have listed.
func awaitListingsOf(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet) {
	seen := map[string]bool{"": true}
	for _, call := range set.Spec.Actions {
		var repository v1alpha1.Repository
		if seen[call.Repository] || e.Get(ctx, call.Repository, &repository) != nil {
			continue
		}
		seen[call.Repository] = true
		if listed, err := catalogue.Read(ctx, e.API, &repository); err == nil && !listed.Time.IsZero() {
			awaitListing(ctx, e, &repository, listed.Time)
		}
	}
}
