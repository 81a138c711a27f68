// Package history stores a Module's revisions in Secrets. A chart's revisions are Helm's own. Revisions of manifests have the same
// format under another name, which Helm does not list.
package history

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
)

// ErrExists means that a revision of that number is stored already.
var ErrExists = driver.ErrReleaseExists

// Revision is one install or upgrade.
type Revision = *release.Release

// Store is the revisions of one release.
type Store struct {
	Secrets corev1client.SecretInterface
	Name    string
	Helm    bool
}

func (s Store) key(number int) string {
	if s.Helm {
		return fmt.Sprintf("sh.helm.release.v1.%s.v%d", s.Name, number)
	}
	return fmt.Sprintf("dev.belay.revision.v1.%s.v%d", s.Name, number)
}

func (s Store) owner() string {
	if s.Helm {
		return "helm"
	}
	return "belay"
}

// contextSecrets gives Helm's driver a context, which the driver lacks.
type contextSecrets struct {
	corev1client.SecretInterface
	ctx   context.Context
	store Store
}

func (s Store) driver(ctx context.Context) *driver.Secrets {
	return driver.NewSecrets(contextSecrets{s.Secrets, ctx, s})
}

func (b contextSecrets) List(_ context.Context, options metav1.ListOptions) (*corev1.SecretList, error) {
	secrets, err := b.list(options)
	if err != nil {
		return nil, err
	}
	return secrets, checkStored(secrets.Items)
}

// list uses the API server's cache if that is current, since an uncached list may read every Secret of the namespace.
func (b contextSecrets) list(options metav1.ListOptions) (*corev1.SecretList, error) {
	cached, err := b.SecretInterface.List(b.ctx, metav1.ListOptions{LabelSelector: options.LabelSelector, ResourceVersion: "0"})
	if err != nil || b.current(cached.Items) {
		return cached, err
	}
	return b.SecretInterface.List(b.ctx, options)
}

// current reports whether the last of the revisions is as the server has it, and none follows it.
func (b contextSecrets) current(listed []corev1.Secret) bool {
	last, version := 0, ""
	for _, secret := range listed {
		if number, _ := strconv.Atoi(secret.Labels["version"]); number > last {
			last, version = number, secret.ResourceVersion
		}
	}
	if last > 0 {
		if stored, err := b.Get(b.ctx, b.store.key(last), metav1.GetOptions{}); err != nil || stored.ResourceVersion != version {
			return false
		}
	}
	_, err := b.Get(b.ctx, b.store.key(last+1), metav1.GetOptions{})
	return apierrors.IsNotFound(err)
}

func (b contextSecrets) Create(_ context.Context, secret *corev1.Secret, options metav1.CreateOptions) (*corev1.Secret, error) {
	if len(secret.Data["release"]) > corev1.MaxSecretSize {
		return nil, errs.New(errs.Invalid,
			"the revision is too large to store: over 1 MiB compressed; leave files out of it, or divide it into several Modules")
	}
	if _, err := measure(secret); err != nil {
		return nil, errs.New(errs.Invalid, "the revision cannot be stored: %v", err)
	}
	return b.SecretInterface.Create(b.ctx, b.mark(secret), options)
}

func (b contextSecrets) Update(_ context.Context, secret *corev1.Secret, options metav1.UpdateOptions) (*corev1.Secret, error) {
	return b.SecretInterface.Update(b.ctx, b.mark(secret), options)
}

func (b contextSecrets) mark(secret *corev1.Secret) *corev1.Secret {
	secret.Labels["owner"] = b.store.owner()
	if !b.store.Helm {
		secret.Type = "belay.dev/revision.v1"
	}
	return secret
}

// List returns the revisions, oldest first.
func (s Store) List(ctx context.Context) (History, error) {
	found, err := s.driver(ctx).Query(map[string]string{"owner": s.owner(), "name": s.Name})
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, trimDriverPrefix(err)
	}
	var revisions History
	for _, each := range found {
		if revision, ok := each.(Revision); ok && revision.Info != nil {
			revisions = append(revisions, revision)
		}
	}
	slices.SortFunc(revisions, func(a, b Revision) int { return a.Version - b.Version })
	return revisions, nil
}

// Create stores a new revision.
func (s Store) Create(ctx context.Context, revision Revision) error {
	err := s.driver(ctx).Create(s.key(revision.Version), revision)
	if errors.Is(err, ErrExists) {
		return fmt.Errorf("the Secret %s exists already: %w", s.key(revision.Version), err)
	}
	return trimDriverPrefix(err)
}

// Update stores a revision's changes.
func (s Store) Update(ctx context.Context, revision Revision) error {
	err := s.driver(ctx).Update(s.key(revision.Version), revision)
	if apierrors.IsNotFound(err) {
		return s.Create(ctx, revision)
	}
	return trimDriverPrefix(err)
}

// Delete removes a revision that may be gone already.
func (s Store) Delete(ctx context.Context, revision Revision) error {
	return client.IgnoreNotFound(s.Secrets.Delete(ctx, s.key(revision.Version), metav1.DeleteOptions{}))
}

// trimDriverPrefix drops the driver's prefix from an error, such as "query: failed to query with labels".
func trimDriverPrefix(err error) error {
	if inner := errors.Unwrap(err); inner != nil && strings.Contains(err.Error(), ": failed to ") {
		return inner
	}
	return err
}

// History is a release's revisions, oldest first.
type History []Revision

// Latest returns the last revision, or nil.
func (h History) Latest() Revision {
	if len(h) == 0 {
		return nil
	}
	return h[len(h)-1]
}

// Find returns the revision of a number, or nil.
func (h History) Find(number int) Revision {
	if i := slices.IndexFunc(h, func(r Revision) bool { return r.Version == number }); i >= 0 {
		return h[i]
	}
	return nil
}

// Standing returns the revisions that may have objects in the cluster: the last that was deployed, and all after it.
func (h History) Standing() History {
	for i, revision := range slices.Backward(h) {
		switch revision.Info.Status {
		case common.StatusDeployed:
			return h[i:]
		case common.StatusUninstalled:
			return h[i+1:]
		}
	}
	return h
}

// Installed reports whether the release has got beyond its first install.
func (h History) Installed() bool {
	return slices.ContainsFunc(h.Standing(), func(r Revision) bool {
		return r.Info.Status == common.StatusDeployed || r.Info.Status == common.StatusSuperseded
	})
}
