package workload

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Identity is the user and groups as which a container runs, as far as its pod says.
type Identity struct {
	User, Group, FSGroup *int64
	// Groups are the supplemental groups.
	Groups  []int64
	SELinux *corev1.SELinuxOptions
}

// IdentityOf reads the identity of one of a pod's containers.
func IdentityOf(pod *corev1.Pod, container *corev1.Container) Identity {
	all := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	own := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
	identity := Identity{
		User: cmp.Or(own.RunAsUser, all.RunAsUser), Group: cmp.Or(own.RunAsGroup, all.RunAsGroup), FSGroup: all.FSGroup,
		Groups: slices.Clone(all.SupplementalGroups), SELinux: cmp.Or(own.SELinuxOptions, all.SELinuxOptions),
	}
	// Newer runtimes report the user that the image chose.
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == container.Name && status.User != nil && status.User.Linux != nil && status.User.Linux.UID != 0 {
			found := status.User.Linux
			identity.User = &found.UID
			identity.Group = &found.GID
			identity.Groups = append(identity.Groups, found.SupplementalGroups...)
		}
	}
	return identity
}

// NonRoot reports whether the pod names a user other than root.
func (i Identity) NonRoot() bool { return i.User != nil && *i.User != 0 }

// MayWriteAsRoot reports whether a container that can write to a PVC starts as root, or leaves that to its image.
// Init containers do not count, since one that runs as root usually hands the volume over to the application's user.
func MayWriteAsRoot(pod *corev1.Pod, pvc string) bool {
	all := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	return slices.ContainsFunc(Writers(pod, pvc), func(container corev1.Container) bool {
		own := cmp.Or(container.SecurityContext, &corev1.SecurityContext{})
		forbidden := ptr.Deref(cmp.Or(own.RunAsNonRoot, all.RunAsNonRoot), false)
		return !forbidden && !IdentityOf(pod, &container).NonRoot()
	})
}
