package volume

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
)

var (
	snapshotKind     = schema.GroupVersionKind{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshot"}
	groupKind        = schema.GroupKind{Group: "groupsnapshot.storage.k8s.io", Kind: "VolumeGroupSnapshot"}
	storageClassKind = schema.GroupVersionKind{Group: "storage.k8s.io", Version: "v1", Kind: "StorageClass"}
)

// veleroClassLabel marks the VolumeSnapshotClass that Velero prefers.
const veleroClassLabel = "velero.io/csi-volumesnapshot-class"

func list(ctx context.Context, api client.Reader, kind schema.GroupVersionKind, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	all := &unstructured.UnstructuredList{}
	all.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := api.List(ctx, all, options...)
	return all.Items, err
}

// listClasses returns an obstacle if the cluster lacks the kind, or the operator the right.
func (t Target) listClasses(ctx context.Context, kind schema.GroupVersionKind) ([]unstructured.Unstructured, error) {
	all, err := list(ctx, t.Operator, kind)
	switch {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return nil, obstacle{"the cluster has no " + kind.Kind + "; install the CSI snapshot controller, and create one", true}
	case apierrors.IsForbidden(err):
		return nil, obstacle{text: "the operator may not read the classes of storage; run `belay install` again"}
	}
	return all, err
}

// storageOf returns the driver of a StorageClass, and the class for clones of its volumes, which is empty if each would retain them.
func (t Target) storageOf(ctx context.Context, name string) (driver, forClones string, _ error) {
	all, err := t.listClasses(ctx, storageClassKind)
	i := slices.IndexFunc(all, func(class unstructured.Unstructured) bool { return class.GetName() == name })
	if err != nil || i < 0 {
		return "", "", cmp.Or(err, error(obstacle{"it has no StorageClass; move its data to storage that has snapshots", true}))
	}
	driver, _ = all[i].Object["provisioner"].(string)
	return driver, classForClones(all[i], all), nil
}

// classForClones prefers a volume's own class. Another will do if it differs only in that it deletes its volumes.
func classForClones(own unstructured.Unstructured, all []unstructured.Unstructured) string {
	for _, class := range append([]unstructured.Unstructured{own}, all...) {
		alike := !slices.ContainsFunc([]string{"provisioner", "parameters", "mountOptions", "allowedTopologies", "volumeBindingMode"}, func(field string) bool {
			return !reflect.DeepEqual(class.Object[field], own.Object[field])
		})
		if alike && class.Object["reclaimPolicy"] != string(corev1.PersistentVolumeReclaimRetain) {
			return class.GetName()
		}
	}
	return ""
}

// classFor returns the class for a snapshot of the given kind of some PVCs, or an obstacle.
func (t Target) classFor(ctx context.Context, kind schema.GroupVersionKind, pvcs ...*corev1.PersistentVolumeClaim) (class string, err error) {
	kind.Kind += "Class"
	classes, err := t.listClasses(ctx, kind)
	if err != nil {
		return "", err
	}
	for _, pvc := range pvcs {
		driver, forClones, err := t.storageOf(ctx, storageClassOf(pvc))
		if err != nil {
			return "", err
		}
		own, err := chooseClass(kind, driver, classes)
		switch {
		case err != nil:
			return "", err
		case class != "" && class != own:
			return "", obstacle{"the PVCs have different drivers; move them to one", true}
		case forClones == "":
			return "", obstacle{text: "the StorageClass " + storageClassOf(pvc) + " would retain the volume of each clone; " +
				"create a copy of that class with reclaimPolicy: Delete, or give --option snapshot=never"}
		}
		class = own
		clone := &corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Namespace: t.Namespace, GenerateName: "belay-"}, Spec: cloneOf(shapeOf(pvc), forClones, Cut{Name: "any"}),
		}
		if err := t.tryCreating(ctx, clone); err != nil {
			return "", err
		}
	}
	return class, nil
}

func storageClassOf(pvc *corev1.PersistentVolumeClaim) string {
	return cmp.Or(ptr.Deref(pvc.Spec.StorageClassName, ""), pvc.Annotations[corev1.BetaStorageClassAnnotation])
}

func (t Target) snapshotClassesFor(ctx context.Context, inventory *workload.Inventory, pvcs []string) (map[string]string, error) {
	classes := map[string]string{}
	for _, name := range pvcs {
		class, err := t.classFor(ctx, snapshotKind, inventory.PVC(name))
		if err == nil {
			err = t.tryCreating(ctx, NewSnapshot(t.Namespace, "belay-dry-run", name, class))
		}
		if err != nil {
			return nil, err
		}
		classes[name] = class
	}
	return classes, nil
}

func (t Target) groupClassFor(ctx context.Context, inventory *workload.Inventory, names []string) (string, error) {
	kind, err := t.groupKind()
	if meta.IsNoMatchError(err) {
		return "", obstacle{"the cluster has no group snapshots; enable them in the CSI snapshot controller", true}
	} else if err != nil {
		return "", err
	}
	pvcs := make([]*corev1.PersistentVolumeClaim, len(names))
	for i, name := range names {
		pvcs[i] = inventory.PVC(name)
	}
	class, err := t.classFor(ctx, kind, pvcs...)
	if err == nil {
		err = t.tryCreating(ctx, t.newGroup(kind, "dry-run", class))
	}
	if err != nil {
		return "", err
	}
	return class, nil
}

// groupKind returns the version of VolumeGroupSnapshot that the cluster prefers.
func (t Target) groupKind() (schema.GroupVersionKind, error) {
	mapping, err := t.API.RESTMapper().RESTMapping(groupKind)
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return mapping.GroupVersionKind, nil
}

// chooseClass picks one of the classes for a driver. It takes none that would leave its snapshots behind in the storage.
func chooseClass(kind schema.GroupVersionKind, driver string, classes []unstructured.Unstructured) (string, error) {
	defaultAnnotation := strings.Replace(kind.Group, "k8s.io", "kubernetes.io", 1) + "/is-default-class"
	classes = slices.DeleteFunc(slices.Clone(classes), func(class unstructured.Unstructured) bool { return class.Object["driver"] != driver })
	if len(classes) == 0 {
		return "", obstacle{fmt.Sprintf("there is no %s for %s; create one, if that driver has such snapshots", kind.Kind, driver), true}
	}
	var usable, byDefault, forVelero []string
	for _, class := range classes {
		if class.Object["deletionPolicy"] != "Delete" {
			continue
		}
		usable = append(usable, class.GetName())
		if class.GetAnnotations()[defaultAnnotation] == "true" {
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
		return "", obstacle{text: fmt.Sprintf("each %s for %s would retain its snapshots; create one with deletionPolicy: Delete", kind.Kind, driver)}
	}
	return "", obstacle{text: fmt.Sprintf("more than one %s fits (%s); annotate just one with %s=true", kind.Kind, errs.Some(usable, ", "), defaultAnnotation)}
}

// tryCreating finds out by a dry run whether a missing right or a quota would refuse an object.
func (t Target) tryCreating(ctx context.Context, object client.Object) error {
	err := t.API.Create(ctx, object, client.DryRunAll)
	if apierrors.IsForbidden(err) || errs.IsPermanent(err) {
		return obstacle{text: fmt.Sprintf("the snapshot or its clone may not be created (%v); allow that, or give --option snapshot=never", err)}
	}
	return err
}
