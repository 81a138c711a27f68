package storage

import (
	"context"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// backupStopped stops the workloads that use the target's PVCs, copies each of those PVCs, and starts the workloads again.
var backupStopped = function.Function{
	Name: "BackupStoppedVolumes", Internal: true, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
	Kind: function.Driver{
		Reconcile: reconcileStopped,
		Undo: func(ctx context.Context, call function.Call) (rules.Move, error) {
			return pauseOf(call, call.Phase.Item.PVCs).End(ctx)
		},
		SubJob: function.Job{
			FromArgs: function.Prepares(prepareSource),
			FromCall: func(ctx context.Context, call function.Call, spec *worker.Spec) error {
				target, err := volumeTarget(call)
				if err != nil {
					return err
				}
				_, pvc := currentSubJob(call)
				return target.BuildBackupJob(ctx, []string{pvc}, spec)
			},
		},
	},
}

const (
	// stopping is stored before any workload is stopped, so that a failure from then on runs Undo.
	stopping function.Flag = "stopping"
	// drained means that no pod has the PVCs any more.
	drained function.Flag = "drained"
)

func pauseOf(call function.Call, pvcs []string) volume.Pause {
	return volume.Pause{API: call.API, Namespace: call.Namespace(), PVCs: pvcs, Holder: string(call.Set.UID)}
}

func reconcileStopped(ctx context.Context, call function.Call) (rules.Move, error) {
	return whilePaused(ctx, call, pauseOf(call, call.Phase.Item.PVCs), taskCopy, span{0, 100})
}

// whilePaused stops the workloads of some PVCs, runs a sub-job for each PVC, and starts the workloads again.
func whilePaused(ctx context.Context, call function.Call, pause volume.Pause, does task, progress span) (rules.Move, error) {
	if !stopping.IsSet(call) {
		return stopping.Set(call), nil
	}
	if !drained.IsSet(call) {
		move, err := pause.Begin(ctx)
		if move.Done {
			return drained.Set(call), err
		}
		return move, err
	}
	for i, pvc := range pause.PVCs {
		if move := call.RunSubJob(progress.part(i, len(pause.PVCs)).subJob(does, pvc)); !move.Done {
			return move, nil
		}
	}
	return pause.End(ctx)
}
