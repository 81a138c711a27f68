package volume

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/internal/action/function/kanister/k8up"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/worker"
)

// reader is a worker that mounts some PVCs of the same pods in order to read them.
type reader struct {
	inventory *workload.Inventory
	pvcs      []*corev1.PersistentVolumeClaim
	// holder is a pod that keeps all others from mounting one of the PVCs, and held is that PVC.
	holder, held string
}

// buildReader fills in the job of a worker that reads a batch of PVCs, on a node and as a user that can.
func (t Target) buildReader(ctx context.Context, batch []string, spec *worker.Spec) (r reader, err error) {
	if r.inventory, err = workload.Survey(ctx, t.API, t.Namespace); err != nil {
		return r, err
	}
	spec.Pod.Namespace = t.Namespace
	spec.Operation = protocol.BackupFiles
	for _, name := range batch {
		pvc := r.inventory.PVC(name)
		if pvc == nil || pvc.DeletionTimestamp != nil {
			return r, errs.New(errs.SourceMissing,
				"the PVC %s is gone or being deleted, so no new pod can mount it; copy its files out of a pod that still has it", name)
		}
		if err := t.checkPVC(pvc); err != nil {
			return r, err
		}
		r.add(pvc, spec)
	}
	spec.Pod.Identity, spec.Pod.Fallback, err = t.readerIdentity(r.inventory, r.pvcs[0])
	return r, err
}

func (r *reader) add(pvc *corev1.PersistentVolumeClaim, spec *worker.Spec) {
	r.pvcs = append(r.pvcs, pvc)
	source := files.Source{Path: backup.VolumePath(pvc.Name), PVC: shapeOf(pvc), Live: inUse(r.inventory, pvc.Name)}
	if like := modelPod(r.inventory, pvc.Name); like != nil {
		spec.Pod.Like = &like.Spec
		source.Image = workload.RunningImage(like, serverContainer(like, pvc.Name))
		if slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod) && like.Name != "" {
			r.holder, r.held = like.Name, pvc.Name
		}
		// Even if other nodes could mount the PVC, only this one sees the application's cached writes and SQLite's locks.
		source.Remote = slices.ContainsFunc(writersOf(r.inventory, pvc.Name), func(pod corev1.Pod) bool { return pod.Spec.NodeName != like.Spec.NodeName })
		if workload.SingleNode(pvc.Spec.AccessModes) {
			source.Remote = false
		}
		if !source.Remote {
			spec.Pod.Node = like.Spec.NodeName
		}
	}
	spec.Files.Sources = append(spec.Files.Sources, source)
	spec.Pod.Mounts = append(spec.Pod.Mounts, worker.Mount{PVC: pvc.Name, Path: source.Path, ReadOnly: true, Shared: source.Live, Block: source.PVC.Block})
}

func (t Target) readerIdentity(inventory *workload.Inventory, pvc *corev1.PersistentVolumeClaim) (chosen, fallback *worker.Identity, _ error) {
	like := modelPod(inventory, pvc.Name)
	as, _ := identityLike(like, pvc.Name)
	// fsGroup would have the kubelet change the owners of what is only to be read.
	as.FSGroup = nil
	if like == nil {
		return t.User.choose(as, workload.IsBlock(pvc)) // a device belongs to root
	}
	return t.User.choose(as, workload.MayWriteAsRoot(like, pvc.Name))
}

// BuildBackupJob has a worker back up a batch of PVCs as they are.
func (t Target) BuildBackupJob(ctx context.Context, batch []string, spec *worker.Spec) error {
	r, err := t.buildReader(ctx, batch, spec)
	if err != nil {
		return err
	}
	if r.holder != "" {
		return errs.New(errs.InUse, "the PVC %s is ReadWriteOncePod and the pod %s has it; back it up with --option stop=true, "+
			"with a Blueprint for its application, or with a %s on the pod and %s=false on the PVC",
			r.held, r.holder, k8up.AnnotationCommand, k8up.AnnotationBackup)
	}
	spec.Pod.Yields = true
	spec.Files.SelfContained = inUse(r.inventory, batch[0])
	return t.addHooks(ctx, r.inventory, batch, copyHoldLimit, spec)
}

// writersOf lists the pods that may be writing to a PVC.
func writersOf(inventory *workload.Inventory, pvc string) []corev1.Pod {
	return slices.DeleteFunc(inventory.PodsUsing(pvc), func(pod corev1.Pod) bool {
		return pod.Spec.NodeName == "" || !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return writesTo(v, pvc) })
	})
}

// Batches divides PVCs into the sets that one worker can copy together.
func (t Target) Batches(ctx context.Context, pvcs []string) ([][]string, error) {
	inventory, err := workload.Survey(ctx, t.API, t.Namespace)
	if err != nil {
		return nil, err
	}
	return t.batches(inventory, pvcs), nil
}

// batches puts the file systems together that the same pods write to as the same user.
func (t Target) batches(inventory *workload.Inventory, pvcs []string) (batches [][]string) {
	indexOf := map[string]int{}
	for _, name := range pvcs {
		key := name
		if pvc, pods := inventory.PVC(name), writersOf(inventory, name); pvc != nil && len(pods) > 0 && !workload.IsBlock(pvc) {
			as, _, _ := t.readerIdentity(inventory, pvc) // the job reports a wrong option
			described, _ := json.Marshal(as)
			key = string(described)
			for _, pod := range pods {
				key += " " + pod.Name
			}
		}
		if _, known := indexOf[key]; !known {
			indexOf[key] = len(batches)
			batches = append(batches, nil)
		}
		batches[indexOf[key]] = append(batches[indexOf[key]], name)
	}
	return batches
}
