package workload

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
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

// Change is one write that scales, stops or starts a workload.
type Change struct {
	// Replicas is nil to leave the count as it is.
	Replicas *int32
	// Annotations are merged into the workload's, and a nil value removes one.
	Annotations map[string]any
	// RetainPVCs keeps a StatefulSet from deleting its PVCs when it is scaled down.
	RetainPVCs bool
}

// MergePatch returns the change as a JSON merge patch, which fails if the workload has changed since it was read.
func (c Change) MergePatch(w *Workload) []byte {
	metadata := map[string]any{"resourceVersion": w.GetResourceVersion()}
	if len(c.Annotations) > 0 {
		metadata["annotations"] = c.Annotations
	}
	spec := map[string]any{}
	if c.Replicas != nil {
		spec["replicas"] = *c.Replicas
	}
	if c.RetainPVCs {
		spec["persistentVolumeClaimRetentionPolicy"] = map[string]any{"whenScaled": appsv1.RetainPersistentVolumeClaimRetentionPolicyType}
	}
	patch, _ := json.Marshal(map[string]any{"metadata": metadata, "spec": spec}) // it is plain data
	return patch
}

// Apply sends a change to the API server.
func (w *Workload) Apply(ctx context.Context, c client.Writer, change Change) error {
	return c.Patch(ctx, w.Object, client.RawPatch(types.MergePatchType, change.MergePatch(w)), client.FieldOwner(FieldManager))
}

// Scaled describes a Deployment or a StatefulSet that was read without its type. The result is only good for scaling, as it has no Template.
func Scaled(object *unstructured.Unstructured) *Workload {
	replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	observed, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
	return &Workload{Object: object, Kind: object.GetKind(), Replicas: int32(replicas), Observed: observed >= object.GetGeneration()}
}
