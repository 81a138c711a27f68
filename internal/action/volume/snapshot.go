package volume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// SnapshotMode is the value of the option snapshot. The empty one means SnapshotAuto.
type SnapshotMode string

// The modes.
const (
	SnapshotAuto   SnapshotMode = "auto"
	SnapshotAlways SnapshotMode = "always"
	SnapshotNever  SnapshotMode = "never"
)

var (
	snapshotKind     = schema.GroupVersionKind{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshot"}
	storageClassKind = schema.GroupVersionKind{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass"}
)

// The marks that make a VolumeSnapshotClass the preferred one: Kubernetes' annotation, and Velero's label.
const (
	defaultClassAnnotation = "snapshot.storage.kubernetes.io/is-default-class"
	veleroClassLabel       = "velero.io/csi-volumesnapshot-class"
)

// obstacle says why a PVC is not backed up from a snapshot, and after a semicolon what would change that.
type obstacle struct {
	text string
	// ordinary means that nothing is amiss, so that a live copy needs no warning.
	ordinary bool
}

func (o obstacle) Error() string { return o.text }

// NoSnapshot returns the warning that a PVC is copied live or, for SnapshotAlways, the error that it is not backed up.
func NoSnapshot(mode SnapshotMode, pvc, why string) (warning string, err error) {
	if mode == SnapshotAlways {
		return "", errs.New(errs.Failed, "the PVC %s cannot be backed up from a snapshot, as snapshot=always demands, since %s", pvc, why)
	}
	return fmt.Sprintf("the PVC %s is copied live, and not from a snapshot, since %s", pvc, why), nil
}

// ChooseSnapshots gives a snapshot class to each share whose PVC is to be backed up from a snapshot.
func (t Target) ChooseSnapshots(ctx context.Context, classes client.Reader, mode SnapshotMode, shares []function.Share) error {
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return err
	}
	for i := range shares {
		share := &shares[i]
		pvc := inventory.PVC(share.Claim)
		// Nothing writes to a PVC that no pod uses, so a plain copy is of one moment.
		if pvc == nil || share.Skip || mode != SnapshotAlways && !inUse(inventory, pvc.Name) || t.checkPVC(pvc) != nil {
			continue
		}
		class, err := t.snapshotClassFor(ctx, classes, inventory, pvc)
		switch found, blocked := errors.AsType[obstacle](err); {
		case err == nil:
			share.SnapshotClass = class
		case !blocked:
			return err
		case !found.ordinary || mode == SnapshotAlways:
			if share.Warning, err = NoSnapshot(mode, pvc.Name, found.text); err != nil {
				return err
			}
		}
	}
	return nil
}

// snapshotClassFor returns the class for a PVC's snapshot, or an obstacle.
func (t Target) snapshotClassFor(ctx context.Context, classes client.Reader, inventory *workload.Inventory, pvc *corev1.PersistentVolumeClaim) (string, error) {
	if other := t.companionOf(inventory, pvc.Name); other != "" {
		return "", obstacle{"its pod also uses the PVC " + other + ", and two snapshots would be of two moments; use --option stop=true", true}
	}
	storage, all := &unstructured.Unstructured{}, &unstructured.UnstructuredList{}
	storage.SetGroupVersionKind(storageClassKind)
	all.SetGroupVersionKind(snapshotKind.GroupVersion().WithKind("VolumeSnapshotClassList"))
	name := ptr.Deref(pvc.Spec.StorageClassName, "")
	if name == "" {
		return "", obstacle{"it has no StorageClass; move its data to storage that has snapshots", true}
	}
	switch err := cmp.Or(classes.List(ctx, all), classes.Get(ctx, client.ObjectKey{Name: name}, storage)); {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return "", obstacle{"the cluster has no VolumeSnapshotClass for it; install the CSI snapshot controller, and create one", true}
	case apierrors.IsForbidden(err):
		return "", obstacle{text: "the operator may not read the classes of storage; run `belay install` again"}
	case err != nil:
		return "", err
	}
	class, err := chooseClass(storage, all.Items)
	if err != nil {
		return "", err
	}
	return class, t.tryCreating(ctx, pvc, class)
}

// companionOf returns another PVC with data that a pod of this PVC uses, if there is one.
func (t Target) companionOf(inventory *workload.Inventory, pvc string) string {
	for _, pod := range inventory.PodsUsing(pvc) {
		for _, volume := range pod.Spec.Volumes {
			source := volume.PersistentVolumeClaim
			if source == nil || source.ClaimName == pvc || source.ReadOnly {
				continue
			}
			if other := inventory.PVC(source.ClaimName); other != nil && t.skipped(other) == "" {
				return other.Name
			}
		}
	}
	return ""
}

// chooseClass picks one of the snapshot classes for a StorageClass. It takes none that would leave a snapshot or a clone behind in the storage.
func chooseClass(storage *unstructured.Unstructured, classes []unstructured.Unstructured) (string, error) {
	driver := storage.Object["provisioner"]
	classes = slices.DeleteFunc(slices.Clone(classes), func(class unstructured.Unstructured) bool { return class.Object["driver"] != driver })
	if len(classes) == 0 {
		return "", obstacle{fmt.Sprintf("there is no VolumeSnapshotClass for %s; create one, if that driver has snapshots", driver), true}
	}
	if storage.Object["reclaimPolicy"] == string(corev1.PersistentVolumeReclaimRetain) {
		return "", obstacle{text: "the StorageClass " + storage.GetName() + " would retain the volume of each clone; give --option snapshot=never"}
	}
	var usable, byDefault, forVelero []string
	for _, class := range classes {
		if class.Object["deletionPolicy"] != "Delete" {
			continue
		}
		usable = append(usable, class.GetName())
		if class.GetAnnotations()[defaultClassAnnotation] == "true" {
			byDefault = append(byDefault, class.GetName())
		}
		if class.GetLabels()[veleroClassLabel] == "true" {
			forVelero = append(forVelero, class.GetName())
		}
	}
	for _, names := range [][]string{byDefault, forVelero, usable} {
		if len(names) == 1 {
			return names[0], nil
		}
	}
	if len(usable) == 0 {
		return "", obstacle{text: fmt.Sprintf("each VolumeSnapshotClass for %s would retain its snapshots; create one with deletionPolicy: Delete", driver)}
	}
	return "", obstacle{text: fmt.Sprintf("several VolumeSnapshotClasses fit (%s); annotate just one with %s=true",
		errs.Some(usable, ", "), defaultClassAnnotation)}
}

// tryCreating finds out by a dry run whether a missing right or a quota would refuse the snapshot or its clone.
func (t Target) tryCreating(ctx context.Context, pvc *corev1.PersistentVolumeClaim, class string) error {
	snapshot := NewSnapshot(t.Namespace, pvc.Name, class)
	clone := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, GenerateName: snapshot.GetGenerateName()}, Spec: cloneOf(pvc, "any", ""),
	}
	err := cmp.Or(t.API.Create(ctx, snapshot, client.DryRunAll), t.API.Create(ctx, clone, client.DryRunAll))
	if apierrors.IsForbidden(err) || errs.IsPermanent(err) {
		return obstacle{text: fmt.Sprintf("the snapshot or its clone may not be created (%v); allow that, or give --option snapshot=never", err)}
	}
	return err
}

// NewSnapshot returns a VolumeSnapshot of a PVC. Its name is still to be generated.
func NewSnapshot(namespace, pvc, class string) *unstructured.Unstructured {
	snapshot := &unstructured.Unstructured{Object: map[string]any{
		"spec": map[string]any{"volumeSnapshotClassName": class, "source": map[string]any{"persistentVolumeClaimName": pvc}},
	}}
	snapshot.SetGroupVersionKind(snapshotKind)
	snapshot.SetNamespace(namespace)
	snapshot.SetGenerateName(fmt.Sprintf("belay-%.48s-", pvc))
	return snapshot
}

// cloneOf describes a PVC that is filled from a snapshot. restoreSize is what the snapshot says that it needs, and may be empty.
// The clone is writable, since a file system that was mounted at the snapshot has a journal to replay.
func cloneOf(pvc *corev1.PersistentVolumeClaim, snapshot, restoreSize string) corev1.PersistentVolumeClaimSpec {
	size := resource.MustParse(shapeOf(pvc).Size)
	if needed, err := resource.ParseQuantity(restoreSize); err == nil && needed.Cmp(size) > 0 {
		size = needed
	}
	return corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, StorageClassName: pvc.Spec.StorageClassName,
		Resources:  corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: size}},
		DataSource: &corev1.TypedLocalObjectReference{APIGroup: &snapshotKind.Group, Kind: snapshotKind.Kind, Name: snapshot},
	}
}

// BuildFlushJob has a worker on the node of a PVC's pod write that PVC's cached data to the disk.
func (t Target) BuildFlushJob(ctx context.Context, name string, spec *worker.Spec) error {
	_, holder, err := t.buildReader(ctx, name, spec)
	if holder != "" {
		spec.Pod.Mounts = nil
	}
	spec.Operation = protocol.FlushVolume
	spec.Restic = nil
	spec.Pod.Repository = nil
	return err
}

// BuildCloneJob has a worker back up a PVC from a clone of its snapshot. The worker stays on the PVC's node, where local storage has the snapshot.
func (t Target) BuildCloneJob(ctx context.Context, name, snapshot, restoreSize string, spec *worker.Spec) error {
	pvc, _, err := t.buildReader(ctx, name, spec)
	if err != nil {
		return err
	}
	spec.Pod.Mounts[0].Clone = new(cloneOf(pvc, snapshot, restoreSize))
	spec.Source.Live = false
	spec.Source.Cloned = true
	return nil
}
