package workload

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
)

// IsEphemeral reports whether a PVC is made anew for its pod, as POD-VOLUME. A pod can also control a PVC that holds data, such as a
// StatefulSet's TEMPLATE-POD during a scale-down.
func IsEphemeral(pvc metav1.Object) bool {
	pod := metav1.GetControllerOf(pvc)
	name := pvc.GetName()
	return pod != nil && pod.Kind == v1alpha1.KindPod && strings.HasPrefix(name, pod.Name+"-") && !strings.HasSuffix(name, "-"+pod.Name)
}

// IsTemporary reports whether a PVC is ephemeral, or is one that a restore has made for its own use.
func IsTemporary(pvc metav1.Object) bool {
	owner := metav1.GetControllerOf(pvc)
	return IsEphemeral(pvc) || owner != nil && (owner.Kind == "ActionSet" || owner.Kind == v1alpha1.KindRestore) && owner.APIVersion == v1alpha1.GroupVersion.String()
}

// SingleNode holds for the access modes of a PVC that pods can share only on the node that has it.
func SingleNode(modes []corev1.PersistentVolumeAccessMode) bool {
	return !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany)
}

// IsBlock reports whether a PVC is a block device.
func IsBlock(pvc *corev1.PersistentVolumeClaim) bool {
	return ptr.Deref(pvc.Spec.VolumeMode, "") == corev1.PersistentVolumeBlock
}
