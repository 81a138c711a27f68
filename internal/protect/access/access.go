// Package access translates between a Repository with its Secrets and what restic needs.
package access

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/storage/restic"
)

const (
	// PasswordVariable is the password's name in envFrom.
	PasswordVariable   = "RESTIC_PASSWORD"
	clientCertVariable = "RESTIC_TLS_CLIENT_CERT"
)

// Load reads a Repository's Secrets and ConfigMaps. A permanent error is for the user to fix; any other error may be transient.
func Load(ctx context.Context, reader client.Reader, repository *v1alpha1.Repository, ambient bool) (restic.Repository, error) {
	location, err := restic.ParseLocation(repository.Spec.URL, "/")
	if err != nil {
		return restic.Repository{}, err
	}
	found, err := fetch(ctx, reader, repository)
	if err != nil {
		return restic.Repository{}, err
	}
	values, err := found.values(repository, location)
	if err != nil {
		return restic.Repository{}, err
	}
	loaded := restic.Repository{URL: location.String(), Options: repository.Spec.Options, Ambient: ambient, Env: map[string]string{}}
	for name, value := range values {
		switch name {
		case v1alpha1.SecretKeyPassword:
			loaded.Password = value
		case v1alpha1.SecretKeyCA:
			loaded.CA = value
		case v1alpha1.KeyClientCert, v1alpha1.KeyClientKey:
		case v1alpha1.SecretKeyPassword + v1alpha1.SuffixNext, v1alpha1.SecretKeyPassword + v1alpha1.SuffixPrevious:
		default:
			loaded.Env[name] = trimmed(value)
		}
	}
	if takes(&repository.Spec, v1alpha1.KeyClientCert) {
		// restic wants the certificate and its key in one file.
		loaded.Env[clientCertVariable] = trimmed(values[v1alpha1.KeyClientCert]) + "\n" + trimmed(values[v1alpha1.KeyClientKey])
	}
	loaded.AsOf = metatime.Time(repository.Spec.AsOf)
	loaded.Rotation = found.rotation(&repository.Spec, loaded.Password)
	loaded.Lock, err = LockOf(repository)
	return loaded, cmp.Or(err, loaded.Check())
}

// LockOf returns a Repository's Object Lock, or nil if it has none. If the spec names no mode, that is the one that was last used.
func LockOf(repository *v1alpha1.Repository) (*objectstore.Lock, error) {
	lock := repository.Spec.Lock
	if lock == nil {
		return nil, nil
	}
	period, err := budget.Parse(string(lock.Period))
	return &objectstore.Lock{Period: period, Mode: cmp.Or(lock.Mode, ptr.Deref(repository.Status.Lock, v1alpha1.LockStatus{}).Mode)}, err
}

// trimmed drops the line break that ends a value which was made from a file, as restic itself would.
func trimmed(value string) string { return strings.TrimRight(value, "\r\n") }

func takes(spec *v1alpha1.RepositorySpec, name string) bool {
	return slices.ContainsFunc(spec.KeysFrom, func(key v1alpha1.KeySource) bool { return key.Name == name })
}

// Spec returns the spec of a Repository whose Secret holds SecretData.
func Spec(repository restic.Repository, secret, account string) v1alpha1.RepositorySpec {
	spec := v1alpha1.RepositorySpec{
		URL: repository.URL, SecretRef: v1alpha1.LocalReference{Name: secret}, Options: repository.Options, ServiceAccountName: v1alpha1.AccountName(account),
		AsOf: metatime.Micro(repository.AsOf),
	}
	if trimmed(repository.Password) != repository.Password { // secretRef alone would trim the password's line break
		spec.KeysFrom = []v1alpha1.KeySource{{
			Name: v1alpha1.SecretKeyPassword, SecretKeyRef: v1alpha1.KeyReference{Name: secret, Key: v1alpha1.SecretKeyPassword},
		}}
	}
	return spec
}

// SecretData returns the content of a Secret from which Load reads the same repository back.
func SecretData(repository restic.Repository) map[string][]byte {
	data := map[string][]byte{v1alpha1.SecretKeyPassword: []byte(repository.Password)}
	if repository.CA != "" {
		data[v1alpha1.SecretKeyCA] = []byte(repository.CA)
	}
	for name, value := range repository.Env {
		data[name] = []byte(value)
	}
	return data
}

// CheckHome refuses a location that workers cannot keep data in: a local directory in a cluster, or a PVC standalone.
func CheckHome(url string, cluster bool) error {
	location, err := restic.ParseLocation(url, "/")
	pvc, _ := restic.PVCOf(url)
	switch {
	case err != nil:
		return err
	case cluster && location.Backend == restic.Local:
		return errs.New(errs.Invalid,
			"the repository %s is a directory, which would go with the worker's pod; in a cluster use a store or claim:NAME, or add --local", url)
	case !cluster && location.Backend == restic.OnPVC:
		return errs.New(errs.Invalid, "the repository %s is on a PVC, which only a cluster has; give the directory where its volume is mounted", url)
	case location.Backend == restic.OnPVC && len(validation.IsDNS1123Subdomain(pvc)) > 0:
		return errs.New(errs.Invalid, "%q cannot name a PVC; write the URL as claim:NAME or claim:NAME/DIRECTORY", pvc)
	}
	return nil
}

// CheckKeys refuses a client certificate in keysFrom when running standalone, where workers have no way to hand it to restic.
func CheckKeys(spec *v1alpha1.RepositorySpec, cluster bool) error {
	if cluster || !takes(spec, v1alpha1.KeyClientCert) {
		return nil
	}
	return errs.New(errs.Invalid, "keysFrom takes %s only in a cluster; put the certificate and its key into one file, and its path into %s",
		v1alpha1.KeyClientCert, clientCertVariable)
}
