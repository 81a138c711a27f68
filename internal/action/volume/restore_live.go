package volume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/worker"
)

// isWanted reports whether a pod has a PVC, or a workload that uses it has replicas.
func isWanted(inventory *workload.Inventory, pvc string) bool {
	return len(inventory.PodsUsing(pvc)) > 0 || slices.ContainsFunc(inventory.Users(pvc), func(w *workload.Workload) bool { return w.Replicas > 0 })
}

// planLive plans a restore of chosen files that stops nothing. Only the worker can see which of them exist, so it asks for the consent.
func (r Restore) planLive(inventory *workload.Inventory, volumes []v1alpha1.Volume) (rules.Move, error) {
	for _, volume := range volumes {
		if err := r.check(inventory, volume); err != nil {
			return rules.Move{}, err
		}
		pvc := inventory.PVC(volume.Claim)
		if pvc != nil && inUse(inventory, pvc.Name) && slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod) {
			return rules.Move{}, errs.New(errs.InUse, "the PVC %s is ReadWriteOncePod and the pod %s has it, so no worker can join; %s",
				pvc.Name, modelPod(inventory, pvc.Name).Name, files.StopCure)
		}
	}
	return rules.Move{Note: func() { r.State.Volumes, r.State.Live, r.State.Stage = volumes, true, v1alpha1.StageStopping }}, nil
}

// joinPods has a worker mount a PVC beside the pods that use it.
func (r Restore) joinPods(inventory *workload.Inventory, name string, spec *worker.Spec) {
	spec.Destination.Live = isWanted(inventory, name)
	like, pvc := modelPod(inventory, name), inventory.PVC(name)
	if pvc == nil || like == nil || like.Spec.NodeName == "" {
		return
	}
	spec.Pod.Mounts[0].Shared = true
	if workload.SingleNode(pvc.Spec.AccessModes) {
		spec.Pod.Node = like.Spec.NodeName
	}
	// fsGroup would have the kubelet change the group and the mode of every other file. The worker is in that group all the same.
	for _, as := range []*worker.Identity{spec.Pod.Identity, spec.Pod.Fallback} {
		if as != nil {
			as.FSGroup = nil
		}
	}
}
