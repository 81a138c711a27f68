package cli

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/access"
	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/restic"
)

// chosenRepository is the repository that --repository means.
type chosenRepository struct {
	// name is empty for a URL, until it has been registered.
	name   string
	restic *restic.Client
	// account opens a URL in a cluster. lent means that it is a copy of another namespace's Repository.
	account string
	lent    bool
	// direct reads it from this machine, where the cluster can run no worker yet.
	direct *restic.Client
}

// labelLent marks such a copy.
const labelLent = "belay.dev/lent"

func (a *app) bindRepository(cmd *cobra.Command, into *string, usage string) {
	cmd.Flags().StringVarP(into, "repository", "r", "", "a Repository's name, or a URL in restic's syntax"+usage)
	completeFlag(cmd, "repository", a.completeNames("repository", cobra.ShellCompDirectiveDefault))
}

func (a *app) chooseRepository(ctx context.Context, given string, mayCreate bool) (*chosenRepository, error) {
	if given = cmp.Or(given, os.Getenv("RESTIC_REPOSITORY")); given == "" {
		return nil, usagef("there is no repository; give one with --repository NAME|URL, or set RESTIC_REPOSITORY")
	}
	reader, err := a.restic(ctx)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(given, "/:") || strings.HasPrefix(given, ".") {
		return &chosenRepository{restic: reader}, a.complete(ctx, reader, given, "", mayCreate)
	}
	var stored v1alpha1.Repository
	if err := a.get(ctx, given, &stored); problem.Is(err, problem.NotFound) && !a.inCluster() {
		return nil, fmt.Errorf("%w (for a folder, write ./%s)", err, given)
	} else if err != nil {
		return nil, err
	}
	if a.inCluster() {
		reader.Repository.URL = stored.Spec.URL // only workers need its Secret
		return &chosenRepository{name: given, restic: reader}, nil
	}
	reader.Repository, err = access.Load(ctx, a.api, &stored, ambient())
	return &chosenRepository{name: given, restic: reader}, err
}

// complete gives a client its repository: a URL, and the caller's credentials for that.
func (a *app) complete(ctx context.Context, reader *restic.Client, url, caFile string, mayCreate bool) (err error) {
	options := reader.Repository.Options
	if reader.Repository, err = a.fromEnvironment(url, caFile); err != nil {
		return err
	}
	reader.Repository.Options = options
	if reader.Repository.Password, err = a.password(ctx, reader, mayCreate); err != nil {
		return err
	}
	return reader.Repository.Check()
}

// register returns the name of a Repository for a URL. There is one for each
// password tried, so that a wrong one fails and never replaces the right one.
func (a *app) register(ctx context.Context, chosen *chosenRepository) (string, error) {
	if chosen.name != "" {
		return chosen.name, nil
	}
	if err := a.connect(ctx); err != nil {
		return "", err
	}
	base := fmt.Sprintf("url-%.5x", sha256.Sum256([]byte(chosen.restic.Repository.URL+chosen.account)))
	for slot := 1; chosen.name == ""; slot++ {
		name := base
		if slot > 1 {
			name = fmt.Sprintf("%s-%d", base, slot)
		}
		taken, err := a.takeSlot(ctx, name, chosen)
		if err != nil {
			return "", err
		}
		if taken {
			chosen.name = name
		}
	}
	return chosen.name, nil
}

func (a *app) takeSlot(ctx context.Context, name string, chosen *chosenRepository) (bool, error) {
	reader, wanted, labels := chosen.restic, chosen.restic.Repository, map[string]string{v1alpha1.LabelImplicit: "true"}
	if chosen.lent {
		labels[labelLent] = "true"
	}
	secret := &corev1.Secret{Data: access.SecretData(wanted), ObjectMeta: metav1.ObjectMeta{
		Namespace: a.namespace, Name: name, Labels: map[string]string{v1alpha1.LabelDeleteWithOwner: "true"},
	}}
	stored := &corev1.Secret{}
	err := a.api.Create(ctx, secret.DeepCopy())
	if apierrors.IsAlreadyExists(err) {
		if err = a.api.Get(ctx, client.ObjectKeyFromObject(secret), stored); err != nil || string(stored.Data[v1alpha1.SecretKeyPassword]) != wanted.Password {
			return false, client.IgnoreNotFound(err)
		}
		if !maps.EqualFunc(stored.Data, secret.Data, bytes.Equal) {
			if a.inCluster() {
				return false, nil // nothing here can try the new keys, so they get a Repository of their own
			}
			// Keys rotate, but a running backup may rely on the stored ones, so new ones have to work first.
			if _, err = reader.Open(ctx); err == nil || problem.Is(err, problem.RepositoryMissing) {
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
		Spec: access.Spec(wanted, name, chosen.account),
	}))
}

// forgetWrongPassword removes what register made for a password that opened nothing.
func (a *app) forgetWrongPassword(ctx context.Context, set *v1alpha1.ActionSet) {
	var repository v1alpha1.Repository
	if a.get(ctx, set.Spec.Actions[0].Repository, &repository) == nil {
		a.forgetUnopened(ctx, &repository)
	}
}

func (a *app) forgetUnopened(ctx context.Context, repository *v1alpha1.Repository) {
	if repository.Labels[v1alpha1.LabelImplicit] != "" && repository.Status.ID == "" {
		_ = a.remove(ctx, repository, true) // only tidiness depends on it
	}
}
