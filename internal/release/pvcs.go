package release

import (
	"context"
	"regexp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
)

const (
	kindPVC       = "PersistentVolumeClaim"
	kindNamespace = "Namespace"
)

// reasonToKeep says why deleting an object would lose data, or returns "". An object that cannot be inspected is taken to hold data.
func (d *deleter) reasonToKeep(ctx context.Context, found liveObject) (why string, err error) {
	keepPVCs := d.spec.ClaimPolicy != v1alpha1.ClaimsDelete
	switch found.BuiltinKind() {
	case kindPVC, "PersistentVolume":
		if keepPVCs {
			why = "claimPolicy is Keep"
		}
	case kindNamespace:
		switch {
		case found.Name == d.Module.Namespace || d.occupied[found.Name]:
			return "it holds objects that stay", nil
		case found.object.GetAnnotations()[annotationTakenOver] != "":
			return "it existed before the Module", nil
		case keepPVCs:
			pvcs, err := d.api.Core.PersistentVolumeClaims(found.Name).List(ctx, metav1.ListOptions{Limit: 1})
			return keepUnlessEmpty(err == nil && len(pvcs.Items) == 0, "it may hold PVCs", err)
		}
	case manifests.Definition:
		instances, partial, err := d.instancesOf(ctx, found.object)
		return keepUnlessEmpty(err == nil && !partial && len(instances) == 0, "there may be objects of its kind", err)
	}
	return why, nil
}

// keepUnlessEmpty returns why, unless the object is known to be empty. A list that is forbidden counts as not empty.
func keepUnlessEmpty(empty bool, why string, err error) (string, error) {
	if empty || err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	return why, nil
}

// applyPVCPolicy applies claimPolicy to the PVCs that belong to an object which is about to be deleted.
func (d *deleter) applyPVCPolicy(ctx context.Context, found liveObject) error {
	if found.BuiltinKind() == v1alpha1.KindStatefulSet {
		return d.applyPVCPolicyToStatefulSet(ctx, found)
	}
	if !isCustomResource(found.ObjectKey) || found.Namespace == "" || d.spec.ClaimPolicy == v1alpha1.ClaimsDelete {
		return nil
	}
	sets, err := d.api.Resolve(ctx, v1alpha1.ObjectKey{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: found.Namespace}, false)
	if resources.IsUnknownKind(err) {
		return nil // the standalone API server has neither StatefulSets nor PVCs
	} else if err != nil {
		return err
	}
	list, err := d.api.At(sets).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, set := range list.Items {
		if slices.ContainsFunc(set.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == found.object.GetUID() }) {
			if err := d.applyPVCPolicyToStatefulSet(ctx, liveObject{sets.Named(found.Namespace, set.GetName()), &set}); err != nil {
				return err
			}
		}
	}
	return d.eachPVC(ctx, found.Namespace, func(pvc *corev1.PersistentVolumeClaim) error { return d.removeOwner(ctx, pvc, found.object.GetUID()) })
}

// applyPVCPolicyToStatefulSet keeps or deletes a StatefulSet's PVCs by the Module's policy, whatever the StatefulSet's own policy is.
func (d *deleter) applyPVCPolicyToStatefulSet(ctx context.Context, found liveObject) error {
	var set appsv1.StatefulSet
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.object.Object, &set)
	if err != nil || len(set.Spec.VolumeClaimTemplates) == 0 {
		return err
	}
	keep := d.spec.ClaimPolicy != v1alpha1.ClaimsDelete
	own := set.Spec.PersistentVolumeClaimRetentionPolicy
	if keep && own != nil && own.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		const retain = `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain"}}}`
		options := metav1.PatchOptions{FieldManager: moduleManager}
		if _, err := d.api.At(found.Ref).Patch(ctx, set.Name, types.MergePatchType, []byte(retain), options); err != nil {
			return err
		}
		return waitingFor(d.api.Describe(found.ObjectKey), "its whenDeleted would delete its PVCs; set that to Retain where it comes from")
	}
	return d.eachPVC(ctx, set.Namespace, func(pvc *corev1.PersistentVolumeClaim) error {
		if keep || !deletableWith(&set, &pvc.ObjectMeta) {
			return d.removeOwner(ctx, pvc, set.UID)
		}
		return d.api.Core.PersistentVolumeClaims(pvc.Namespace).Delete(ctx, pvc.Name, metav1.DeleteOptions{})
	})
}

func (d *deleter) eachPVC(ctx context.Context, namespace string, do func(*corev1.PersistentVolumeClaim) error) error {
	pvcs, err := d.api.Core.PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(pvcs.Items); i++ {
		err = client.IgnoreNotFound(do(&pvcs.Items[i]))
	}
	return err
}

// removeOwner keeps the garbage collector from deleting a PVC along with its owner.
func (d *deleter) removeOwner(ctx context.Context, pvc *corev1.PersistentVolumeClaim, from types.UID) (err error) {
	before := len(pvc.OwnerReferences)
	pvc.OwnerReferences = slices.DeleteFunc(pvc.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == from })
	if len(pvc.OwnerReferences) < before {
		_, err = d.api.Core.PersistentVolumeClaims(pvc.Namespace).Update(ctx, pvc, metav1.UpdateOptions{FieldManager: moduleManager})
	}
	return err
}

// deletableWith reports whether a StatefulSet made the PVC, and no annotation asks to keep it.
func deletableWith(set *appsv1.StatefulSet, pvc *metav1.ObjectMeta) bool {
	if helmKeeps(pvc) || pvc.Annotations[v1alpha1.AnnotationPolicy] == string(v1alpha1.PolicyKeep) {
		return false
	}
	for key, value := range set.Spec.Selector.MatchLabels {
		if pvc.Labels[key] != value {
			return false
		}
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		if regexp.MustCompile("^" + regexp.QuoteMeta(template.Name+"-"+set.Name) + `-\d+$`).MatchString(pvc.Name) {
			return true
		}
	}
	return false
}

// retainPVCsOnScaleDown keeps Kubernetes from deleting the PVCs of the replicas that a rollback removes.
func retainPVCsOnScaleDown(wanted, live manifests.Object) {
	replicas, stated, _ := unstructured.NestedInt64(wanted.Object, "spec", "replicas")
	if deletesPVCsOnScaleDown(wanted) && live != nil && (replicas < replicasOf(live) || !stated && replicasOf(live) > 1) {
		_ = unstructured.SetNestedField(wanted.Object, "Retain", whenScaled...) // it has just been read
	}
}

var whenScaled = []string{"spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"}

func deletesPVCsOnScaleDown(object manifests.Object) bool {
	policy, _, _ := unstructured.NestedString(object.Object, whenScaled...)
	return object.GetKind() == v1alpha1.KindStatefulSet && policy == "Delete"
}
