package workload

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Sensitive reports whether a variable's name says that its value is a secret.
var Sensitive = regexp.MustCompile(`(?i)PASS|PWD$|AUTH$|SECRET|TOKEN`).MatchString

// Surroundings reads what a container is given by its pod. What does not exist counts as empty.
type Surroundings struct {
	Reader    client.Reader
	Pod       *corev1.Pod
	Container *corev1.Container

	read map[source]map[string]string
}

// source is a Secret or a ConfigMap.
type source struct {
	name   string
	secret bool
}

func (s *Surroundings) data(ctx context.Context, from source) (map[string]string, error) {
	if data, done := s.read[from]; done || from.name == "" {
		return data, nil
	}
	key := client.ObjectKey{Namespace: s.Pod.Namespace, Name: from.name}
	data := map[string]string{}
	var err error
	if from.secret {
		var secret corev1.Secret
		err = s.Reader.Get(ctx, key, &secret)
		for name, value := range secret.Data {
			data[name] = string(value)
		}
	} else {
		var configMap corev1.ConfigMap
		err = s.Reader.Get(ctx, key, &configMap)
		data = configMap.Data
	}
	if s.read == nil {
		s.read = map[source]map[string]string{}
	}
	s.read[from] = data
	return data, client.IgnoreNotFound(err)
}

// Variables returns the container's environment, as the kubelet would make it now.
func (s *Surroundings) Variables(ctx context.Context) (map[string]string, error) {
	env := map[string]string{}
	for _, from := range s.Container.EnvFrom {
		var whole source
		if from.SecretRef != nil {
			whole = source{from.SecretRef.Name, true}
		} else if from.ConfigMapRef != nil {
			whole = source{from.ConfigMapRef.Name, false}
		}
		data, err := s.data(ctx, whole)
		if err != nil {
			return nil, err
		}
		for name, value := range data {
			env[from.Prefix+name] = value
		}
	}
	for _, variable := range s.Container.Env {
		if variable.ValueFrom == nil {
			env[variable.Name] = expand(kubeletReference, variable.Value, env)
			continue
		}
		from, key := keyOf(variable.ValueFrom)
		data, err := s.data(ctx, from)
		if err != nil {
			return nil, err
		}
		if value, found := data[key]; found {
			env[variable.Name] = value
		}
	}
	return env, nil
}

func keyOf(from *corev1.EnvVarSource) (source, string) {
	switch {
	case from.SecretKeyRef != nil:
		return source{from.SecretKeyRef.Name, true}, from.SecretKeyRef.Key
	case from.ConfigMapKeyRef != nil:
		return source{from.ConfigMapKeyRef.Name, false}, from.ConfigMapKeyRef.Key
	}
	return source{}, ""
}

var (
	kubeletReference = regexp.MustCompile(`\$\$|\$\(\w+\)`)
	shellReference   = regexp.MustCompile(`\$\w+|\$\{\w+\}`)
)

func expand(reference *regexp.Regexp, text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if value, found := env[strings.Trim(match, "$(){}")]; found {
			return value
		}
		return strings.Replace(match, "$$", "$", 1)
	})
}

// projection is a Secret or a ConfigMap in a volume.
type projection struct {
	source
	items []corev1.KeyToPath
}

func projectionsOf(volume corev1.Volume) []projection {
	var all []projection
	if secret := volume.Secret; secret != nil {
		all = append(all, projection{source{secret.SecretName, true}, secret.Items})
	}
	if configMap := volume.ConfigMap; configMap != nil {
		all = append(all, projection{source{configMap.Name, false}, configMap.Items})
	}
	if volume.Projected == nil {
		return all
	}
	for _, part := range volume.Projected.Sources {
		if secret := part.Secret; secret != nil {
			all = append(all, projection{source{secret.Name, true}, secret.Items})
		}
		if configMap := part.ConfigMap; configMap != nil {
			all = append(all, projection{source{configMap.Name, false}, configMap.Items})
		}
	}
	return all
}

// Files returns what the container has mounted from Secrets and ConfigMaps, by path.
func (s *Surroundings) Files(ctx context.Context) (map[string]string, error) {
	files := map[string]string{}
	for _, mount := range s.Container.VolumeMounts {
		i := slices.IndexFunc(s.Pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
		if i < 0 || strings.HasPrefix(mount.Name, "kube-api-access-") {
			continue
		}
		for _, projected := range projectionsOf(s.Pod.Spec.Volumes[i]) {
			data, err := s.data(ctx, projected.source)
			if err != nil {
				return nil, err
			}
			for name, content := range projected.files(data) {
				if rest, within := strings.CutPrefix(name+"/", path.Join(mount.SubPath)+"/"); within {
					files[path.Join(mount.MountPath, rest)] = content
				} else if mount.SubPath == "" {
					files[path.Join(mount.MountPath, name)] = content
				}
			}
		}
	}
	return files, nil
}

func (p projection) files(data map[string]string) map[string]string {
	if len(p.items) == 0 {
		return data
	}
	files := map[string]string{}
	for _, item := range p.items {
		files[item.Path] = data[item.Key]
	}
	return files
}

// Secrets lists the values that a command in the container could print, and must not.
func (s *Surroundings) Secrets(ctx context.Context) ([]string, error) {
	env, err := s.Variables(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := s.Files(ctx); err != nil {
		return nil, err
	}
	var secrets []string
	for name, value := range env {
		if Sensitive(name) && !strings.HasSuffix(name, "_FILE") && !slices.Contains([]string{"true", "false"}, value) {
			secrets = append(secrets, value)
		}
	}
	for from, data := range s.read {
		for _, value := range data {
			if from.secret {
				secrets = append(secrets, value)
			}
		}
	}
	slices.Sort(secrets)
	return slices.Compact(secrets), nil
}
