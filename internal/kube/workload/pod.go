package workload

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// Pods lists the pods that have not ended, in order, leaving out Belay's workers.
func Pods(ctx context.Context, c client.Reader, namespace string, options ...client.ListOption) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.List(ctx, &list, append(options, client.InNamespace(namespace))...)
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed || pod.Labels[v1alpha1.LabelWorker] != ""
	})
	// By length first, so that db-10 follows db-9.
	slices.SortFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), strings.Compare(a.Name, b.Name))
	})
	return pods, err
}

// Running keeps the pods that run and are not being deleted.
func Running(pods []corev1.Pod) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil
	})
}

// DefaultContainer names the container that kubectl would choose.
func DefaultContainer(pod *corev1.Pod) string {
	return cmp.Or(pod.Annotations["kubectl.kubernetes.io/default-container"], pod.Spec.Containers[0].Name)
}

// Container finds a container or a sidecar by name.
func Container(pod *corev1.Pod, name string) (*corev1.Container, error) {
	all := slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers)
	names := make([]string, len(all))
	for i := range all {
		names[i] = all[i].Name
		if names[i] == name {
			return &all[i], nil
		}
	}
	return nil, errs.New(errs.NotFound, "the pod %s has no container %q; choose one of %s", pod.Name, name, strings.Join(names, ", "))
}

// Mounts reports whether a pod has a PVC among its volumes.
func Mounts(spec *corev1.PodSpec, pvc string) bool {
	return slices.Contains(mounted(spec), pvc)
}

// mounted lists the PVCs among a pod's volumes.
func mounted(spec *corev1.PodSpec) []string {
	var pvcs []string
	for _, volume := range spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			pvcs = append(pvcs, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return pvcs
}

// MountPaths says where a pod first mounts each of its PVCs.
func MountPaths(pod *corev1.Pod) map[string]string {
	paths := map[string]string{}
	for _, pvc := range mounted(&pod.Spec) {
		for _, container := range pod.Spec.Containers {
			for _, mount := range container.VolumeMounts {
				if volumeIsPVC(pod, mount.Name, pvc) {
					paths[pvc] = cmp.Or(paths[pvc], mount.MountPath)
				}
			}
		}
	}
	return paths
}

// MountAt is how any of a pod's containers mounts a PVC at a clean path. It is zero if none does.
func MountAt(pod *corev1.Pod, pvc, at string) corev1.VolumeMount {
	for _, container := range pod.Spec.Containers {
		for _, mount := range container.VolumeMounts {
			if volumeIsPVC(pod, mount.Name, pvc) && path.Join("/", mount.MountPath) == at {
				return mount
			}
		}
	}
	return corev1.VolumeMount{}
}

// Writers lists the containers of a pod that can write to a PVC. Init containers are not among them.
func Writers(pod *corev1.Pod, pvc string) []corev1.Container {
	return slices.DeleteFunc(slices.Clone(pod.Spec.Containers), func(container corev1.Container) bool {
		return !slices.ContainsFunc(container.VolumeMounts, func(m corev1.VolumeMount) bool { return !m.ReadOnly && volumeIsPVC(pod, m.Name, pvc) }) &&
			!slices.ContainsFunc(container.VolumeDevices, func(d corev1.VolumeDevice) bool { return volumeIsPVC(pod, d.Name, pvc) })
	})
}

// ContainerUsing returns the first container that can write to a PVC, or else the pod's first.
func ContainerUsing(pod *corev1.Pod, pvc string) *corev1.Container {
	return &append(Writers(pod, pvc), pod.Spec.Containers[0])[0]
}

func volumeIsPVC(pod *corev1.Pod, volume, pvc string) bool {
	i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == volume })
	if i < 0 {
		// A StatefulSet's template does not list the PVCs that it makes, whose names begin with the volume's.
		return strings.HasPrefix(pvc, volume+"-")
	}
	source := pod.Spec.Volumes[i].PersistentVolumeClaim
	return source != nil && source.ClaimName == pvc
}
