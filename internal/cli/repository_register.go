package cli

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
	"belay.dev/belay/internal/protect/access"
)

// labelCopied marks a copy of another namespace's Repository.
const labelCopied = "belay.dev/lent"

// register returns the name of a Repository for a URL, and creates one if need be.
// There is one for each password tried, so that a wrong password fails and never replaces the right one.
func (a *app) register(ctx context.Context, chosen *chosenRepository) (string, error) {
	if chosen.name != "" {
		return chosen.name, nil
	}
	if err := a.connect(ctx); err != nil {
		return "", err
	}
	base := fmt.Sprintf("url-%.5x", sha256.Sum256([]byte(chosen.restic.Repository.URL+chosen.serviceAccount)))
	for slot := 1; chosen.name == ""; slot++ {
		name := base
		if slot > 1 {
			name = fmt.Sprintf("%s-%d", base, slot)
		}
		taken, err := a.tryRegisterAs(ctx, name, chosen)
		if err != nil {
			return "", err
		}
		if taken {
			chosen.name = name
		}
	}
	return chosen.name, nil
}

// tryRegisterAs creates or reuses the Repository with a name. It returns false if the name belongs to other credentials.
func (a *app) tryRegisterAs(ctx context.Context, name string, chosen *chosenRepository) (bool, error) {
	reader := chosen.restic
	wanted := chosen.restic.Repository
	labels := map[string]string{v1alpha1.LabelImplicit: "true"}
	if chosen.copied {
		labels[labelCopied] = "true"
	}
	secret := &corev1.Secret{Data: access.SecretData(wanted), ObjectMeta: metav1.ObjectMeta{
		Namespace: a.namespace, Name: name, Labels: map[string]string{v1alpha1.LabelDeleteWithOwner: "true"},
	}}
	stored := &corev1.Secret{}
	err := a.api.Create(ctx, secret.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		err = a.api.Get(ctx, client.ObjectKeyFromObject(secret), stored)
		if err != nil || string(stored.Data[v1alpha1.SecretKeyPassword]) != wanted.Password {
			return false, client.IgnoreNotFound(err)
		}
		if !maps.EqualFunc(stored.Data, secret.Data, bytes.Equal) {
			if a.inCluster() {
				return false, nil // nothing here can try the new keys, so they get a Repository of their own
			}
			// Keys rotate, but a running backup may rely on the stored ones, so new ones have to work first.
			if _, err = reader.Open(ctx); err == nil || errs.Is(err, errs.RepositoryMissing) {
				err = a.api.Update(ctx, secret)
			}
		}
	}
	if err != nil {
		return false, err
	}
	return true, client.IgnoreAlreadyExists(a.api.Create(ctx, &v1alpha1.Repository{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: a.namespace, Name: name, Labels: labels, Finalizers: []string{v1alpha1.Finalizer},
		},
		Spec: access.Spec(wanted, name, chosen.serviceAccount),
	}))
}

// deleteAfterWrongPassword deletes the Repository that Register created for a run whose password was wrong.
func (a *app) deleteAfterWrongPassword(ctx context.Context, set *v1alpha1.ActionSet) {
	var repository v1alpha1.Repository
	if a.get(ctx, set.Spec.Actions[0].Repository, &repository) == nil {
		a.deleteIfNeverOpened(ctx, &repository)
	}
}

func (a *app) deleteIfNeverOpened(ctx context.Context, repository *v1alpha1.Repository) {
	if repository.Labels[v1alpha1.LabelImplicit] != "" && repository.Status.ID == "" {
		_ = a.deleteObject(ctx, repository, true) // A Repository that is left behind does no harm.
	}
}
