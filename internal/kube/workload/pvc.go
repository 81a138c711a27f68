package workload

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
)

// IsEphemeral reports whether a PVC is made anew for its pod, as POD-VOLUME. A pod can also control a PVC that holds data, such as a
// StatefulSet's TEMPLATE-POD during a scale-down.
func IsEphemeral(pvc metav1.Object) bool {
	pod := metav1.GetControllerOf(pvc)
	name := pvc.GetName()
	return pod != nil && pod.Kind == v1alpha1.KindPod && strings.HasPrefix(name, pod.Name+"-") && !strings.HasSuffix(name, "-"+pod.Name)
}
