package repository

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/report/overview"
)

// listedBy enqueues the Repositories for which a finished ActionSet may have stored a listing. The operator is not allowed to watch the
// ConfigMaps that hold listings.
func listedBy(_ context.Context, set *v1alpha1.ActionSet) []reconcile.Request {
	var requests []reconcile.Request
	for _, call := range set.Spec.Actions {
		if call.Repository != "" && set.Status.State.Finished() {
			requests = append(requests, loop.Request(set.Namespace, call.Repository))
		}
	}
	return requests
}

// readListing returns a summary of the stored listing. It returns the summary in status if there is no newer listing, or if the
// ServiceAccount may not read the listing.
func (c controller) readListing(ctx context.Context, f *facts) (*v1alpha1.Listing, error) {
	current := f.repository.Status.Listing
	if f.knownID() == "" {
		return current, nil
	}
	known := cmp.Or(current, &v1alpha1.Listing{}).Version
	listed, version, err := catalogue.ReadChanged(ctx, c.As(f.owner().ServiceAccount()), f.repository, known)
	if err != nil && !errs.IsPermanent(err) {
		return nil, err
	}
	if listed.Time.IsZero() {
		return current, nil
	}
	summary := overview.Owner{Namespace: f.repository.Namespace, Installation: c.Installation, Machine: c.Host}.Summarize(listed)
	summary.Version = version
	return summary, nil
}
