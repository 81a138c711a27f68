package pod

import (
	"context"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
)

// volumeWarnings lists the warning events of the PVCs that were made for a pod and have no volume yet. The provisioner says there what is wrong.
func (f *follower) volumeWarnings(ctx context.Context, pod *corev1.Pod) (warnings []corev1.Event) {
	for _, volume := range pod.Spec.Volumes {
		name := pod.Name + "-" + volume.Name
		if source := volume.PersistentVolumeClaim; source != nil {
			name = source.ClaimName
		} else if volume.Ephemeral == nil {
			continue
		}
		pvc, err := f.session.Core.PersistentVolumeClaims(pod.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil && pvc.Status.Phase == corev1.ClaimPending {
			warnings = append(warnings, f.warningsOf(ctx, pvc.UID)...)
		}
	}
	return warnings
}

// inProgress matches what a driver or Kubernetes says of a volume that is only slow.
var inProgress = regexp.MustCompile(`DeadlineExceeded|deadline exceeded|Aborted|Unavailable|Multi-Attach|timed out|in progress`)

// storageStall returns the failure of the storage among a pod's warnings, or nil.
func storageStall(warnings []corev1.Event) *stall {
	for _, warning := range warnings {
		if warning.Reason == "ProvisioningFailed" || warning.Reason == "FailedAttachVolume" {
			return &stall{
				cause:   errs.New(errs.PodNotStarted, "its pod has no volume (%s: %s); check the storage", warning.Reason, warning.Message),
				storage: !inProgress.MatchString(warning.Message),
			}
		}
	}
	return nil
}

// displacer returns the error for a worker that keeps another pod from a PVC, or nil. Such a pod waits on another node for a volume
// that only one node can have, or cannot be scheduled at all if only one pod can have it.
func (f *follower) displacer(ctx context.Context, worker *corev1.Pod) *errs.Error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	pending, err := workload.Pods(ctx, f.session, worker.Namespace, client.MatchingFields{"status.phase": string(corev1.PodPending)})
	if err != nil {
		return nil // the next check may succeed
	}
	for _, volume := range worker.Spec.Volumes {
		source := volume.PersistentVolumeClaim
		for _, pod := range pending {
			if source != nil && workload.Mounts(&pod.Spec, source.ClaimName) && f.blocks(ctx, worker, &pod, source.ClaimName) {
				return errs.New(errs.Displaced, "its pod made way for the pod %s, which needs the PVC %s; "+
					"once that pod has started, run it again with `belay retry`", pod.Name, source.ClaimName)
			}
		}
	}
	return nil
}

// blocks reports whether the worker alone keeps a pending pod from a PVC.
func (f *follower) blocks(ctx context.Context, worker, pending *corev1.Pod, name string) bool {
	pvc, err := f.session.Core.PersistentVolumeClaims(worker.Namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false
	}
	if slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod) {
		return true
	}
	if !workload.SingleNode(pvc.Spec.AccessModes) || pending.Spec.NodeName == "" || pending.Spec.NodeName == worker.Spec.NodeName {
		return false
	}
	beside, err := workload.Pods(ctx, f.session, worker.Namespace, client.MatchingFields{"spec.nodeName": worker.Spec.NodeName})
	return err == nil && !slices.ContainsFunc(beside, func(pod corev1.Pod) bool { return workload.Mounts(&pod.Spec, name) })
}
