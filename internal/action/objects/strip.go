package objects

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/kube/workload"
)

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
	stripByKind(o)
}

func stripByKind(o object) {
	remove := func(path ...string) { unstructured.RemoveNestedField(o.Object, path...) }
	switch {
	case scales(o):
		dropAnnotations(o, "deployment.kubernetes.io/")
	case kindOf(o) == kindPVC:
		dropAnnotations(o, "pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner", v1alpha1.AnnotationCreator)
	case o.GroupVersionKind() == volumeKind:
		remove("spec", "claimRef", "uid")
		remove("spec", "claimRef", "resourceVersion")
		dropAnnotations(o, "pv.kubernetes.io/bound-by-controller")
	case kindOf(o) == kindService && text(o, "spec", "clusterIP") != corev1.ClusterIPNone:
		remove("spec", "clusterIP")
		remove("spec", "clusterIPs")
	case isAccountToken(o):
		remove("data") // which the new cluster fills in
		dropAnnotations(o, corev1.ServiceAccountUIDKey)
	case kindOf(o) == kindPod:
		for _, field := range []string{"nodeName", "ephemeralContainers", "priority", "preemptionPolicy", "overhead"} {
			remove("spec", field)
		}
	case kindOf(o) == kindJob && !hasManualSelector(o):
		remove("spec", "selector")
		for _, label := range []string{"controller-uid", batchv1.ControllerUidLabel} {
			remove("metadata", "labels", label)
			remove("spec", "template", "metadata", "labels", label)
		}
	case o.GroupVersionKind().Group == v1alpha1.GroupVersion.Group:
		dropAnnotations(o, v1alpha1.AnnotationOperation, v1alpha1.AnnotationRollback, v1alpha1.AnnotationRefresh)
	}
}

func isAccountToken(o object) bool {
	return kindOf(o) == kindSecret && text(o, "type") == string(corev1.SecretTypeServiceAccountToken)
}

func hasManualSelector(job object) bool {
	manual, _, _ := unstructured.NestedBool(job.Object, "spec", "manualSelector")
	return manual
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
