package storage

import (
	"context"
	"strings"

	"belay.dev/belay/api/v1alpha1"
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
		Undo:      func(ctx context.Context, call function.Call) (rules.Move, error) { return pauseOf(call).End(ctx) },
		SubJob: function.Job{
			FromArgs: function.Prepares(prepareSource),
			FromCall: func(ctx context.Context, call function.Call, spec *worker.Spec) error {
				target, err := volumeTarget(call)
				if err != nil {
					return err
				}
				return target.BuildBackupJob(ctx, strings.TrimPrefix(call.Phase.CurrentSubJob().Name, copyPrefix), spec)
			},
		},
	},
}

const (
	// stopping is stored before any workload is stopped, so that a failure from then on runs Undo.
	stopping function.Flag = "stopping"
	// drained means that no pod has the PVCs any more.
	drained function.Flag = "drained"
	// copyPrefix and a PVC's name make the name of its sub-job.
	copyPrefix = "copy-"
)

func pauseOf(call function.Call) volume.Pause {
	return volume.Pause{API: call.API, Namespace: call.Namespace(), PVCs: call.Phase.Item.StoppedPVCs, Holder: string(call.Set.UID)}
}

func reconcileStopped(ctx context.Context, call function.Call) (rules.Move, error) {
	pause := pauseOf(call)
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
		from, to := int32(100*i/len(pause.PVCs)), int32(100*(i+1)/len(pause.PVCs))
		if move := call.RunSubJob(v1alpha1.SubJob{Name: copyPrefix + pvc, From: from, To: to}); !move.Done {
			return move, nil
		}
	}
	return pause.End(ctx)
}
