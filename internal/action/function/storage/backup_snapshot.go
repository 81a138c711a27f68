package storage

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// backupSnapshot backs one PVC up from a CSI snapshot. The clone is an ephemeral volume of the worker's pod, so Kubernetes removes it with that pod.
var backupSnapshot = function.Function{
	Name: "BackupVolumeSnapshot", Internal: true, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
	Kind: function.Driver{
		Reconcile: function.Reconciles(reconcileSnapshot), Undo: deleteSnapshot,
		SubJob: function.Job{FromArgs: function.Prepares(prepareSource), FromCall: buildSnapshotJob},
	},
}

const (
	snapshotName function.Text = "snapshot"
	// restoreSize is set once the snapshot is ready, to the least size of its clone.
	restoreSize function.Text = "restoreSize"
	// fellBack means that the snapshot was given up, and that the PVC is copied live.
	fellBack function.Flag = "fellBack"
)

var (
	flushJob = v1alpha1.SubJob{Name: "flush", To: 2}
	copyJob  = v1alpha1.SubJob{Name: "copy", From: 2, To: 100}
)

// snapshotPatience is how long a snapshot may report an error, or nothing. The snapshot controller retries meanwhile.
const snapshotPatience = 30 * time.Second

func reconcileSnapshot(ctx context.Context, call function.Call, args volumesArgs) (rules.Move, error) {
	copyFiles := func() (rules.Move, error) { return call.RunSubJob(copyJob), nil }
	cleanUp := func() (rules.Move, error) { return deleteSnapshot(ctx, call) }
	if fellBack.IsSet(call) {
		return function.InOrder(cleanUp, copyFiles)
	}
	snapshot := snapshotOf(call)
	return function.InOrder(
		func() (rules.Move, error) { return call.RunSubJob(flushJob), nil },
		func() (rules.Move, error) { return objects.CreateObject(ctx, call, snapshotName, snapshot) },
		func() (rules.Move, error) { return awaitReady(ctx, call, args.Snapshot, snapshot) },
		copyFiles, cleanUp,
	)
}

func snapshotOf(call function.Call) *unstructured.Unstructured {
	snapshot := volume.NewSnapshot(call.Namespace(), call.Phase.Item.Claim, call.Phase.Item.SnapshotClass)
	// The owner keeps the snapshot out of a backup of the namespace's objects, and has it collected if the ActionSet is removed by force.
	if call.Namespace() == call.Set.Namespace {
		snapshot.SetOwnerReferences([]metav1.OwnerReference{{
			APIVersion: v1alpha1.GroupVersion.String(), Kind: "ActionSet", Name: call.Set.Name, UID: call.Set.UID, Controller: new(true),
		}})
	}
	return snapshot
}

func deleteSnapshot(ctx context.Context, call function.Call) (rules.Move, error) {
	return objects.DeleteCreated(ctx, call, snapshotName, snapshotOf(call))
}

// awaitReady waits until a volume can be made from the snapshot. It gives up early enough that a live copy can still meet the deadline.
func awaitReady(ctx context.Context, call function.Call, mode volume.SnapshotMode, snapshot *unstructured.Unstructured) (rules.Move, error) {
	if restoreSize.Get(call) != "" {
		return rules.Move{Done: true}, nil
	}
	title := "the VolumeSnapshot " + snapshot.GetName()
	if err := call.API.Get(ctx, client.ObjectKeyFromObject(snapshot), snapshot); apierrors.IsNotFound(err) {
		return fallBack(call, mode, title+" was deleted; leave it to Belay")
	} else if err != nil {
		return rules.Move{}, err
	}
	ready, trouble := objects.SnapshotState(snapshot)
	if ready {
		size, _, _ := unstructured.NestedString(snapshot.Object, "status", "restoreSize")
		return restoreSize.Set(call, cmp.Or(size, "0")), nil
	}
	switch waited := call.Now.Sub(snapshot.GetCreationTimestamp().Time); {
	case trouble != "" && waited > snapshotPatience:
		return fallBack(call, mode, "Belay gave up on "+title+trouble+"; remove that cause, or give --option snapshot=never")
	case mode != volume.SnapshotAlways && waited > call.Set.Status.Deadline.Sub(call.Now):
		return fallBack(call, mode, title+" was not ready in half of the time left; raise the timeout")
	}
	return rules.Move{Waiting: "waiting for " + title + " to be ready" + trouble}, nil
}

func fallBack(call function.Call, mode volume.SnapshotMode, why string) (rules.Move, error) {
	warning, err := volume.NoSnapshot(mode, call.Phase.Item.Claim, why)
	if err != nil {
		return rules.Move{}, err
	}
	warn, _ := call.Warn(warning)
	return rules.Together(warn, fellBack.Set(call)), nil
}

func buildSnapshotJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	target, err := volumeTarget(call)
	switch pvc := call.Phase.Item.Claim; {
	case err != nil:
		return err
	case call.Phase.CurrentSubJob().Name == flushJob.Name:
		return target.BuildFlushJob(ctx, pvc, spec)
	case fellBack.IsSet(call):
		return target.BuildBackupJob(ctx, pvc, spec)
	default:
		return target.BuildCloneJob(ctx, pvc, snapshotName.Get(call), restoreSize.Get(call), spec)
	}
}
