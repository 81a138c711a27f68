package volume

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// KeptPlan says how a PVC is restored from a kept snapshot.
type KeptPlan struct {
	// Clone describes the PVC that is made from the snapshot.
	Clone corev1.PersistentVolumeClaimSpec `json:"clone"`
	// Swap means that the clone's volume takes the place of the PVC's. Otherwise a worker copies the clone.
	Swap bool `json:"swap,omitempty"`
	// Nodes says where the PVC's present volume can be used, if that is not everywhere.
	Nodes *corev1.NodeSelector `json:"nodes,omitempty"`
	// SafetyClass is set if the PVC has data that the copy replaces. It is the class for a snapshot of that.
	SafetyClass string `json:"safetyClass,omitempty"`
}

func (r Restore) volumeFor(pvc string) v1alpha1.Volume {
	return r.State.Volumes[slices.IndexFunc(r.State.Volumes, func(v v1alpha1.Volume) bool { return v.Claim == pvc })]
}

// PlanFromKept decides how a PVC is restored from its kept snapshot. If that cannot be done, why says so.
func (r Restore) PlanFromKept(ctx context.Context, name string) (plan KeptPlan, why string, _ error) {
	all, err := r.KeptSnapshots(ctx)
	pvc := &corev1.PersistentVolumeClaim{}
	if err := cmp.Or(err, r.API.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: name}, pvc)); err != nil {
		return plan, "", err
	}
	kept, exists := all[r.volumeFor(name).Kept]
	if !exists {
		return plan, "it was deleted", nil
	}
	if plan, err = r.planSwap(ctx, pvc, kept); err == nil && !plan.Swap {
		plan, err = r.planCopy(ctx, pvc, kept)
	}
	if err == nil {
		err = r.tryCreating(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, GenerateName: "belay-"}, Spec: plan.Clone})
	}
	if isObstacle(err) {
		return plan, err.Error(), nil
	}
	return plan, "", err
}

func (r Restore) planCopy(ctx context.Context, pvc *corev1.PersistentVolumeClaim, kept Kept) (plan KeptPlan, _ error) {
	_, class, err := r.storageOf(ctx, kept.Shape.StorageClass)
	if err != nil || class == "" {
		return plan, cmp.Or(err, error(obstacle{text: "no StorageClass fits its clone"}))
	}
	plan.Clone = cloneOf(&kept.Shape, class, kept.Cut)
	if r.Overwrite && !r.created(pvc) && pvc.Spec.VolumeName != "" {
		if plan.SafetyClass, err = r.classFor(ctx, snapshotKind, pvc); !isObstacle(err) {
			return plan, err
		}
	}
	return plan, nil
}

// planSwap returns the zero plan unless a swap is allowed, and can be expected to go through.
func (r Restore) planSwap(ctx context.Context, pvc *corev1.PersistentVolumeClaim, kept Kept) (plan KeptPlan, _ error) {
	foreign := func(finalizer string) bool { return finalizer != "kubernetes.io/pvc-protection" }
	// Without consent, only a worker can tell that the PVC is empty.
	if !r.Overwrite && !r.created(pvc) || storageClassOf(pvc) != kept.Shape.StorageClass || slices.ContainsFunc(pvc.Finalizers, foreign) {
		return plan, nil
	}
	old := newVolume(cmp.Or(pvc.Spec.VolumeName, "none"))
	var pods corev1.PodList
	err := errors.Join(
		client.IgnoreNotFound(r.Operator.Get(ctx, client.ObjectKeyFromObject(old), old)),
		r.API.Delete(ctx, pvc, client.DryRunAll), r.API.List(ctx, &pods, client.InNamespace(r.Namespace)))
	switch {
	case apierrors.IsForbidden(err) || errs.IsPermanent(err):
		return plan, nil
	case err != nil:
		return plan, err
	// Even a pod that has ended keeps a PVC from being deleted.
	case slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return workload.Mounts(&pod.Spec, pvc.Name) && pod.DeletionTimestamp == nil }):
		return plan, nil
	}
	plan = KeptPlan{Swap: true, Clone: cloneOf(shapeOf(pvc), kept.Shape.StorageClass, kept.Cut)}
	plan.Clone.AccessModes, plan.Clone.VolumeAttributesClassName = pvc.Spec.AccessModes, pvc.Spec.VolumeAttributesClassName
	typed, err := typedVolume(old)
	if typed.Spec.NodeAffinity != nil {
		plan.Nodes = typed.Spec.NodeAffinity.Required
	}
	return plan, err
}

// BuildKeptJob has a worker copy a clone into a PVC or, for a swap, check the clone that has that name.
func (r Restore) BuildKeptJob(ctx context.Context, pvc, clone string, plan KeptPlan, spec *worker.Spec) error {
	if err := r.BuildJob(ctx, pvc, spec); err != nil {
		return err
	}
	volume := r.volumeFor(pvc)
	spec.Stored = []backup.Part{{Kind: backup.Kind(volume.Kind), Bytes: volume.Bytes, Files: volume.Files}}
	withoutRepository(spec)
	mount := worker.Mount{PVC: clone, Path: protocol.PodClone, ReadOnly: true, Block: isDevice(volume)}
	if !plan.Swap {
		mount.Clone = &plan.Clone
		spec.Operation, spec.Pod.Mounts = protocol.CopyClone, append(spec.Pod.Mounts, mount)
		return nil
	}
	spec.Operation, spec.Pod.Mounts = protocol.CheckClone, []worker.Mount{mount}
	if plan.Nodes != nil { // the new volume has to be where the old one is
		spec.Pod.Like = cmp.Or(spec.Pod.Like.DeepCopy(), &corev1.PodSpec{})
		spec.Pod.Like.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: plan.Nodes}}
	}
	return nil
}
