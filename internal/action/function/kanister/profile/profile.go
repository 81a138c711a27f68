// Package profile reads a Profile with its keys, into the shape that Kanister's templates and kando expect.
package profile

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/redact"
)

// Profile is .Profile in a template. Its JSON is read by the kando of Kanister's images too, so the names are fixed.
type Profile struct {
	Location      Location
	Credential    Credential
	SkipSSLVerify bool
}

// Location is the API's, with every field in its JSON.
type Location struct {
	Type     string `json:"type"`
	Bucket   string `json:"bucket"`
	Endpoint string `json:"endpoint"`
	Prefix   string `json:"prefix"`
	Region   string `json:"region"`
}

// Credential has the one variant that Type names.
type Credential struct {
	Type    string
	KeyPair *KeyPair
	Secret  *corev1.Secret
	// KopiaServerSecret is always nil. Templates may ask.
	KopiaServerSecret *struct{ Username, Hostname, Password, Cert string }
}

// KeyPair holds the two values.
type KeyPair struct{ ID, Secret string }

// Fetch reads one object. An error with a reason is the user's to fix.
type Fetch func(ctx context.Context, kind string, key client.ObjectKey, into client.Object) error

// Load reads a Profile and its Secret.
func Load(ctx context.Context, fetch Fetch, key client.ObjectKey) (*Profile, error) {
	var stored v1alpha1.Profile
	if err := fetch(ctx, "Profile", key, &stored); err != nil {
		return nil, err
	}
	ref, err := SecretOf(&stored)
	if err != nil {
		return nil, err
	}
	var secret corev1.Secret
	if ref != nil {
		if err := fetch(ctx, "Secret", client.ObjectKey{Namespace: cmp.Or(ref.Namespace, key.Namespace), Name: ref.Name}, &secret); err != nil {
			return nil, err
		}
	}
	return Of(&stored, &secret)
}

// Of puts a Profile together with the Secret that SecretOf names.
func Of(stored *v1alpha1.Profile, secret *corev1.Secret) (*Profile, error) {
	loaded := &Profile{Location: Location(stored.Location), SkipSSLVerify: stored.SkipSSLVerify}
	ref, err := SecretOf(stored)
	if ref == nil {
		return loaded, err
	}
	if ref == stored.Credential.Secret {
		// Annotations repeat the keys, and a quote in one would break the command that holds this JSON.
		bare := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name}, Type: secret.Type, Data: secret.Data}
		loaded.Credential = Credential{Type: v1alpha1.CredentialSecret, Secret: bare}
		return loaded, nil
	}
	pair := stored.Credential.KeyPair
	for _, field := range []string{pair.IDField, pair.SecretField} {
		if _, found := secret.Data[field]; !found {
			return nil, errs.New(errs.MissingKey, "the Secret %s has no key %q, which the Profile %s names; %s", ref.Name, field, stored.Name,
				errs.Suggest(field, slices.Collect(maps.Keys(secret.Data))))
		}
	}
	loaded.Credential = Credential{
		Type: v1alpha1.CredentialKeyPair, KeyPair: &KeyPair{ID: string(secret.Data[pair.IDField]), Secret: string(secret.Data[pair.SecretField])},
	}
	return loaded, nil
}

// SecretOf names the Secret with a Profile's keys, if it has one.
func SecretOf(stored *v1alpha1.Profile) (*v1alpha1.ObjectReference, error) {
	switch given := &stored.Credential; {
	case given.Type == v1alpha1.Kopia:
		return nil, errs.New(errs.Invalid,
			"the Profile %s is for a Kopia server, and Belay has no Kopia; give it a credential of the type keyPair or secret, "+
				"or use a Repository with `kando backup-stream`", stored.Name)
	case given.KeyPair != nil && (given.Type == v1alpha1.CredentialKeyPair || given.Type == ""):
		return &given.KeyPair.Secret, nil
	case given.Secret != nil && (given.Type == v1alpha1.CredentialSecret || given.Type == ""):
		return given.Secret, nil
	case given.Type == "":
		return nil, nil
	default:
		return nil, errs.New(errs.Invalid,
			"the credential of the Profile %s has the type %q; make that keyPair or secret, and give the field of the same name", stored.Name, given.Type)
	}
}

// JSON is what `toJson .Profile` gives.
func (p *Profile) JSON() string {
	data, _ := json.Marshal(p) // it holds nothing that could fail
	return string(data)
}

// plainKeys are those of a typed Secret whose values show in paths and addresses.
var plainKeys = []string{"role", "gcp_project_id", "azure_storage_account_id", "azure_storage_environment", "azure_federated_identity"}

// Secrets lists the values to mask.
func (p *Profile) Secrets() []string {
	var secrets []string
	if pair := p.Credential.KeyPair; pair != nil {
		secrets = append(secrets, pair.Secret)
		if p.Location.Type == v1alpha1.LocationS3 {
			secrets = append(secrets, pair.ID)
		}
	}
	if secret := p.Credential.Secret; secret != nil {
		for key, value := range secret.Data {
			if !slices.Contains(plainKeys, key) {
				secrets = append(secrets, string(value))
			}
		}
	}
	return secrets
}

// Masked shows a Profile without reading its Secret.
func Masked(stored *v1alpha1.Profile) (*Profile, error) {
	ref, err := SecretOf(stored)
	if err != nil {
		return nil, err
	}
	standIn := &corev1.Secret{}
	if pair := stored.Credential.KeyPair; ref == stored.Credential.Secret && ref != nil {
		standIn.Namespace = cmp.Or(ref.Namespace, stored.Namespace)
		standIn.Name = ref.Name
	} else if pair != nil {
		standIn.Data = map[string][]byte{pair.IDField: []byte(redact.Hidden), pair.SecretField: []byte(redact.Hidden)}
	}
	return Of(stored, standIn)
}
