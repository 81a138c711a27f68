// Package catalogue keeps what workers have listed of a repository in a ConfigMap beside its Repository,
// so that backups can be listed and judged with neither restic, the password nor a route to the store.
package catalogue

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/backup"
)

const (
	dataKey = "catalogue.json.gz"
	// maxBytes is below the 1 MiB limit of a ConfigMap.
	maxBytes = 1000 << 10
	// clockSkew is how far the clocks of two nodes may differ.
	clockSkew = time.Minute
)

func configMapOf(repository metav1.Object) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{
		Namespace: repository.GetNamespace(), Name: fmt.Sprintf("belay-catalogue-%s", repository.GetUID()),
		Labels: map[string]string{"app.kubernetes.io/managed-by": "belay", "app.kubernetes.io/component": "catalogue"},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "Repository", Name: repository.GetName(), UID: repository.GetUID(),
		}},
	}}
}

func read(ctx context.Context, c client.Reader, stored *corev1.ConfigMap) (backup.Listed, error) {
	err := client.IgnoreNotFound(c.Get(ctx, client.ObjectKeyFromObject(stored), stored))
	return unpack(stored), err
}

func unpack(stored *corev1.ConfigMap) backup.Listed {
	listed, err := protocol.Unpack[backup.Listed](stored.BinaryData[dataKey])
	if err != nil {
		return backup.Listed{} // it is only a copy, and the next listing replaces it
	}
	return listed
}

// Read returns a Repository's catalogue. If there is none, its time is zero.
func Read(ctx context.Context, c client.Reader, repository metav1.Object) (backup.Listed, error) {
	return read(ctx, c, configMapOf(repository))
}

// ReadChanged returns a Repository's catalogue with its version, unless there is none or it still has the known version.
func ReadChanged(ctx context.Context, c client.Reader, repository metav1.Object, known string) (listed backup.Listed, version string, err error) {
	stored := configMapOf(repository)
	if err := c.Get(ctx, client.ObjectKeyFromObject(stored), stored); err != nil || stored.ResourceVersion == known {
		return listed, "", client.IgnoreNotFound(err)
	}
	return unpack(stored), stored.ResourceVersion, nil
}

// Intact returns what earlier listings have found out about a Repository's copied snapshots.
// If that cannot be read, the next listing finds it out again.
func Intact(ctx context.Context, c client.Reader, repository *v1alpha1.Repository) map[string]bool {
	if listing := repository.Status.Listing; listing == nil || !listing.HasCopies {
		return nil
	}
	listed, _ := Read(ctx, c, repository)
	return listed.Intact
}

// Store writes a catalogue. If a later one is stored already, it takes only the record that came with this one.
func Store(ctx context.Context, c client.Client, repository metav1.Object, listed backup.Listed) error {
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error { return store(ctx, c, repository, listed) })
}

func store(ctx context.Context, c client.Client, repository metav1.Object, listed backup.Listed) error {
	listed.Backups = slices.Clone(listed.Backups) // Shorten works in place
	stored := configMapOf(repository)
	before, err := read(ctx, c, stored)
	if err != nil {
		return err
	}
	// A listing from the future was made under a wrong clock, and must not keep out all others.
	if before.Time.After(listed.Time) && before.Time.Before(time.Now().Add(clockSkew)) {
		if listed.Record == nil {
			return nil
		}
		before.Record = listed.Record
		listed = before
	}
	if listed.Record == nil {
		listed.Record = before.Record
	}
	packed := protocol.Pack(listed)
	for len(packed) > maxBytes {
		if len(listed.Backups) == 0 {
			listed.Record, listed.Intact, listed.Unreadable = nil, nil, listed.Unreadable[:min(len(listed.Unreadable), 1)]
		}
		listed.Shorten(repository.GetNamespace())
		packed = protocol.Pack(listed)
	}
	stored.BinaryData = map[string][]byte{dataKey: packed}
	if stored.ResourceVersion == "" {
		return c.Create(ctx, stored)
	}
	return c.Update(ctx, stored)
}
