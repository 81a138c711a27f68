package repo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/await"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/protect/access"
)

// Register returns the name of a Repository for a URL, and creates one if need be.
// There is one for each password tried, so that a wrong password fails and never replaces the right one.
func Register(ctx context.Context, e *env.Env, chosen *Repository) (string, error) {
	if chosen.Name != "" {
		return chosen.Name, nil
	}
	if err := e.Connect(ctx); err != nil {
		return "", err
	}
	base := fmt.Sprintf("url-%.5x", sha256.Sum256([]byte(chosen.Restic.Repository.Describe()+chosen.ServiceAccount)))
	for slot := 1; chosen.Name == ""; slot++ {
		name := base
		if slot > 1 {
			name = fmt.Sprintf("%s-%d", base, slot)
		}
		taken, err := tryRegisterAs(ctx, e, name, chosen)
		if err != nil {
			return "", err
		}
		if taken {
			chosen.Name = name
		}
	}
	return chosen.Name, nil
}

// tryRegisterAs creates or reuses the Repository with a name. It returns false if the name belongs to other credentials.
func tryRegisterAs(ctx context.Context, e *env.Env, name string, chosen *Repository) (bool, error) {
	reader := chosen.Restic
	wanted := chosen.Restic.Repository
	labels := map[string]string{v1alpha1.LabelImplicit: "true"}
	if chosen.Copied {
		labels[v1alpha1.LabelLent] = "true"
	}
	secret := &corev1.Secret{Data: access.SecretData(wanted), ObjectMeta: metav1.ObjectMeta{
		Namespace: e.Namespace, Name: name, Labels: map[string]string{v1alpha1.LabelDeleteWithOwner: "true"},
	}}
	stored := &corev1.Secret{}
	err := e.API.Create(ctx, secret.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		err = e.API.Get(ctx, client.ObjectKeyFromObject(secret), stored)
		if err != nil || string(stored.Data[v1alpha1.SecretKeyPassword]) != wanted.Password {
			return false, client.IgnoreNotFound(err)
		}
		if !maps.EqualFunc(stored.Data, secret.Data, bytes.Equal) {
			if e.InCluster() {
				return false, nil // nothing here can try the new keys, so they get a Repository of their own
			}
			// Keys rotate, but a running backup may rely on the stored ones, so new ones have to work first.
			if _, err = reader.Open(ctx); err == nil || errs.Is(err, errs.RepositoryMissing) {
				err = e.API.Update(ctx, secret)
			}
		}
	}
	if err != nil {
		return false, err
	}
	spec := access.Spec(wanted, name, chosen.ServiceAccount)
	spec.CopyOf = chosen.CopyOf
	return true, client.IgnoreAlreadyExists(e.API.Create(ctx, &v1alpha1.Repository{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: e.Namespace, Name: name, Labels: labels, Finalizers: []string{v1alpha1.Finalizer},
		},
		Spec: spec,
	}))
}

// DeleteAfterWrongPassword deletes the Repository that Register created for a run whose password was wrong.
func DeleteAfterWrongPassword(ctx context.Context, e *env.Env, set *v1alpha1.ActionSet) {
	var repository v1alpha1.Repository
	if e.Get(ctx, set.Spec.Actions[0].Repository, &repository) == nil {
		deleteIfNeverOpened(ctx, e, &repository)
	}
}

func deleteIfNeverOpened(ctx context.Context, e *env.Env, repository *v1alpha1.Repository) {
	if repository.Labels[v1alpha1.LabelImplicit] != "" && repository.Status.ID == "" {
		_ = await.Delete(ctx, e, repository, true) // A Repository that is left behind does no harm.
	}
}
