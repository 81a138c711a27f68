package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cloud/openstack"
	"belay.dev/belay/internal/kube/account"
)

// These are the keys of a Server's own Secret.
const (
	adminPasswordKey     = "adminPassword"
	encryptedPasswordKey = "encryptedPassword"
	consoleKey           = "consoleURL"
)

// credentialsMaxAge is how long a reading of the credentials is used. The operator is not allowed to watch Secrets, so it polls.
const credentialsMaxAge = time.Minute

func (f *objectFacts) serviceAccount() account.Account {
	return account.Account{Namespace: f.object.Namespace, Name: f.spec.ServiceAccountName.OrDefault()}
}

func (c *controller) readSecret(ctx context.Context, f *objectFacts, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := c.As(f.serviceAccount()).Get(ctx, client.ObjectKey{Namespace: f.object.Namespace, Name: name}, secret)
	if apierrors.IsNotFound(err) {
		err = errs.New(errs.NotFound, "there is no Secret %s; create it", name)
	}
	return secret, err
}

// readCredentials reads the Secret with the credentials when the last reading is too old, at the start of each operation, and in each
// reconcile of an operation that has no usable credentials.
func (c *controller) readCredentials(ctx context.Context, f *objectFacts, state *serverState) error {
	last := &state.secret
	source := fmt.Sprint(f.spec.Cloud, f.serviceAccount())
	fresh := last.source == source && f.now.Sub(last.at) < credentialsMaxAge && (!f.running() || last.err == nil && !last.at.Before(f.op.StartTime.Time))
	if fresh {
		return nil
	}
	secret, err := c.readSecret(ctx, f, f.spec.Cloud.SecretName)
	if err != nil && !errs.IsPermanent(err) {
		return err
	}
	switch {
	case err == nil:
		var credentials openstack.Credentials
		credentials, err = openstack.FromSecret(secret.Data, f.spec.Cloud.Name)
		if err != nil {
			err = fmt.Errorf("the Secret %s: %w", secret.Name, err)
			break
		}
		c.mu.Lock()
		c.useAccount(state, credentials)
		c.mu.Unlock()
	case f.deleting() && last.source == source && last.err == nil:
		err = nil // deleting a namespace deletes its Secrets, and the credentials in memory must still delete its servers
	}
	*last = secretReading{at: f.now, source: source, version: versionOf(secret), err: err}
	return nil
}

func (c *controller) userData(ctx context.Context, f *objectFacts) ([]byte, error) {
	from := f.spec.UserDataFrom
	if from == nil {
		return []byte(f.spec.UserData), nil
	}
	secret, err := c.readSecret(ctx, f, from.SecretName)
	key := cmp.Or(from.Key, v1alpha1.UserDataKey)
	data, found := secret.Data[key]
	switch {
	case err == nil && !found:
		hint := errs.Suggest(key, slices.Collect(maps.Keys(secret.Data)))
		err = errs.New(errs.MissingKey, "the Secret %s has no key %q; %s", from.SecretName, key, hint)
	case len(data) > openstack.MaxUserData:
		// The size is checked here, because Nova's error would quote the user data.
		err = errs.New(errs.Invalid, "the user data has %d bytes, and Nova takes %d; compress it with gzip", len(data), openstack.MaxUserData)
	}
	return data, err
}

// adminPassword returns the password in the Server's Secret, and generates it first if there is none. A password that Nova chose would
// be lost if the reply was.
func (c *controller) adminPassword(ctx context.Context, f *objectFacts) (string, error) {
	data, err := c.editSecret(ctx, f, func(data map[string][]byte) {
		delete(data, encryptedPasswordKey)
		delete(data, consoleKey)
		if len(data[adminPasswordKey]) == 0 {
			text := rand.Text()
			data[adminPasswordKey] = []byte(text[:12] + "-" + strings.ToLower(text[12:])) // Windows wants three kinds of character
		}
	})
	return string(data[adminPasswordKey]), err
}

// creator is the value of the annotation that marks the Server's Secret as Belay's. It uses the name and not the UID, so that the
// Secret of an orphaned server serves the object that adopts the server.
func (f *objectFacts) creator() string { return "server/" + f.object.Name }

// editSecret creates or updates the Server's own Secret, and returns the Secret's new data.
func (c *controller) editSecret(ctx context.Context, f *objectFacts, edit func(map[string][]byte)) (map[string][]byte, error) {
	name := f.object.SecretName()
	secret, err := c.readSecret(ctx, f, name)
	missing := errs.Is(err, errs.NotFound)
	switch {
	case missing:
		secret.Namespace, secret.Name = f.object.Namespace, name
		secret.Annotations = map[string]string{v1alpha1.AnnotationCreator: f.creator()}
	case err != nil:
		return nil, err
	case secret.Annotations[v1alpha1.AnnotationCreator] != f.creator():
		return nil, errs.New(errs.NotOurs,
			"the Secret %s, which would get the server's password, is not Belay's; remove it, or give the Server another name", name)
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	edit(data)
	unchanged := maps.EqualFunc(data, secret.Data, slices.Equal)
	secret.Data = data
	switch {
	case missing:
		err = c.As(f.serviceAccount()).Create(ctx, secret)
	case !unchanged:
		err = c.As(f.serviceAccount()).Update(ctx, secret)
	}
	if err == nil {
		f.status.SecretName = name
	}
	return data, err
}

func (c *controller) deleteSecrets(ctx context.Context, f *objectFacts) error {
	// A Secret that status does not name is kept: it holds the password of a server that an earlier object left behind.
	if f.status.SecretName != "" {
		secret, err := c.readSecret(ctx, f, f.status.SecretName)
		if err == nil && secret.Annotations[v1alpha1.AnnotationCreator] == f.creator() {
			err = client.IgnoreNotFound(c.As(f.serviceAccount()).Delete(ctx, secret))
		}
		if err != nil && !errs.IsPermanent(err) {
			return err
		}
	}
	if from := f.spec.UserDataFrom; from != nil {
		return c.DeleteOwnedSecret(ctx, f.serviceAccount(), from.SecretName)
	}
	return nil
}
