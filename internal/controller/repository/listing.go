package repository

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/report/overview"
)

// listedBy names the Repositories that a finished ActionSet may have stored a listing for. The operator may not watch those ConfigMaps.
func listedBy(_ context.Context, object client.Object) []reconcile.Request {
	set, _ := object.(*v1alpha1.ActionSet)
	var requests []reconcile.Request
	for _, call := range set.Spec.Actions {
		if call.Repository != "" && set.Status.State.Finished() {
			requests = append(requests, loop.Request(set.Namespace, call.Repository))
		}
	}
	return requests
}

// readListing returns the summary of the stored listing. That in status stays while there is no newer one, or the account may not read it.
func (c controller) readListing(ctx context.Context, f *facts) (*v1alpha1.Listing, error) {
	current, known := f.repository.Status.Listing, ""
	if f.id.Data == "" && f.worker.Result.RepositoryID == "" {
		return current, nil
	}
	if current != nil {
		known = current.Version
	}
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
