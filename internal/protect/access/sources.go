package access

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
)

const (
	kindSecret    = "Secret"
	kindConfigMap = "ConfigMap"
)

// source is an object that a Repository takes values from.
type source struct{ kind, name string }

func envSource(from v1alpha1.EnvSource) (_ source, optional bool) {
	if ref := from.ConfigMapRef; ref.Name != "" {
		return source{kindConfigMap, ref.Name}, ref.Optional
	}
	return source{kindSecret, from.SecretRef.Name}, from.SecretRef.Optional
}

func keySource(from v1alpha1.KeySource) (source, v1alpha1.KeyReference) {
	if ref := from.ConfigMapKeyRef; ref.Name != "" {
		return source{kindConfigMap, ref.Name}, ref
	}
	return source{kindSecret, from.SecretKeyRef.Name}, from.SecretKeyRef
}

func sourcesOf(spec *v1alpha1.RepositorySpec) []source {
	var all []source
	add := func(s source) {
		if s.name != "" && !slices.Contains(all, s) {
			all = append(all, s)
		}
	}
	add(source{kindSecret, spec.SecretRef.Name})
	for _, from := range spec.EnvFrom {
		s, _ := envSource(from)
		add(s)
	}
	for _, from := range spec.KeysFrom {
		s, _ := keySource(from)
		add(s)
	}
	return all
}

// ReadsSecret reports whether a Repository takes values from a Secret of its namespace.
func ReadsSecret(repository *v1alpha1.Repository, name string) bool {
	return slices.Contains(sourcesOf(&repository.Spec), source{kindSecret, name})
}

// Versions returns a string that changes whenever one of a Repository's Secrets or ConfigMaps is created, changed or deleted.
func Versions(ctx context.Context, reader client.Reader, repository *v1alpha1.Repository) (string, error) {
	found, err := fetch(ctx, reader, repository)
	var versions []string
	for _, s := range sourcesOf(&repository.Spec) {
		versions = append(versions, found[s].version)
	}
	return strings.Join(versions, ","), err
}

type content struct {
	version string
	data    map[string]string
}

// contents holds the data of each source that exists.
type contents map[source]content

func fetch(ctx context.Context, reader client.Reader, repository *v1alpha1.Repository) (contents, error) {
	found := contents{}
	for _, s := range sourcesOf(&repository.Spec) {
		var secret corev1.Secret
		var configMap corev1.ConfigMap
		object := map[string]client.Object{kindSecret: &secret, kindConfigMap: &configMap}[s.kind]
		err := reader.Get(ctx, client.ObjectKey{Namespace: repository.Namespace, Name: s.name}, object)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, err
		}
		data := map[string]string{}
		maps.Copy(data, configMap.Data)
		for _, binary := range []map[string][]byte{secret.Data, configMap.BinaryData} {
			for key, value := range binary {
				data[key] = string(value)
			}
		}
		found[s] = content{object.GetResourceVersion(), data}
	}
	return found, nil
}

// values merges the sources, with later ones taking precedence. Only the password of secretRef is trimmed: the other values have served
// as a pod's environment variables, where restic takes a line break as part of the value.
func (c contents) values(repository *v1alpha1.Repository, location restic.Location) (map[string]string, error) {
	missing := func(s source, content string) error {
		return errs.New(errs.NotFound, "the %s %q of the Repository %s does not exist; create it with %s", s.kind, s.name, repository.Name, content)
	}
	values := map[string]string{}
	if s := (source{kindSecret, repository.Spec.SecretRef.Name}); s.name != "" {
		if c[s].data == nil {
			return nil, missing(s, "the key password")
		}
		maps.Copy(values, c[s].data)
		values[v1alpha1.SecretKeyPassword] = trimmed(values[v1alpha1.SecretKeyPassword])
	}
	for _, from := range repository.Spec.EnvFrom {
		s, optional := envSource(from)
		if c[s].data == nil && !optional {
			return nil, missing(s, "restic's variables")
		}
		for key, value := range c[s].data {
			if name := from.Prefix + key; name == PasswordVariable {
				values[v1alpha1.SecretKeyPassword] = value
			} else if location.Uses(name) {
				values[name] = value
			}
		}
	}
	for _, from := range repository.Spec.KeysFrom {
		s, ref := keySource(from)
		switch value, found := c[s].data[ref.Key]; {
		case found:
			values[from.Name] = value
		case ref.Optional:
		case c[s].data == nil:
			return nil, missing(s, "the key "+ref.Key)
		default:
			return nil, errs.New(errs.MissingKey, "the %s %q has no key %q, which the Repository %s takes as %s; %s",
				s.kind, s.name, ref.Key, repository.Name, from.Name, errs.Suggest(ref.Key, slices.Collect(maps.Keys(c[s].data))))
		}
	}
	if values[v1alpha1.SecretKeyPassword] == "" && repository.Spec.SecretRef.Name == "" {
		return nil, errs.New(errs.MissingKey, "the Repository %s has no password; name its key in keysFrom, or put %s into a Secret of envFrom",
			repository.Name, PasswordVariable)
	}
	return values, nil
}

// Inputs identifies a Repository's spec together with the Versions of its Secrets.
func Inputs(repository *v1alpha1.Repository, versions string) string {
	return fmt.Sprintf("%d/%s", repository.Generation, versions)
}
