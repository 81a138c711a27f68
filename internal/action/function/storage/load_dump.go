package storage

import (
	"cmp"
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// loadDump follows StartWorkloads. It does nothing unless the backup has a dump in place of a database's files.
var loadDump = function.Function{
	Name: loadDumpName, Optional: function.WithPodArgs(append([]string{"waitForReady"}, volume.UserOptionNames...)...),
	Weight: function.LightWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
	Kind: function.Driver{
		Reconcile: reconcileLoad, SubJob: function.Job{FromCall: buildLoadJob},
		Undo: func(ctx context.Context, call function.Call) (rules.Move, error) {
			if !stopping.IsSet(call) {
				return rules.Move{Done: true}, nil
			}
			_, loading, err := planLoad(ctx, call)
			if err != nil {
				return rules.Move{}, err
			}
			return pauseFor(call, loading).End(ctx)
		},
	},
}

// replicaPatience is how long a load waits for all pods of the server to run. The later ones may be waiting for the data.
const replicaPatience = time.Minute

func planLoad(ctx context.Context, call function.Call) (volume.Restore, volume.Loading, error) {
	restore, err := volumeRestore(call, v1alpha1.StageRead, v1alpha1.StageWritten)
	if err != nil {
		return restore, volume.Loading{}, err
	}
	loading, err := restore.PlanLoad(ctx)
	return restore, loading, err
}

func reconcileLoad(ctx context.Context, call function.Call) (rules.Move, error) {
	restore, loading, err := planLoad(ctx, call)
	await, invalid := call.Args.Switch("waitForReady", true)
	if err := cmp.Or(err, invalid); err != nil || len(loading.Volumes) == 0 {
		return rules.Move{Done: true}, err
	}
	if restore.State.LoadPending && !call.Status.TargetWritten {
		// The files are back, so the target is half restored until the dump is loaded.
		return rules.Move{Note: func() { call.Status.TargetWritten = true }}, nil
	}
	load, running := span{0, 95}.subJob(taskLoad, ""), len(loading.Pods)
	if !call.SubJobDone(load.Name) && (running == 0 || running < loading.Wanted && call.Now.Sub(call.Phase.StartTime.Time) < replicaPatience) {
		waiting := "waiting for " + loading.Workload.String() + " to run, in order to load its database"
		return rules.Move{Waiting: waiting + restore.Obstacle(ctx, loading.Workload)}, nil
	}
	if move := call.RunSubJob(load); !move.Done {
		return move, nil
	}
	if pause := pauseFor(call, loading); len(pause.PVCs) > 0 {
		if move, err := whilePaused(ctx, call, pause, taskExtras, span{95, 100}); err != nil || !move.Done {
			return move, err
		}
	}
	if restore.State.LoadPending {
		return rules.Move{Note: func() { restore.State.LoadPending = false }}, nil
	}
	return restore.Start(ctx, await)
}

// pauseFor stops the server for the PVCs whose other files could not be restored before it had set up its directory.
func pauseFor(call function.Call, loading volume.Loading) volume.Pause {
	newServer := call.Status.VolumeRestore.Stage == v1alpha1.StageRead || slices.ContainsFunc(call.Status.Phases, func(phase v1alpha1.PhaseStatus) bool {
		return phase.Output[protocol.OutputNewServer] != ""
	})
	var pvcs []string
	for _, each := range loading.Volumes {
		if each.Extras && newServer {
			pvcs = append(pvcs, each.Claim)
		}
	}
	return pauseOf(call, pvcs)
}

func buildLoadJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	restore, loading, err := planLoad(ctx, call)
	if err != nil {
		return err
	}
	if does, pvc := currentSubJob(call); does == taskExtras {
		return restore.BuildExtrasJob(ctx, loading.Volumes[slices.IndexFunc(loading.Volumes, func(v v1alpha1.Volume) bool { return v.Claim == pvc })], spec)
	}
	// PVCs that could be written without consent were empty, so the server has only what its image has created.
	written := slices.ContainsFunc(call.Set.Status.Actions, func(a v1alpha1.ActionStatus) bool {
		return a.VolumeRestore != nil && a.VolumeRestore.Stage == v1alpha1.StageWritten && a.Restored.ID == call.Status.Restored.ID &&
			slices.ContainsFunc(a.VolumeRestore.Volumes, func(v v1alpha1.Volume) bool { return v.Claim == loading.Volumes[0].Claim })
	})
	spec.Destination.Overwrite = spec.Destination.Overwrite || loading.Fresh || written
	return call.BuildBuiltin(ctx, engineCall(call, "restore", loading.Volumes[0].Dump, loading.Server), spec)
}
