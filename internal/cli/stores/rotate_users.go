package stores

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/protect/access"
	"belay.dev/belay/internal/storage/restic"
)

// user is a Repository, with where its password is.
type user struct {
	*v1alpha1.Repository
	password access.PasswordKey
	loaded   restic.Repository
}

func readUser(ctx context.Context, e *env.Env, repository *v1alpha1.Repository) (u user, err error) {
	u.Repository = repository
	if u.loaded, err = access.Load(ctx, e.API, repository, true); err != nil {
		return u, err
	}
	u.password, err = access.FindPassword(ctx, e.API, repository)
	return u, err
}

// usersOfPassword returns first and the Repositories that a change of its password would break: those that share a Secret's key with one
// of them, and those that open the same repository as one of them with the same password.
func usersOfPassword(ctx context.Context, e *env.Env, first user) ([]user, error) {
	var all v1alpha1.RepositoryList
	err := e.API.List(ctx, &all)
	if apierrors.IsForbidden(err) {
		e.Infof("Warning: you may not list other namespaces. A Repository there that has this password needs the new one afterwards.")
		err = e.API.List(ctx, &all, client.InNamespace(e.Namespace))
	}
	if err != nil {
		return nil, err
	}
	passwords := []string{first.loaded.Password}
	if begun := first.loaded.Rotation; begun != nil {
		passwords = []string{begun.Old, begun.New}
	}
	users, seen := []user{first}, map[string]bool{string(first.UID): true}
	for i := 0; i < len(users); i++ {
		known := users[i]
		for r := range all.Items {
			other := &all.Items[r]
			sameRepository := other.Status.ID == known.Status.ID && other.Status.ID != ""
			if seen[string(other.UID)] || !sameRepository && (other.Namespace != known.Namespace || !access.ReadsSecret(other, known.password.Secret.Name)) {
				continue
			}
			u, err := readUser(ctx, e, other)
			switch {
			case errs.Is(err, errs.NotFound), errs.Is(err, errs.MissingKey): // It has no password to break.
			case err != nil:
				return nil, fmt.Errorf("nothing was changed, since the Repository %s/%s may have the same password: %w", other.Namespace, other.Name, err)
			case u.password == known.password || sameRepository && slices.Contains(passwords, u.loaded.Password):
				users, seen[string(other.UID)] = append(users, u), true
			}
		}
	}
	return users, nil
}
