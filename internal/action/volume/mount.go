package volume

import (
	"context"
	"maps"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// Mounting is PVCs at paths that a Blueprint has chosen.
type Mounting struct {
	// Paths gives the path by PVC.
	Paths    map[string]string
	ReadOnly bool
	// AsInPod shows at each path what the workload's pod has there, which may be a directory of the PVC.
	AsInPod bool
}

// Mount gives a worker PVCs, on a node where it can have them. Where the namespace refuses
// the worker's own user, it runs as the workload's.
func (t Target) Mount(ctx context.Context, wanted Mounting, pod *worker.Pod) error {
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return err
	}
	pod.Namespace = t.Namespace
	for _, name := range slices.Sorted(maps.Keys(wanted.Paths)) {
		pvc, at := inventory.PVC(name), path.Join("/", wanted.Paths[name])
		switch {
		case pvc == nil || pvc.DeletionTimestamp != nil:
			return errs.New(errs.SourceMissing,
				"the PVC %s does not exist in the namespace %s, or is being deleted; check the name, or create it", name, t.Namespace)
		case workload.IsBlock(pvc):
			return errs.New(errs.Invalid, "the PVC %s is a block device, which has no files; back it up with the Blueprint volumes", name)
		case at == "/":
			return errs.New(errs.Invalid, "the PVC %s has no directory to be mounted at; give one, such as /data", name)
		}
		if err := t.checkPVC(pvc); err != nil {
			return err
		}
		modes := pvc.Spec.AccessModes
		mount := worker.Mount{PVC: name, Path: at, ReadOnly: wanted.ReadOnly || slices.Equal(modes, []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany})}
		like := modelPod(inventory, name)
		if as, _ := identityLike(like, name); pod.Fallback == nil || like != nil {
			pod.Fallback = &as
		}
		if like != nil {
			pod.Like = &like.Spec
			mount.Shared = inUse(inventory, name)
			if wanted.AsInPod {
				own := workload.MountAt(like, name, at)
				mount.SubPath = own.SubPath
				if own.SubPathExpr != "" {
					return errs.New(errs.Invalid,
						"the pod has the directory %s of the PVC %s at %s, which only it can work out; give the PVC in volumes, "+
							"and that directory in restorePath", own.SubPathExpr, name, at)
				}
			}
			if slices.Contains(modes, corev1.ReadWriteOncePod) && like.Name != "" {
				return errs.New(errs.InUse, "the PVC %s is ReadWriteOncePod and the pod %s has it; stop that in an earlier phase", name, like.Name)
			}
			if workload.SingleNode(modes) && like.Spec.NodeName != "" {
				pod.Node = like.Spec.NodeName
			}
		}
		pod.Mounts = append(pod.Mounts, mount)
	}
	return nil
}
