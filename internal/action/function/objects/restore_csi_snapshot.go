package objects

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

var restoreCSISnapshot = function.Function{
	Name: "RestoreCSISnapshot", Required: []string{"name", "pvc", "namespace", "storageClass", "restoreSize"},
	Optional: []string{"accessModes", "volumeMode", "labels"},
	Weight:   function.LightWeight, Mode: function.Cluster,
	Kind: function.Driver{Validate: function.CheckOnly[csiRestoreArgs], Reconcile: function.Reconciles(reconcileCSIRestore)},
}

type csiRestoreArgs struct {
	Name, PVC, Namespace, StorageClass, RestoreSize, VolumeMode string
	AccessModes                                                 []string
	Labels                                                      map[string]string
}

func (a csiRestoreArgs) Check() error {
	if size, err := resource.ParseQuantity(a.RestoreSize); (err != nil || size.Sign() <= 0) && !function.Unrendered(a.RestoreSize) {
		return errs.New(errs.Invalid, "restoreSize is %q; give a size, such as 10Gi", a.RestoreSize)
	}
	volumeModes := []corev1.PersistentVolumeMode{"", corev1.PersistentVolumeFilesystem, corev1.PersistentVolumeBlock}
	if !slices.Contains(volumeModes, corev1.PersistentVolumeMode(a.VolumeMode)) && !function.Unrendered(a.VolumeMode) {
		return errs.New(errs.Invalid, "volumeMode is %q; give Filesystem or Block", a.VolumeMode)
	}
	known := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteOncePod, corev1.ReadWriteMany, corev1.ReadOnlyMany}
	for _, mode := range a.AccessModes {
		if !slices.Contains(known, corev1.PersistentVolumeAccessMode(mode)) && !function.Unrendered(mode) {
			return errs.New(errs.Invalid, "accessModes has %q; choose from %v", mode, known)
		}
	}
	return cmp.Or(function.FilledIn("name", a.Name), function.FilledIn("pvc", a.PVC), function.FilledIn("storageClass", a.StorageClass))
}

func reconcileCSIRestore(ctx context.Context, call function.Call, args csiRestoreArgs) (rules.Move, error) {
	namespace := cmp.Or(args.Namespace, call.Namespace())
	pvc := NewObject(pvcKind, namespace, args.PVC)
	pvc.SetLabels(args.Labels)
	pvc.Object["spec"] = map[string]any{
		"storageClassName": args.StorageClass, "volumeMode": cmp.Or(args.VolumeMode, string(corev1.PersistentVolumeFilesystem)),
		"resources":  map[string]any{"requests": map[string]any{"storage": args.RestoreSize}},
		"dataSource": map[string]any{"apiGroup": snapshotKind.Group, "kind": snapshotKind.Kind, "name": args.Name},
	}
	if len(args.AccessModes) == 0 {
		args.AccessModes = []string{string(corev1.ReadWriteOnce)}
	}
	if err := unstructured.SetNestedStringSlice(pvc.Object, args.AccessModes, "spec", "accessModes"); err != nil {
		return rules.Move{}, err
	}
	move, err := CreateObject(ctx, call, "claim", pvc)
	if err == nil && move.Do != nil {
		err = args.checkSource(ctx, call, namespace)
	}
	if err != nil {
		return rules.Move{}, err
	}
	return move, nil
}

// checkSource refuses a PVC that would never be bound, since nothing waits for that.
func (a csiRestoreArgs) checkSource(ctx context.Context, call function.Call, namespace string) error {
	snapshot, err := needObject(ctx, call, NewObject(snapshotKind, namespace, a.Name))
	if err != nil {
		return err
	}
	if snapshot.GetDeletionTimestamp() != nil {
		return errs.New(errs.NotFound, "%s is being deleted; restore another", titleOf(snapshot))
	}
	asked, _ := resource.ParseQuantity(a.RestoreSize)
	if needed, _ := resource.ParseQuantity(textAt(snapshot, "status", "restoreSize")); asked.Cmp(needed) < 0 {
		return errs.New(errs.Invalid, "restoreSize is %s, and %s needs %s; raise it", a.RestoreSize, titleOf(snapshot), &needed)
	}
	return nil
}
