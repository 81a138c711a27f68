package workload

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// Scalable reports whether the workload has a replica count.
func (w *Workload) Scalable() bool { return Scales(w.Kind) }

// Scales reports whether workloads of a kind have a replica count.
func Scales(kind string) bool {
	return kind == v1alpha1.KindStatefulSet || kind == v1alpha1.KindDeployment || kind == v1alpha1.KindDeploymentConfig
}

// CheckScale refuses a count at which Kubernetes would delete PVCs.
func (w *Workload) CheckScale(replicas int32) error {
	set, stateful := w.Object.(*appsv1.StatefulSet)
	if !stateful || replicas >= w.Replicas || w.ownPVCs == nil {
		return nil
	}
	if policy := set.Spec.PersistentVolumeClaimRetentionPolicy; policy != nil && policy.WhenScaled == appsv1.DeletePersistentVolumeClaimRetentionPolicyType {
		return errs.New(errs.Invalid, "scaling %s down would delete its PVCs; set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain", w)
	}
	return nil
}

// Scale sets the replica count, and lets annotate change the annotations in the same write.
// It fails if the workload has changed since it was read.
func (w *Workload) Scale(ctx context.Context, c client.Writer, replicas int32, annotate func(map[string]string)) error {
	before, _ := w.DeepCopyObject().(client.Object)
	switch o := w.Object.(type) {
	case *appsv1.StatefulSet:
		o.Spec.Replicas = &replicas
	case *appsv1.Deployment:
		o.Spec.Replicas = &replicas
	case *unstructured.Unstructured:
		if err := unstructured.SetNestedField(o.Object, int64(replicas), "spec", "replicas"); err != nil {
			return err
		}
	}
	if annotate != nil {
		annotations := w.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotate(annotations)
		w.SetAnnotations(annotations)
	}
	return c.Patch(ctx, w.Object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}), client.FieldOwner(FieldManager))
}
