package volume

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// LoadMode is the value of the option load. The empty one means LoadToo.
type LoadMode string

// The modes.
const (
	LoadToo  LoadMode = "true"
	LoadNot  LoadMode = "false"
	LoadOnly LoadMode = "only"
)

// dumpedVolumes returns those of the volumes whose server's dump the restore has to load.
func (r Restore) dumpedVolumes(volumes []v1alpha1.Volume) []v1alpha1.Volume {
	return slices.DeleteFunc(slices.Clone(volumes), func(v v1alpha1.Volume) bool { return v.Dump == "" || r.Load == LoadNot || r.Partial })
}

// checkLoadable refuses a restore that would bring a PVC back without its database.
func (r Restore) checkLoadable(inventory *workload.Inventory, volume v1alpha1.Volume, stopped []v1alpha1.StoppedWorkload) error {
	const filesOnly = "or restore only the other files with --option load=false"
	runs := slices.ContainsFunc(inventory.Users(volume.Claim), func(w *workload.Workload) bool {
		return !slices.ContainsFunc(r.Later, w.Uses) &&
			slices.ContainsFunc(stopped, func(s v1alpha1.StoppedWorkload) bool { return s.UID == string(w.GetUID()) && s.Replicas > 0 })
	})
	switch {
	case !r.CanLoad:
		return errs.New(errs.Invalid, "the backup has a dump in place of the database's files, and the action has no phase LoadDump; add one, %s", filesOnly)
	case !runs:
		return errs.New(errs.NotFound, "the backup has a %s dump in place of the database's files, and no workload would run a server on the PVC %s "+
			"to load it, so nothing was written; create or scale up such a workload, write the dump into a PVC with --to pvc/NAME --option streams=true, %s",
			volume.Dump, volume.Claim, filesOnly)
	}
	return nil
}

// An image sets up a server on a new volume within setupTime. A pod with no readiness probe is given blindSetupTime for that.
const (
	setupTime      = 3 * time.Minute
	blindSetupTime = 45 * time.Second
)

// settingUp names a pod that may be setting up a server on a new PVC. If it were stopped, the image would take the half-made server for a whole one.
func (r Restore) settingUp(inventory *workload.Inventory, name string) string {
	pvc := inventory.PVC(name)
	for _, pod := range writersOf(inventory, name) {
		patience := setupTime
		if serverContainer(&pod, name).ReadinessProbe == nil {
			patience = blindSetupTime
		} else if slices.ContainsFunc(pod.Status.Conditions, isReady) {
			continue
		}
		if pvc != nil && r.Now.Sub(pvc.CreationTimestamp.Time) < patience {
			return pod.Name
		}
	}
	return ""
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

// checkWhole refuses to restore one piece of a database, and then to start it with a piece from another time.
func (r Restore) checkWhole(inventory *workload.Inventory, volumes []v1alpha1.Volume) error {
	if len(volumes) != 1 || !volumes[0].Split || !r.Alone || r.Partial {
		return nil
	}
	for _, w := range inventory.Users(volumes[0].Claim) {
		if w.Replicas > 0 && len(inventory.PVCsOf(w)) > 1 {
			return errs.New(errs.Invalid, "the PVC %s has only a piece of a database, such as its data or its write-ahead log, which would not fit "+
				"what the other PVCs of %s have now, so nothing was written; restore them together with --source %[2]s, or scale it to zero and restore each",
				volumes[0].Claim, w)
		}
	}
	return nil
}

// Loading is what a restore has to do about the backup's dump.
type Loading struct {
	Server
	// Volumes are those for whose files the dump stands in. There are none if nothing is to be loaded.
	Volumes []v1alpha1.Volume
	// Fresh means that the restore has created their PVCs.
	Fresh bool
}

// PlanLoad finds the server into which the backup's dump goes.
func (r Restore) PlanLoad(ctx context.Context) (loading Loading, _ error) {
	if len(r.dumpedVolumes(r.State.Volumes)) == 0 {
		return loading, nil
	}
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err != nil {
		return loading, err
	}
	volumes := r.State.Volumes
	if r.State.Stage == v1alpha1.StageRead { // the files are not restored
		if volumes, err = r.assign(inventory); err != nil {
			return loading, err
		}
	}
	if loading.Volumes = r.dumpedVolumes(volumes); len(loading.Volumes) == 0 {
		return loading, nil
	}
	target, pvc := r.Target, loading.Volumes[0].Claim
	if r.To != "" {
		target.Object = nil
	}
	loading.Server, loading.Fresh = target.serverOn(inventory, pvc), r.created(inventory.PVC(pvc))
	if loading.Workload == nil {
		return loading, errs.New(errs.NotFound, "no workload uses the PVC %s, so the dump cannot be loaded; create it, and run `belay retry`", pvc)
	}
	return loading, nil
}

// BuildExtrasJob has a worker restore the files that lay among a dumped server's own, such as its settings.
func (r Restore) BuildExtrasJob(ctx context.Context, volume v1alpha1.Volume, spec *worker.Spec) error {
	err := r.buildWriter(ctx, volume, spec)
	spec.Destination.Extras = true
	return err
}
