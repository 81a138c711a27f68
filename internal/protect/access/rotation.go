package access

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

// PasswordKey is the key of a Secret that holds a password. During a rotation, a key beside it holds the other password.
type PasswordKey struct {
	Secret client.ObjectKey
	Key    string
}

// FindPassword returns where a Repository takes its password from.
func FindPassword(ctx context.Context, reader client.Reader, repository *v1alpha1.Repository) (PasswordKey, error) {
	found, err := fetch(ctx, reader, repository)
	from, key := found.passwordSource(&repository.Spec)
	if err == nil && from.kind != kindSecret {
		err = errs.New(errs.Invalid, "the Repository %s takes its password from the ConfigMap %s; move it into a Secret", repository.Name, from.name)
	}
	return PasswordKey{Secret: client.ObjectKey{Namespace: repository.Namespace, Name: from.name}, Key: key}, err
}

// passwordSource follows the precedence of values.
func (c contents) passwordSource(spec *v1alpha1.RepositorySpec) (from source, key string) {
	from, key = source{kindSecret, spec.SecretRef.Name}, v1alpha1.SecretKeyPassword
	for _, each := range spec.EnvFrom {
		s, _ := envSource(each)
		for name := range c[s].data {
			if each.Prefix+name == PasswordVariable {
				from, key = s, name
			}
		}
	}
	for _, each := range spec.KeysFrom {
		s, ref := keySource(each)
		if _, found := c[s].data[ref.Key]; found && each.Name == v1alpha1.SecretKeyPassword {
			from, key = s, ref.Key
		}
	}
	return from, key
}

// rotation returns the change of password that is under way, or nil.
func (c contents) rotation(spec *v1alpha1.RepositorySpec, password string) *restic.Rotation {
	from, key := c.passwordSource(spec)
	if next := c[from].data[key+v1alpha1.SuffixNext]; next != "" {
		return &restic.Rotation{Old: password, New: next}
	}
	if previous := c[from].data[key+v1alpha1.SuffixPrevious]; previous != "" {
		return &restic.Rotation{Old: previous, New: password}
	}
	return nil
}
