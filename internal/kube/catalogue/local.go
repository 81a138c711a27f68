package catalogue

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/malformed"
	"belay.dev/belay/internal/storage/backup"
)

// This file is for standalone mode. There all Repositories belong to one user, so what is listed through one counts for
// every other that names the same repository. In a cluster, one namespace never writes into another.

// At returns the Repositories that were last opened at an endpoint. place is its hash, as in status.
func At(ctx context.Context, c client.Client, endpoint string) ([]v1alpha1.Repository, error) {
	var all v1alpha1.RepositoryList
	err := malformed.SkipQuietly(c).List(ctx, &all)
	return slices.DeleteFunc(all.Items, func(repository v1alpha1.Repository) bool {
		return repository.Status.Place != endpoint || repository.Status.ID == "" || !repository.DeletionTimestamp.IsZero()
	}), err
}

// Share stores a listing for each of the Repositories that has the id, and tells their controller.
func Share(ctx context.Context, c client.Client, repositories []v1alpha1.Repository, id string, listed backup.Listed) error {
	var failures []error
	for i := range repositories {
		repository := &repositories[i]
		if repository.Status.ID != id {
			continue
		}
		err := Store(ctx, c, repository, listed)
		if err == nil {
			before := repository.DeepCopy()
			metav1.SetMetaDataAnnotation(&repository.ObjectMeta, v1alpha1.AnnotationListed, listed.Time.UTC().Format(time.RFC3339Nano))
			err = c.Patch(ctx, repository, client.MergeFrom(before))
		}
		failures = append(failures, client.IgnoreNotFound(err))
	}
	return errors.Join(failures...)
}

// ShareFrom shares a listing that a worker has made through a Repository.
func ShareFrom(ctx context.Context, c client.Client, through metav1.Object, listed backup.Listed) error {
	var repository v1alpha1.Repository
	err := c.Get(ctx, client.ObjectKey{Namespace: through.GetNamespace(), Name: through.GetName()}, &repository)
	if err != nil || repository.UID != through.GetUID() {
		return client.IgnoreNotFound(err)
	}
	repositories, err := At(ctx, c, repository.Status.Place)
	if err != nil {
		return err
	}
	return Share(ctx, c, repositories, repository.Status.ID, listed)
}

// Delete removes a Repository's catalogue, as a cluster's garbage collector would.
func Delete(ctx context.Context, c client.Client, repository metav1.Object) error {
	return client.IgnoreNotFound(c.Delete(ctx, configMapOf(repository)))
}
