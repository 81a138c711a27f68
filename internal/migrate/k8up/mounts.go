package k8up

import (
	"path"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/migrate/conversion"
)

// container returns the PodConfig's container for restic, or nil.
func (j *job) container() *conversion.Field {
	if j.template == nil {
		return nil
	}
	if containers := j.template.Get("spec").Get("containers").Items(); len(containers) > 0 {
		return &containers[0]
	}
	return nil
}

// variables are the env of that container.
func (j *job) variables() []conversion.Field {
	if container := j.container(); container != nil {
		return container.Get("env").Items()
	}
	return nil
}

// mounted is what a path in K8up's pod led to.
type mounted struct {
	mount, volume conversion.Field
	// within is the path from the top of the volume.
	within string
}

func (j *job) mountedAt(file string) (found mounted, ok bool) {
	mounts := j.backend.Get("volumeMounts").Items()
	volumes := j.spec.Get("volumes").Items()
	if container := j.container(); container != nil {
		mounts = append(mounts, container.Get("volumeMounts").Items()...)
		volumes = append(volumes, j.template.Get("spec").Get("volumes").Items()...)
	}
	file = path.Clean(file)
	deepest := ""
	for _, mount := range mounts {
		if at := path.Clean(mount.Get("mountPath").Peek()); path.IsAbs(at) && realpath.Within(at, file) && len(at) > len(deepest) {
			found.mount, deepest = mount, at
		}
	}
	if deepest == "" || !found.mount.Get("subPathExpr").Empty() {
		return found, false
	}
	i := slices.IndexFunc(volumes, func(v conversion.Field) bool { return v.Get("name").Peek() == found.mount.Get("name").Peek() })
	if i < 0 {
		return found, false
	}
	found.volume = volumes[i]
	found.within = path.Join("/", found.mount.Get("subPath").Peek(), strings.TrimPrefix(file, deepest))[1:]
	return found, true
}

// markUsed marks the mount and its volume as used, since the Repository now stands for them.
func (m mounted) markUsed() {
	for _, name := range []string{"name", "mountPath", "subPath", "readOnly"} {
		m.mount.Get(name).Dismiss()
	}
	m.volume.Get("name").Dismiss()
}

// keyAt finds the key of a Secret or a ConfigMap that was mounted as a file.
func (j *job) keyAt(file string) (key v1alpha1.KeySource, ok bool) {
	m, ok := j.mountedAt(file)
	if !ok || m.within == "" {
		return key, false
	}
	source, name, ref := m.volume.Get("secret"), "secretName", &key.SecretKeyRef
	if !source.Given() {
		source, name, ref = m.volume.Get("configMap"), "name", &key.ConfigMapKeyRef
	}
	items := source.Get("items").Items()
	i := slices.IndexFunc(items, func(item conversion.Field) bool { return path.Clean(item.Get("path").Peek()) == m.within })
	if !source.Given() || len(items) > 0 && i < 0 {
		return key, false
	}
	*ref = v1alpha1.KeyReference{Name: source.Get(name).Text(), Key: m.within, Optional: source.Get("optional").Bool()}
	if i >= 0 {
		ref.Key = items[i].Get("key").Text()
		items[i].Get("path").Dismiss()
	}
	m.markUsed()
	source.Get("defaultMode").Dropf("the value reaches restic with no mount, so it needs no mode")
	return key, true
}

func pvcOf(volume conversion.Field) conversion.Field {
	return volume.Get("persistentVolumeClaim").Get("claimName")
}

func localURL(j *job, spec conversion.Field) string {
	field := spec.Get("mountPath")
	directory := field.Text()
	if !path.IsAbs(directory) {
		field.Failf("%q is not an absolute path; give the directory of the repository", directory)
		return "/"
	}
	m, ok := j.mountedAt(directory)
	if !ok || pvcOf(m.volume).Empty() {
		field.Notef("no PVC in the input is mounted there, and a directory serves only `belay --local`; " +
			"for a cluster, change the Repository's url to claim:NAME[/DIRECTORY]")
		return path.Clean(directory)
	}
	m.markUsed()
	field.Notef("Belay's workers run as several users, who share the group 65532; give that group the right to read and write the repository's files")
	return "claim:" + path.Join(pvcOf(m.volume).Text(), m.within)
}
