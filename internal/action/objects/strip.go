package objects

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/kube/workload"
)

func scales(o object) bool { return kindOf(o) == "Deployment.apps" || kindOf(o) == "StatefulSet.apps" }

func set(o object, value any, path ...string) {
	_ = unstructured.SetNestedField(o.Object, value, path...) // the server has checked the shape
}

func dropAnnotations(o object, prefixes ...string) {
	annotations := o.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	if len(annotations) == 0 {
		annotations = nil
	}
	o.SetAnnotations(annotations)
}

// strip takes out what one cluster has given an object. The owners of its fields stay, or a later upgrade could not remove any.
func strip(o object) {
	remove := func(path ...string) { unstructured.RemoveNestedField(o.Object, path...) }
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences", "finalizers", "selfLink"} {
		remove("metadata", name)
	}
	remove("status")
	for _, name := range []string{v1alpha1.AnnotationStopped, v1alpha1.AnnotationRecovering} {
		if mark := workload.ParseMark(workload.OwnAnnotation(o, name)); mark.Replicas > 0 && scales(o) {
			set(o, int64(mark.Replicas), "spec", "replicas")
		}
	}
	dropAnnotations(o, restoreAnnotations...)
	o.SetManagedFields(slices.DeleteFunc(o.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "status" || entry.Manager == "kube-controller-manager"
	}))
	annotations := o.GetAnnotations()
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(o.Object, path...)
		return value
	}
	switch {
	case scales(o):
		dropAnnotations(o, "deployment.kubernetes.io/")
	case kindOf(o) == kindPVC:
		if annotations["pv.kubernetes.io/bound-by-controller"] != "" { // else a person has chosen the volume
			remove("spec", "volumeName")
		}
		remove("spec", "dataSource")
		remove("spec", "dataSourceRef")
		dropAnnotations(o, "pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner", v1alpha1.AnnotationCreator)
	case kindOf(o) == kindService && text("spec", "clusterIP") != corev1.ClusterIPNone:
		remove("spec", "clusterIP")
		remove("spec", "clusterIPs")
	case kindOf(o) == kindSecret && text("type") == string(corev1.SecretTypeServiceAccountToken):
		remove("data") // which the new cluster fills in
		dropAnnotations(o, corev1.ServiceAccountUIDKey)
	case kindOf(o) == v1alpha1.KindPod:
		remove("spec", "nodeName")
		remove("spec", "ephemeralContainers")
	case o.GroupVersionKind().Group == v1alpha1.GroupVersion.Group:
		dropAnnotations(o, v1alpha1.AnnotationOperation, v1alpha1.AnnotationRollback, v1alpha1.AnnotationRefresh)
	}
}

// dropNodePorts reports whether a Service had any.
func dropNodePorts(o object) (had bool) {
	ports, _, _ := unstructured.NestedSlice(o.Object, "spec", "ports")
	for _, port := range ports {
		if fields, _ := port.(values.Tree); fields["nodePort"] != nil {
			delete(fields, "nodePort")
			had = true
		}
	}
	if had {
		set(o, ports, "spec", "ports")
		unstructured.RemoveNestedField(o.Object, "spec", "healthCheckNodePort")
	}
	return had
}
