package actionset

import (
	"context"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function/storage"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/reconcile/loop"
)

// A restore of volumes spans several phases, so the controller has to watch over it between and during them.
// This file is all that the controller does with the restore's state, status.actions[].volumeRestore.

// startVolumeRestore stores the list of the backup's parts, if a worker has reported one.
func (a action) startVolumeRestore(survey *protocol.Survey) {
	if survey != nil {
		a.VolumeRestore = volume.NewRestoreState(survey)
	}
}

// restoringPVCs reports whether PVCs are being restored, so that nothing else may use them.
func (s step) restoringPVCs() bool {
	state := s.action.VolumeRestore
	return s.Role == v1alpha1.RolePhase && state != nil && state.Stage == v1alpha1.StageQuiet && state.Disturbance == nil
}

// findDisturbance returns an error if something else has used the PVCs that are being restored.
// It ignores a failed read, which costs only time: StartWorkloads has to pass the same check before the restore counts.
func (c controller) findDisturbance(ctx context.Context, s step) error {
	if !s.restoringPVCs() {
		return nil
	}
	if err := storage.RestoreOf(c.call(s)).CheckUndisturbed(ctx); errs.Is(err, errs.Disturbed) {
		return err
	}
	return nil
}

func (s step) disturbed() bool { return s.disturbance != nil }

// recordDisturbance stores the disturbance in status, since its cause may be gone by the next reconcile.
func recordDisturbance(_ context.Context, s step) error {
	s.action.VolumeRestore.Disturbance = loop.Failure(s.disturbance)
	return nil
}

// storedDisturbance returns the disturbance that status holds, or nil.
func (a action) storedDisturbance() error {
	if a.VolumeRestore == nil || a.VolumeRestore.Disturbance == nil {
		return nil
	}
	return loop.Error(a.VolumeRestore.Disturbance)
}

// restoreAdvice tells the user how to go on after the action has failed, if it has left data half written or a workload stopped.
func (a action) restoreAdvice() string { return volume.Advice(a.facts.set, a.host(""), a.ActionStatus) }

// unlockedPVCs lists the PVCs that a restore is to write and has not locked: those that only the backup could name.
func (a action) unlockedPVCs() []string {
	var pvcs []string
	if state := a.VolumeRestore; state != nil && state.Stage == v1alpha1.StageStopping && state.Disturbance == nil {
		for _, restored := range state.Volumes {
			if !slices.Contains(a.scopes(), a.pvcScope(restored.Claim)) {
				pvcs = append(pvcs, restored.Claim)
			}
		}
	}
	return pvcs
}

func (s step) needsMorePVCLocks() bool { return len(s.action.unlockedPVCs()) > 0 }

// lockMorePVCs locks those PVCs, or fails the restore. It does not wait, since a set that holds one lock and waits for another could deadlock.
func (c controller) lockMorePVCs(ctx context.Context, s step) error {
	a, f, held := s.action, s.action.facts, s.action.Claims
	a.Claims = slices.Concat(held, a.unlockedPVCs())
	wanted := f.lockRequests(lock.Held)
	for _, queue := range f.locks.queues {
		granted := slices.DeleteFunc(slices.Clone(queue.Requests), func(other lock.Request) bool { return other.State == lock.Waiting })
		for _, request := range wanted[queue.Name()] {
			if other, blocked := lock.Blocker(request, granted); blocked {
				a.Claims = held
				a.VolumeRestore.Disturbance = loop.Failure(errs.New(errs.TargetHeld,
					"the ActionSet %s holds %s; wait for it or, if it has failed, run `belay retry` or `belay release` for it", other.Name, other.Scope))
				return nil
			}
		}
	}
	return c.requestLocks(ctx, f, lock.Held)
}
