package volume

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
)

// TemporaryName names the PVC whose volume is filled for the PVC with a UID. The chart's admission policy relies on this form.
func TemporaryName(uid types.UID) string { return "belay-fill-" + string(uid) }

// NewTemporary returns a PVC that gets a volume such as a new PVC asks for, on the node that was selected for that.
func NewTemporary(pvc *corev1.PersistentVolumeClaim) *corev1.PersistentVolumeClaim {
	temporary := &corev1.PersistentVolumeClaim{Spec: *pvc.Spec.DeepCopy(), ObjectMeta: metav1.ObjectMeta{
		Namespace: pvc.Namespace, Name: TemporaryName(pvc.UID), Annotations: map[string]string{v1alpha1.AnnotationFills: pvc.Name},
	}}
	temporary.Spec.DataSource, temporary.Spec.DataSourceRef = nil, nil
	for _, key := range []string{annotationNode, corev1.BetaStorageClassAnnotation} {
		if value := pvc.Annotations[key]; value != "" {
			temporary.Annotations[key] = value
		}
	}
	return temporary
}

// standsFor returns the PVC whose pods a worker has to resemble. That is the given one, unless it is filled for another.
func standsFor(inventory *workload.Inventory, name string) string {
	if pvc := inventory.PVC(name); pvc != nil {
		return cmp.Or(pvc.Annotations[v1alpha1.AnnotationFills], name)
	}
	return name
}

// WaitForFirstConsumer is the reason of a PVC that waits for the scheduler to select its node.
const WaitForFirstConsumer = "WaitForFirstConsumer"

// AwaitPlacement says what a new PVC waits for before a volume can be made for it. It returns nil if there is nothing.
func (t Target) AwaitPlacement(ctx context.Context, pvc *corev1.PersistentVolumeClaim) (*v1alpha1.Wait, error) {
	name := storageClassOf(pvc)
	if name == "" || pvc.Annotations[annotationNode] != "" {
		return nil, nil
	}
	classes, err := t.listClasses(ctx, storageClassKind)
	i := slices.IndexFunc(classes, func(class unstructured.Unstructured) bool { return class.GetName() == name })
	switch {
	case err != nil:
		return nil, err
	case i < 0:
		return &v1alpha1.Wait{Reason: "WaitingForDependency", Message: "waiting for the StorageClass " + name + " to be created"}, nil
	case classes[i].Object["volumeBindingMode"] == string(storagev1.VolumeBindingWaitForFirstConsumer):
		return &v1alpha1.Wait{Reason: WaitForFirstConsumer, Message: "waiting for a pod that uses the PVC to be scheduled"}, nil
	}
	return nil, nil
}

// peek reads a PersistentVolume through a patch that changes nothing. The right to get them comes only with swapVolumes.
func (t Target) peek(ctx context.Context, name string) (corev1.PersistentVolume, error) {
	volume := newVolume(name)
	if err := t.Operator.Patch(ctx, volume, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll); err != nil {
		return corev1.PersistentVolume{}, explainHandover(err)
	}
	return typedVolume(volume)
}

func explainHandover(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	return errs.New(errs.Forbidden, "the operator may not give a volume to the PVC (%v); run `belay install --set fillVolumes=true` or, "+
		"where the cluster has no ValidatingAdmissionPolicy, `belay install --set swapVolumes=true`", err)
}

// CheckHandover fails if the operator lacks the right that NextHandoverMove needs.
func (t Target) CheckHandover(ctx context.Context) error {
	_, err := t.peek(ctx, "belay-none")
	return client.IgnoreNotFound(err)
}

// NextHandoverMove gives the volume of a temporary PVC to the PVC that it was filled for. It is done once Kubernetes has only to bind the two.
// One write moves the volume from one existing PVC to the other, so it is never released, and needs no other reclaim policy.
func (t Target) NextHandoverMove(ctx context.Context, temporary, pvc *corev1.PersistentVolumeClaim) (rules.Move, error) {
	volume, err := t.peek(ctx, temporary.Spec.VolumeName)
	switch claim := volume.Spec.ClaimRef; {
	case client.IgnoreNotFound(err) != nil:
		return rules.Move{}, err
	case claim != nil && claim.UID == pvc.UID:
		return done, nil
	case claim == nil || claim.UID != temporary.UID:
		return rules.Move{}, errs.New(errs.Disturbed, "the PersistentVolume %s no longer belongs to the temporary PVC", temporary.Spec.VolumeName)
	}
	handover := &rebinding{Target: t, volume: volume}
	move := handover.patchVolume(nil, map[string]any{"claimRef": map[string]any{"name": pvc.Name, "uid": pvc.UID, "resourceVersion": nil}})
	return rules.Move{Do: func(ctx context.Context) error { return explainHandover(move.Do(ctx)) }}, nil
}
