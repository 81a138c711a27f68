// Package installation keeps the UUID with which an installation marks what it creates.
package installation

import (
	"cmp"
	"context"
	"fmt"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Namespace is the default namespace for what belongs to the installation as a whole.
const Namespace = "belay-system"

// StateLabel marks the ConfigMaps of that namespace which the operator watches, and says what each is.
const StateLabel = "belay.dev/state"

const (
	objectName = "installation"
	idKey      = "id"
)

// Read returns the installation's id, or nothing if that cannot be read.
func Read(ctx context.Context, c client.Reader, namespace string) string {
	var stored corev1.ConfigMap
	_ = c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: objectName}, &stored)
	return stored.Data[idKey]
}

// Ensure returns the installation's id, which it makes the first time.
// A wanted id replaces the stored one, so that a rebuilt installation resumes a lost one's work.
func Ensure(ctx context.Context, c client.Client, namespace, wanted string) (string, error) {
	if wanted != "" {
		parsed, err := uuid.Parse(wanted)
		if err != nil {
			return "", fmt.Errorf("the installation id %q is not a UUID; `belay backups -o yaml` shows that of each backup", wanted)
		}
		wanted = parsed.String()
	}
	stored := &corev1.ConfigMap{}
	stored.Namespace, stored.Name = namespace, objectName
	err := c.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	id := cmp.Or(wanted, stored.Data[idKey], uuid.NewString())
	if id == stored.Data[idKey] {
		return id, nil
	}
	stored.Data = map[string]string{idKey: id}
	if apierrors.IsNotFound(err) {
		if err = c.Create(ctx, stored); apierrors.IsAlreadyExists(err) {
			return Ensure(ctx, c, namespace, wanted) // another replica came first
		}
		return id, err
	}
	return id, c.Update(ctx, stored)
}
