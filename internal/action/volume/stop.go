package volume

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/files"
)

// stopperFor returns the Stopper of the ActionSet with a UID.
func stopperFor(uid string) workload.Stopper {
	return workload.Stopper{Annotation: v1alpha1.AnnotationStopped, ID: uid}
}

// stoppedMark returns the Mark of any ActionSet that has stopped a workload.
func stoppedMark(w *workload.Workload) workload.Mark { return stopperFor("").MarkOn(w) }

func (r Restore) stopper() workload.Stopper { return stopperFor(r.Holder) }

func changeMove(api client.Client, w *workload.Workload, change workload.Change) rules.Move {
	return rules.Move{Do: func(ctx context.Context) error { return w.Apply(ctx, api, change) }}
}

// Stop checks all that can be known beforehand, stops what uses the PVCs, and creates those that are missing.
func (r Restore) Stop(ctx context.Context) (rules.Move, error) {
	if r.State.Stage != v1alpha1.StageRead && r.State.Stage != v1alpha1.StageStopping {
		return rules.Move{Done: true}, nil
	}
	inventory, err := workload.Survey(ctx, r.API, r.Namespace)
	if err != nil {
		return rules.Move{}, err
	}
	if r.State.Stage == v1alpha1.StageRead {
		return r.plan(inventory)
	}
	for _, planned := range r.State.Stopped {
		w := inventory.Find(&v1alpha1.ObjectReference{Kind: planned.Kind, Name: planned.Name})
		switch {
		case w == nil || string(w.GetUID()) != planned.UID:
			return rules.Move{}, replaced(planned)
		case !r.stopper().Holds(w):
			return changeMove(r.API, w, r.stopper().Stop(planned.Replicas)), nil
		case w.Replicas != 0:
			return rules.Move{}, restarted(w)
		}
	}
	if move, err := r.drain(inventory); err != nil || move.Do != nil || move.Waiting != "" {
		return move, err
	}
	return r.recordQuiet(ctx, inventory)
}

// recordQuiet records the state of the stopped workloads, for CheckUndisturbed to compare with.
func (r Restore) recordQuiet(ctx context.Context, inventory *workload.Inventory) (rules.Move, error) {
	stopped := slices.Clone(r.State.Stopped)
	for i, planned := range stopped {
		w := inventory.Find(&v1alpha1.ObjectReference{Kind: planned.Kind, Name: planned.Name})
		fingerprint, err := w.Fingerprint(ctx, r.API)
		if err != nil {
			return rules.Move{}, err
		}
		stopped[i].Generation = w.GetGeneration()
		stopped[i].Fingerprint = fingerprint
	}
	return rules.Move{Note: func() { r.State.Stopped, r.State.Stage = stopped, v1alpha1.StageQuiet }}, nil
}

func (r Restore) plan(inventory *workload.Inventory) (rules.Move, error) {
	volumes, err := r.assign(inventory)
	if err != nil {
		return rules.Move{}, err
	}
	if r.Live && !r.Partial {
		return rules.Move{}, errs.New(errs.Invalid, "only chosen files can be restored while pods use a PVC; name them with --include, or drop the option live")
	}
	if r.Live && slices.ContainsFunc(volumes, func(volume v1alpha1.Volume) bool { return isWanted(inventory, volume.Claim) }) {
		return r.planLive(inventory, volumes)
	}
	var stopped []v1alpha1.StoppedWorkload
	for _, volume := range volumes {
		if err := r.check(inventory, volume); err != nil {
			return rules.Move{}, err
		}
		for _, w := range inventory.Users(volume.Claim) {
			if !w.Scalable() {
				return rules.Move{}, unstoppable(w.String(), volume.Claim)
			}
			if err := w.CheckScale(0); err != nil {
				return rules.Move{}, err
			}
			planned := v1alpha1.StoppedWorkload{Kind: w.Kind, Name: w.GetName(), UID: string(w.GetUID()), Replicas: w.Replicas}
			if earlier := stoppedMark(w); earlier.By != "" && w.Replicas == 0 {
				planned.Replicas, planned.Inherited = earlier.Replicas, true
			}
			if !slices.Contains(stopped, planned) {
				stopped = append(stopped, planned)
			}
		}
	}
	dumped := r.dumpedVolumes(volumes)
	if len(dumped) > 0 {
		if err := r.checkLoadable(inventory, dumped[0], stopped); err != nil {
			return rules.Move{}, err
		}
	}
	for _, volume := range dumped {
		if pod := r.settingUp(inventory, volume.Claim); pod != "" {
			return rules.Move{Waiting: "waiting for the pod " + pod + " to set up its new server"}, nil
		}
	}
	err = r.checkWhole(inventory, volumes)
	return rules.Move{Note: func() {
		r.State.Volumes, r.State.Stopped = volumes, stopped
		r.State.Stage, r.State.LoadPending = v1alpha1.StageStopping, len(dumped) > 0
	}}, err
}

func (r Restore) check(inventory *workload.Inventory, volume v1alpha1.Volume) error {
	as, _, err := r.identity(inventory, volume)
	if err != nil {
		return err
	}
	pvc := inventory.PVC(volume.Claim)
	if err := (files.Owners{Users: volume.Users, Groups: volume.Groups}).Check(volume.Claim, as.User, as.Groups); err != nil && !mayForceOwner(pvc, volume) {
		return err
	}
	if isDevice(volume) && r.Partial {
		return errs.New(errs.Invalid, "%s is a block device, which has no files to choose from; drop --include", volume.Part)
	}
	if pvc != nil && pvc.DeletionTimestamp == nil {
		if workload.IsBlock(pvc) != isDevice(volume) {
			return errs.New(errs.Invalid, "only one of the PVC %s and its backup is a block device; restore to a new PVC with --to pvc/NAME", pvc.Name)
		}
		if pods := workload.Running(inventory.PodsUsing(pvc.Name)); len(pods) > 0 && !r.Overwrite && !r.Live {
			return errs.New(errs.NotEmpty,
				"the pod %s is using the PVC %s; allow the restore to replace its data with --overwrite, or restore.overwrite in the action",
				pods[0].Name, pvc.Name)
		}
		return r.checkPVC(pvc)
	}
	_, err = r.newPVC(volume)
	return err
}

// mayForceOwner holds for shared storage on which all files had one owner. The storage may have chosen that owner, which only a worker can tell.
func mayForceOwner(pvc *corev1.PersistentVolumeClaim, volume v1alpha1.Volume) bool {
	shared := pvc != nil && !workload.SingleNode(pvc.Spec.AccessModes) ||
		pvc == nil && volume.Shape != nil && slices.Contains(volume.Shape.AccessModes, string(corev1.ReadWriteMany))
	return shared && len(volume.Users) == 1
}

// drain waits until the PVCs exist and no pod has them.
func (r Restore) drain(inventory *workload.Inventory) (rules.Move, error) {
	for _, volume := range r.State.Volumes {
		for _, w := range inventory.Users(volume.Claim) {
			pods := inventory.PodsOf(w)
			switch planned := slices.ContainsFunc(r.State.Stopped, func(s v1alpha1.StoppedWorkload) bool { return s.UID == string(w.GetUID()) }); {
			case r.State.Live:
			case !planned && (len(pods) == 0 || pods[0].DeletionTimestamp == nil):
				return rules.Move{}, unstoppable(w.String(), volume.Claim)
			case len(pods) > 0:
				return rules.Move{Waiting: "waiting for the pod " + pods[0].Name + " to stop"}, nil
			case !w.Observed:
				return rules.Move{Waiting: "waiting for " + w.String() + " to stop"}, nil
			}
		}
		if pvc := inventory.PVC(volume.Claim); pvc == nil {
			wanted, err := r.newPVC(volume)
			return rules.Move{Do: func(ctx context.Context) error { return r.API.Create(ctx, wanted) }}, err
		} else if pvc.DeletionTimestamp != nil {
			return rules.Move{Waiting: "waiting for the deleted PVC " + pvc.Name + " to go"}, nil
		}
	}
	return rules.Move{}, nil
}

func unstoppable(user, pvc string) error {
	return errs.New(errs.InUse,
		"%s uses the PVC %s and is not Belay's to stop, so nothing was written; remove it for the time of the restore, "+
			"or restore to a new PVC with --to pvc/NAME", user, pvc)
}

func restarted(w *workload.Workload) error {
	return errs.New(errs.Disturbed,
		"something else scaled or changed %s during the restore; suspend its autoscaler, or its sync in Argo CD or Flux, and then use `belay retry`", w)
}

func replaced(stopped v1alpha1.StoppedWorkload) error {
	return errs.New(errs.Disturbed, "the %s %s was deleted or replaced during the restore; restore again once it stays", stopped.Kind, stopped.Name)
}

func (r Restore) find(ctx context.Context, stopped v1alpha1.StoppedWorkload) (*workload.Workload, error) {
	w, err := workload.Get(ctx, r.API, stopped.Kind, client.ObjectKey{Namespace: r.Namespace, Name: stopped.Name})
	if errs.Is(err, errs.NotFound) || err == nil && string(w.GetUID()) != stopped.UID {
		return nil, replaced(stopped)
	}
	return w, err
}

// CheckUndisturbed fails as Disturbed if anything may have used the PVCs since their workloads stopped.
// A workload's fingerprint reveals even a start that was undone between two checks.
func (r Restore) CheckUndisturbed(ctx context.Context) error {
	if r.State.Live {
		return nil
	}
	for _, stopped := range r.State.Stopped {
		w, err := r.find(ctx, stopped)
		if err != nil {
			return err
		}
		if w.GetGeneration() == stopped.Generation {
			continue
		}
		fingerprint, err := w.Fingerprint(ctx, r.API)
		if err != nil {
			return err
		}
		if fingerprint != stopped.Fingerprint || !r.stopper().Holds(w) {
			return restarted(w)
		}
	}
	pods, err := workload.Pods(ctx, r.API, r.Namespace)
	for _, pod := range pods {
		for _, volume := range r.State.Volumes {
			if workload.Mounts(&pod.Spec, volume.Claim) {
				return errs.New(errs.Disturbed, "the pod %s took the PVC %s during the restore; stop whatever made it, and then use `belay retry`",
					pod.Name, volume.Claim)
			}
		}
	}
	return err
}
