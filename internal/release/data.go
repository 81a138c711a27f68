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
	kindClaim     = "PersistentVolumeClaim"
	kindNamespace = "Namespace"
)

// holdsData says why deleting an object would lose data, or nothing. What cannot be looked into counts as full.
func (t *task) holdsData(ctx context.Context, found placed) (why string, err error) {
	keepClaims := t.spec.ClaimPolicy != v1alpha1.ClaimsDelete
	switch found.BuiltinKind() {
	case kindClaim, "PersistentVolume":
		if keepClaims {
			why = "claimPolicy is Keep"
		}
	case kindNamespace:
		switch {
		case found.Name == t.Module.Namespace || t.occupied[found.Name]:
			return "it holds objects that stay", nil
		case found.object.GetAnnotations()[annotationTakenOver] != "":
			return "it existed before the Module", nil
		case keepClaims:
			claims, err := t.api.Core.PersistentVolumeClaims(found.Name).List(ctx, metav1.ListOptions{Limit: 1})
			return unless(err == nil && len(claims.Items) == 0, "it may hold claims", err)
		}
	case manifests.Definition:
		instances, partial, err := t.instancesOf(ctx, found.object)
		return unless(err == nil && !partial && len(instances) == 0, "there may be objects of its kind", err)
	}
	return why, nil
}

func unless(empty bool, why string, err error) (string, error) {
	if empty || err != nil && !apierrors.IsForbidden(err) {
		return "", err
	}
	return why, nil
}

// settleClaims applies the Module's policy to the claims that hang on an object which is about to go.
func (t *task) settleClaims(ctx context.Context, found placed) error {
	if found.BuiltinKind() == v1alpha1.KindStatefulSet {
		return t.settleClaimsOfSet(ctx, found)
	}
	if !custom(found.ObjectKey) || found.Namespace == "" || t.spec.ClaimPolicy == v1alpha1.ClaimsDelete {
		return nil
	}
	sets, err := t.api.Resolve(ctx, v1alpha1.ObjectKey{APIVersion: "apps/v1", Kind: "StatefulSet", Namespace: found.Namespace}, false)
	if resources.IsUnknownKind(err) {
		return nil // standalone there are no claims either
	} else if err != nil {
		return err
	}
	list, err := t.api.At(sets).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, set := range list.Items {
		if slices.ContainsFunc(set.GetOwnerReferences(), func(owner metav1.OwnerReference) bool { return owner.UID == found.object.GetUID() }) {
			if err := t.settleClaimsOfSet(ctx, placed{sets.Named(found.Namespace, set.GetName()), &set}); err != nil {
				return err
			}
		}
	}
	return t.eachClaim(ctx, found.Namespace, func(claim *corev1.PersistentVolumeClaim) error { return t.detach(ctx, claim, found.object.GetUID()) })
}

// settleClaimsOfSet goes by the Module's policy, whatever the StatefulSet's own is.
func (t *task) settleClaimsOfSet(ctx context.Context, found placed) error {
	var set appsv1.StatefulSet
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(found.object.Object, &set); err != nil || len(set.Spec.VolumeClaimTemplates) == 0 {
		return err
	}
	keep := t.spec.ClaimPolicy != v1alpha1.ClaimsDelete
	if own := set.Spec.PersistentVolumeClaimRetentionPolicy; keep && own != nil && own.WhenDeleted == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		const retain = `{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Retain"}}}`
		if _, err := t.api.At(found.Ref).Patch(ctx, set.Name, types.MergePatchType, []byte(retain), metav1.PatchOptions{FieldManager: moduleManager}); err != nil {
			return err
		}
		return waitingFor(t.api.Describe(found.ObjectKey), "its whenDeleted would delete its claims; set that to Retain where it comes from")
	}
	return t.eachClaim(ctx, set.Namespace, func(claim *corev1.PersistentVolumeClaim) error {
		if keep || !madeBy(&set, &claim.ObjectMeta) {
			return t.detach(ctx, claim, set.UID)
		}
		return t.api.Core.PersistentVolumeClaims(claim.Namespace).Delete(ctx, claim.Name, metav1.DeleteOptions{})
	})
}

func (t *task) eachClaim(ctx context.Context, namespace string, do func(*corev1.PersistentVolumeClaim) error) error {
	claims, err := t.api.Core.PersistentVolumeClaims(namespace).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(claims.Items); i++ {
		err = client.IgnoreNotFound(do(&claims.Items[i]))
	}
	return err
}

// detach keeps the garbage collector from deleting a claim along with its owner.
func (t *task) detach(ctx context.Context, claim *corev1.PersistentVolumeClaim, from types.UID) (err error) {
	before := len(claim.OwnerReferences)
	if claim.OwnerReferences = slices.DeleteFunc(claim.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == from }); len(claim.OwnerReferences) < before {
		_, err = t.api.Core.PersistentVolumeClaims(claim.Namespace).Update(ctx, claim, metav1.UpdateOptions{FieldManager: moduleManager})
	}
	return err
}

func madeBy(set *appsv1.StatefulSet, claim *metav1.ObjectMeta) bool {
	if helmKeeps(claim) || claim.Annotations[v1alpha1.AnnotationPolicy] == string(v1alpha1.PolicyKeep) {
		return false
	}
	for key, value := range set.Spec.Selector.MatchLabels {
		if claim.Labels[key] != value {
			return false
		}
	}
	for _, template := range set.Spec.VolumeClaimTemplates {
		if regexp.MustCompile("^" + regexp.QuoteMeta(template.Name+"-"+set.Name) + `-\d+$`).MatchString(claim.Name) {
			return true
		}
	}
	return false
}

// spareClaims keeps a rollback to fewer replicas from having Kubernetes delete the claims of the others.
func spareClaims(wanted, live manifests.Object) {
	replicas, stated, _ := unstructured.NestedInt64(wanted.Object, "spec", "replicas")
	if deletesClaims(wanted) && live != nil && (replicas < replicasOf(live) || !stated && replicasOf(live) > 1) {
		_ = unstructured.SetNestedField(wanted.Object, "Retain", whenScaled...) // it has just been read
	}
}

var whenScaled = []string{"spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"}

func deletesClaims(object manifests.Object) bool {
	policy, _, _ := unstructured.NestedString(object.Object, whenScaled...)
	return object.GetKind() == v1alpha1.KindStatefulSet && policy == "Delete"
}
