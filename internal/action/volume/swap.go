package volume

import (
	"context"
	"errors"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

// annotationPolicy has a PersistentVolume's own reclaim policy while a swap has set that to Retain.
const annotationPolicy = "belay.dev/reclaim-policy"

// Swap gives a PVC's name to the volume of a clone, and the PVC's old volume to a new PVC. Both volumes are retained meanwhile.
type Swap struct {
	// Old is the PVC as it was, and Clone is the PVC that was made from the snapshot.
	Old   corev1.PersistentVolumeClaim `json:"old"`
	Clone corev1.PersistentVolumeClaim `json:"clone"`
	// Aside names the PVC for the old volume.
	Aside string `json:"aside"`
}

// NewSwap reads the two PVCs. It fails if the cluster would not let the old one be created again.
func (t Target) NewSwap(ctx context.Context, pvc, clone, aside string) (Swap, error) {
	s := Swap{Aside: aside}
	err := errors.Join(
		t.API.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: pvc}, &s.Old),
		t.API.Get(ctx, client.ObjectKey{Namespace: t.Namespace, Name: clone}, &s.Clone))
	if err != nil {
		return s, err
	}
	s.Old.ManagedFields, s.Clone.ManagedFields = nil, nil
	if err := t.API.Create(ctx, s.restored(), client.DryRunAll); !overQuota(err) {
		return s, client.IgnoreAlreadyExists(err) // admission comes before the check of the name
	}
	return s, nil
}

func newVolume(name string) *unstructured.Unstructured {
	return objects.NewObject(corev1.SchemeGroupVersion.WithKind("PersistentVolume"), "", name)
}

// typedVolume converts a PersistentVolume. The operator reads it untyped, since it may not watch them for a cache.
func typedVolume(volume *unstructured.Unstructured) (typed corev1.PersistentVolume, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(volume.Object, &typed)
	return typed, err
}

// rebinding moves one volume from the PVC that it had to another.
type rebinding struct {
	Target
	from, to *corev1.PersistentVolumeClaim
	volume   corev1.PersistentVolume
}

// restored returns the PVC that takes the old one's place.
func (s Swap) restored() *corev1.PersistentVolumeClaim {
	pvc := successor(&s.Old, s.Old.Name, &s.Clone)
	pvc.Labels, pvc.OwnerReferences = s.Old.Labels, slices.Clone(s.Old.OwnerReferences)
	for i := range pvc.OwnerReferences {
		pvc.OwnerReferences[i].BlockOwnerDeletion = nil // some clusters ask for a right over the owner to set that
	}
	for key, value := range s.Old.Annotations {
		if !strings.HasPrefix(key, "pv.kubernetes.io/") && key != annotationNode {
			pvc.Annotations[key] = value
		}
	}
	return pvc
}

// overQuota reports whether a quota has refused a PVC. A swap first deletes as many as it creates, which the quota notices a little later.
func overQuota(err error) bool { return err != nil && strings.Contains(err.Error(), "exceeded quota") }

// NextSwapMove returns the next move of a swap. It goes only by what it reads, so it can take over at any point.
func (t Target) NextSwapMove(ctx context.Context, s Swap) (rules.Move, error) {
	incoming := &rebinding{Target: t, from: &s.Clone, to: s.restored()}
	outgoing := &rebinding{Target: t, from: &s.Old, to: successor(&s.Old, s.Aside, &s.Old)}
	outgoing.to.OwnerReferences = s.Clone.OwnerReferences
	// The new volume is reserved before the name is free, so a PVC of that name gets it even if another program creates it.
	steps := []func(context.Context) (rules.Move, error){
		incoming.retain, outgoing.retain, incoming.free, incoming.reserve, outgoing.free, outgoing.reserve,
		incoming.create, outgoing.create, incoming.settle, outgoing.settle,
	}
	if s.Old.Spec.VolumeName == "" {
		steps = []func(context.Context) (rules.Move, error){incoming.retain, outgoing.free, incoming.free, incoming.reserve, incoming.create, incoming.settle}
	}
	return function.ForEach(steps, func(_ int, step func(context.Context) (rules.Move, error)) (rules.Move, error) { return step(ctx) })
}

// successor returns a PVC that is like one PVC, and has the volume of another.
func successor(like *corev1.PersistentVolumeClaim, name string, holder *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	pvc := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: like.Namespace, Name: name, Annotations: map[string]string{}}, Spec: *like.Spec.DeepCopy(),
	}
	pvc.Spec.VolumeName = holder.Spec.VolumeName
	if node := holder.Annotations[annotationNode]; node != "" {
		pvc.Annotations[annotationNode] = node
	}
	if capacity := holder.Status.Capacity.Storage(); capacity.Cmp(*pvc.Spec.Resources.Requests.Storage()) < 0 {
		pvc.Spec.Resources.Requests[corev1.ResourceStorage] = *capacity // an expansion was pending
	}
	return pvc
}

var done = rules.Move{Done: true}

// retain reads the volume, and keeps it from being deleted with its PVC. The operator touches no volume but those of the two PVCs.
func (r *rebinding) retain(ctx context.Context) (rules.Move, error) {
	volume := newVolume(r.from.Spec.VolumeName)
	err := r.Operator.Get(ctx, client.ObjectKeyFromObject(volume), volume)
	if err == nil {
		r.volume, err = typedVolume(volume)
	}
	switch claim := r.volume.Spec.ClaimRef; {
	case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
		return rules.Move{}, r.stuck(err.Error())
	case err != nil:
		return rules.Move{}, err
	case claim == nil || claim.Namespace != r.Namespace || claim.UID != r.from.UID && claim.Name != r.to.Name:
		return rules.Move{}, r.stuck("it belongs to another PVC")
	case claim.UID != r.from.UID || r.volume.Annotations[annotationPolicy] != "":
		return done, nil
	}
	return r.setPolicy(corev1.PersistentVolumeReclaimRetain, r.volume.Spec.PersistentVolumeReclaimPolicy), nil
}

func (r *rebinding) stuck(why string) error {
	return errs.New(errs.Disturbed, "the PersistentVolume %s cannot be given to the PVC %s (%s); no volume was deleted, "+
		"and `kubectl get pv` shows those that are retained", r.from.Spec.VolumeName, r.to.Name, why)
}

func (r *rebinding) setPolicy(policy corev1.PersistentVolumeReclaimPolicy, noted any) rules.Move {
	return r.patchVolume(map[string]any{annotationPolicy: noted}, map[string]any{"persistentVolumeReclaimPolicy": policy})
}

func (r *rebinding) patchVolume(annotations, spec map[string]any) rules.Move {
	metadata := map[string]any{"resourceVersion": r.volume.ResourceVersion}
	if annotations != nil {
		metadata["annotations"] = annotations
	}
	return patchMove(r.Operator, newVolume(r.volume.Name), map[string]any{"metadata": metadata, "spec": spec})
}

// free deletes the PVC that had the volume, and waits until it is gone.
func (r *rebinding) free(ctx context.Context) (rules.Move, error) {
	live := &corev1.PersistentVolumeClaim{}
	switch err := r.API.Get(ctx, client.ObjectKeyFromObject(r.from), live); {
	case err != nil || live.UID != r.from.UID:
		return done, client.IgnoreNotFound(err)
	case live.DeletionTimestamp != nil:
		return rules.Move{Waiting: "waiting for the PVC " + live.Name + " to let go of its volume"}, nil
	}
	return rules.Move{Do: func(ctx context.Context) error {
		return client.IgnoreNotFound(r.API.Delete(ctx, live, client.Preconditions{UID: &r.from.UID}))
	}}, nil
}

func (r *rebinding) reserve(context.Context) (rules.Move, error) {
	if r.volume.Spec.ClaimRef.UID != r.from.UID {
		return done, nil
	}
	return r.patchVolume(nil, map[string]any{"claimRef": map[string]any{"name": r.to.Name, "uid": nil, "resourceVersion": nil}}), nil
}

// create waits until Kubernetes has seen the reservation, since it would otherwise try to bind the PVC only much later.
func (r *rebinding) create(ctx context.Context) (rules.Move, error) {
	if err := r.API.Get(ctx, client.ObjectKeyFromObject(r.to), &corev1.PersistentVolumeClaim{}); !apierrors.IsNotFound(err) {
		return done, err
	}
	if r.volume.Status.Phase != corev1.VolumeAvailable {
		return rules.Move{Waiting: "waiting for the PersistentVolume " + r.volume.Name + " to be available"}, nil
	}
	return rules.Move{Do: func(ctx context.Context) error {
		err := r.API.Create(ctx, r.to)
		if overQuota(err) {
			return errors.New(err.Error()) // without its reason, it is tried again
		}
		return client.IgnoreAlreadyExists(err)
	}}, nil
}

// settle waits until the new PVC is bound, and then gives the volume its own reclaim policy back.
func (r *rebinding) settle(ctx context.Context) (rules.Move, error) {
	live := &corev1.PersistentVolumeClaim{}
	switch err := r.API.Get(ctx, client.ObjectKeyFromObject(r.to), live); {
	case err != nil:
		return rules.Move{}, err
	case live.Spec.VolumeName != "" && live.Spec.VolumeName != r.volume.Name:
		return rules.Move{}, r.stuck("something else has created that PVC")
	case live.Status.Phase != corev1.ClaimBound || r.volume.Spec.ClaimRef.UID != live.UID:
		return rules.Move{Waiting: "waiting for the PVC " + live.Name + " to be bound"}, nil
	case r.volume.Annotations[annotationPolicy] == "":
		return done, nil
	}
	return r.setPolicy(corev1.PersistentVolumeReclaimPolicy(r.volume.Annotations[annotationPolicy]), nil), nil
}
