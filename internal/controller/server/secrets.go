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

// The keys of a Server's own Secret.
const (
	adminPasswordKey     = "adminPassword"
	encryptedPasswordKey = "encryptedPassword"
	consoleKey           = "consoleURL"
)

// rereadSecret is how old a reading of the credentials may be. The operator may watch no Secrets.
const rereadSecret = time.Minute

func (f *facts) actor() account.Account {
	return account.Account{Namespace: f.object.Namespace, Name: f.spec.ServiceAccountName.OrDefault()}
}

func (c *controller) readSecret(ctx context.Context, f *facts, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	err := c.As(f.actor()).Get(ctx, client.ObjectKey{Namespace: f.object.Namespace, Name: name}, secret)
	if apierrors.IsNotFound(err) {
		err = errs.New(errs.NotFound, "there is no Secret %s; create it", name)
	}
	return secret, err
}

// readCredentials reads afresh for each operation, and in each pass of one that lacks them.
func (c *controller) readCredentials(ctx context.Context, f *facts) error {
	last, source := &f.crew.secret, fmt.Sprint(f.spec.Cloud, f.actor())
	fresh := last.source == source && f.now.Sub(last.at) < rereadSecret && (!f.running() || last.err == nil && !last.at.Before(f.op.StartTime.Time))
	if !fresh {
		secret, err := c.readSecret(ctx, f, f.spec.Cloud.SecretName)
		if err != nil && !errs.IsPermanent(err) {
			return err
		}
		switch {
		case err == nil:
			var credentials openstack.Credentials
			if credentials, err = openstack.FromSecret(secret.Data, f.spec.Cloud.Name); err != nil {
				err = fmt.Errorf("the Secret %s: %w", secret.Name, err)
				break
			}
			c.mu.Lock()
			c.join(f.crew, credentials)
			c.mu.Unlock()
		case f.deleting() && last.source == source && last.err == nil:
			err = nil // a namespace takes its Secrets with it, and should not leave its servers
		}
		*last = secretReading{at: f.now, source: source, version: versionOf(secret), err: err}
	}
	f.flaw, f.credentialsVersion = last.err, last.version
	return nil
}

func (c *controller) userData(ctx context.Context, f *facts) ([]byte, error) {
	from := f.spec.UserDataFrom
	if from == nil {
		return []byte(f.spec.UserData), nil
	}
	secret, err := c.readSecret(ctx, f, from.SecretName)
	key := cmp.Or(from.Key, v1alpha1.UserDataKey)
	data, found := secret.Data[key]
	switch {
	case err == nil && !found:
		err = errs.New(errs.MissingKey, "the Secret %s has no key %q; %s", from.SecretName, key, errs.Suggest(key, slices.Collect(maps.Keys(secret.Data))))
	case len(data) > openstack.MostUserData:
		// Nova's refusal would quote it.
		err = errs.New(errs.Invalid, "the user data has %d bytes, and Nova takes %d; compress it with gzip", len(data), openstack.MostUserData)
	}
	return data, err
}

// adminPassword is chosen and stored here, since Nova's own would be lost with a reply.
func (c *controller) adminPassword(ctx context.Context, f *facts) (string, error) {
	data, err := c.editSecret(ctx, f, func(data map[string][]byte) {
		delete(data, encryptedPasswordKey)
		if delete(data, consoleKey); len(data[adminPasswordKey]) == 0 {
			text := rand.Text()
			data[adminPasswordKey] = []byte(text[:12] + "-" + strings.ToLower(text[12:])) // Windows wants three kinds of character
		}
	})
	return string(data[adminPasswordKey]), err
}

// creator is by name, so that the Secret of a server that was kept serves whoever adopts that.
func (f *facts) creator() string { return "server/" + f.object.Name }

func (c *controller) editSecret(ctx context.Context, f *facts, edit func(map[string][]byte)) (map[string][]byte, error) {
	name := f.object.SecretName()
	secret, err := c.readSecret(ctx, f, name)
	missing := errs.Is(err, errs.NotFound)
	switch {
	case missing:
		secret.Namespace, secret.Name, secret.Annotations = f.object.Namespace, name, map[string]string{v1alpha1.AnnotationCreator: f.creator()}
	case err != nil:
		return nil, err
	case secret.Annotations[v1alpha1.AnnotationCreator] != f.creator():
		return nil, errs.New(errs.NotOurs, "the Secret %s, which would get the server's password, is not Belay's; remove it, or give the Server another name", name)
	}
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	edit(data)
	unchanged := maps.EqualFunc(data, secret.Data, slices.Equal)
	switch secret.Data, err = data, nil; {
	case missing:
		err = c.As(f.actor()).Create(ctx, secret)
	case !unchanged:
		err = c.As(f.actor()).Update(ctx, secret)
	}
	if err == nil {
		f.status.SecretName = name
	}
	return data, err
}

func (c *controller) deleteSecrets(ctx context.Context, f *facts) error {
	// One that status does not name holds the password of a server that an earlier object has left.
	if f.status.SecretName != "" {
		secret, err := c.readSecret(ctx, f, f.status.SecretName)
		if err == nil && secret.Annotations[v1alpha1.AnnotationCreator] == f.creator() {
			err = client.IgnoreNotFound(c.As(f.actor()).Delete(ctx, secret))
		}
		if err != nil && !errs.IsPermanent(err) {
			return err
		}
	}
	if from := f.spec.UserDataFrom; from != nil {
		return c.DeleteOwnedSecret(ctx, f.actor(), from.SecretName)
	}
	return nil
}
