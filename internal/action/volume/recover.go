package volume

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// recoveredVolume stands for the PVC that receives a recovered database.
func (r Restore) recoveredVolume() v1alpha1.Volume {
	return v1alpha1.Volume{Kind: string(backup.Stream), Claim: r.To}
}

// CheckRecovery refuses what Stop would, before the work of a recovery. It reports whether the PVC exists, and whether a worker can mount it now.
func (r Restore) CheckRecovery(ctx context.Context) (exists, joinable bool, _ error) {
	if r.To == "" {
		return false, false, errs.New(errs.Invalid, "a recovery needs the PVC of the data directory; give it as restore.to, or create a Restore")
	}
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err != nil {
		return false, false, err
	}
	if _, err := r.plan(inventory); err != nil {
		return false, false, err
	}
	pvc := inventory.PVC(r.To)
	if pvc == nil || pvc.DeletionTimestamp != nil {
		return false, false, nil
	}
	return true, !inUse(inventory, r.To) || !slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod), nil
}

// MountForRecovery gives a worker the PVC, with the user of its workload. With beside, pods may be using it.
func (r Restore) MountForRecovery(ctx context.Context, beside bool, spec *worker.Spec) error {
	if err := r.buildWriter(ctx, r.recoveredVolume(), spec); err != nil {
		return err
	}
	spec.Pod.SwitchesUser = true // PostgreSQL refuses to run as root.
	if !beside {
		return nil
	}
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err == nil {
		r.joinPods(inventory, r.To, spec)
	}
	return err
}
