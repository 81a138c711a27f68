package storage

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// restoreKept restores one PVC from a snapshot that its backup has left in the cluster. It swaps the volume or copies a clone,
// and turns to the repository if neither can be done.
var restoreKept = function.Function{
	Name: "RestoreKeptSnapshot", Internal: true, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
	Kind: function.Driver{
		Reconcile: withKept(fromKept.reconcile), Undo: withKept(fromKept.undo),
		SubJob: function.Job{FromCall: buildKeptJob},
	},
}

const (
	keptPlan function.Value[volume.KeptPlan] = "plan"
	// swapping is stored before the first write of a swap, which from then on is always taken to its end.
	swapping function.Value[volume.Swap] = "swap"
	// keptUnusable means that the repository's copy is restored.
	keptUnusable function.Flag = "unusable"
	// safetyOver means that the snapshot of the PVC's present data has been cut, or given up.
	safetyOver function.Flag = "safetyOver"
)

// clonePatience is how long a clone may take to be made, before the repository is taken to be faster.
const clonePatience = 5 * time.Minute

type fromKept struct {
	function.Call
	restore volume.Restore
	pvc     string
}

func keptOf(call function.Call) (fromKept, error) {
	restore, err := volumeRestore(call, v1alpha1.StageQuiet)
	return fromKept{Call: call, restore: restore, pvc: call.Phase.Item.Claim}, err
}

func withKept(step func(fromKept, context.Context) (rules.Move, error)) function.Reconciler {
	return func(ctx context.Context, call function.Call) (rules.Move, error) {
		k, err := keptOf(call)
		if err != nil {
			return rules.Move{}, err
		}
		return step(k, ctx)
	}
}

func (k fromKept) clone() *unstructured.Unstructured {
	return owned(k.Call, volume.ObjectOf(k.Namespace(), v1alpha1.Replaced{Kind: v1alpha1.KindPVC, Name: nameFor(k.Call, "belay-clone-", k.pvc)}))
}

func (k fromKept) replaced(kind string) v1alpha1.Replaced {
	return v1alpha1.Replaced{Kind: kind, Name: nameFor(k.Call, "belay-replaced-", k.pvc), Claim: k.pvc}
}

func (k fromKept) reconcile(ctx context.Context) (rules.Move, error) {
	plan, err := keptPlan.Get(k.Call)
	subJob := span{0, 100}.subJob(taskKept, "")
	subJob.Tolerates = anyFailure
	switch failure := k.FailureOf(subJob.Name); {
	case err != nil:
		return rules.Move{}, err
	case keptUnusable.IsSet(k.Call):
		return function.InOrder(
			func() (rules.Move, error) { return objects.DeleteOwn(ctx, k.Call, k.clone()) },
			func() (rules.Move, error) { return k.RunSubJob(span{0, 100}.subJob(taskRepository, "")), nil },
		)
	case failure != nil && failure.Reason == errs.NotEmpty:
		return rules.Move{}, failure
	case failure != nil:
		return k.giveUp(failure.Message), nil //nolint:nilerr // The warning has the failure.
	case !keptPlan.IsSet(k.Call):
		plan, why, err := k.restore.PlanFromKept(ctx, k.pvc)
		if err != nil || why != "" {
			return k.giveUp(why), err
		}
		return keptPlan.Set(k.Call, plan)
	}
	prepare, finish := k.takeSafety, func() (rules.Move, error) { return rules.Move{Done: true}, nil }
	if plan.Swap {
		prepare, finish = k.createClone, func() (rules.Move, error) { return k.swap(ctx) }
	}
	return function.InOrder(
		func() (rules.Move, error) { return prepare(ctx, plan) },
		func() (rules.Move, error) { return k.RunSubJob(subJob), nil },
		finish,
	)
}

func (k fromKept) giveUp(why string) rules.Move {
	warn, _ := k.Warn("the PVC " + k.pvc + " is restored from the repository, since its kept snapshot could not be used: " + why)
	return rules.Together(warn, keptUnusable.Set(k.Call))
}

func (k fromKept) createClone(ctx context.Context, plan volume.KeptPlan) (_ rules.Move, err error) {
	clone := k.clone()
	if clone.Object["spec"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&plan.Clone); err != nil {
		return rules.Move{}, err
	}
	return create(ctx, k.Call, clone)
}

func (k fromKept) swap(ctx context.Context) (rules.Move, error) {
	if swapping.IsSet(k.Call) {
		swap, err := swapping.Get(k.Call)
		if err != nil {
			return rules.Move{}, err
		}
		move, err := k.restore.NextSwapMove(ctx, swap)
		move.Wake = k.Now.Add(snapshotPoll)
		return move, err
	}
	aside := k.replaced(v1alpha1.KindPVC)
	swap, err := k.restore.NewSwap(ctx, k.pvc, k.clone().GetName(), aside.Name)
	if apierrors.IsNotFound(err) || errs.IsPermanent(err) {
		return k.giveUp(err.Error()), nil
	} else if err != nil {
		return rules.Move{}, err
	}
	store, err := swapping.Set(k.Call, swap)
	return rules.Together(store, rules.Move{Note: func() {
		k.Status.TargetWritten = true
		if swap.Old.Spec.VolumeName != "" {
			k.Status.Replaced = append(k.Status.Replaced, aside)
		}
	}}), err
}

// takeSafety has a snapshot cut of the data that the copy is about to replace. Without one the restore goes on, as one from the repository would.
func (k fromKept) takeSafety(ctx context.Context, plan volume.KeptPlan) (rules.Move, error) {
	if plan.SafetyClass == "" || safetyOver.IsSet(k.Call) {
		return rules.Move{Done: true}, nil
	}
	replaced := k.replaced("VolumeSnapshot")
	snapshot := owned(k.Call, volume.NewSnapshot(k.Namespace(), replaced.Name, k.pvc, plan.SafetyClass))
	if move, err := create(ctx, k.Call, snapshot); err != nil || !move.Done {
		return move, err
	}
	if err := k.API.Get(ctx, client.ObjectKeyFromObject(snapshot), snapshot); client.IgnoreNotFound(err) != nil {
		return rules.Move{}, err
	}
	over := rules.Together(safetyOver.Set(k.Call), rules.Move{Note: func() { k.Status.Replaced = append(k.Status.Replaced, replaced) }})
	_, trouble := objects.SnapshotState(snapshot)
	waited := k.Now.Sub(snapshot.GetCreationTimestamp().Time)
	switch _, cut, _ := unstructured.NestedString(snapshot.Object, "status", "creationTime"); {
	case cut:
		return over, nil
	case trouble != "" && waited > snapshotPatience || waited > clonePatience:
		warn, _ := k.Warn("what the PVC " + k.pvc + " has now is not kept, since Belay gave up on the VolumeSnapshot " + replaced.Name + trouble)
		return rules.Together(over, warn), nil
	}
	return rules.Move{Waiting: "waiting for the VolumeSnapshot " + replaced.Name + " of the present data" + trouble, Wake: k.Now.Add(snapshotPoll)}, nil
}

// undo finishes a swap that has begun. Otherwise it removes the clone and, if nothing was written, the snapshot of the present data.
func (k fromKept) undo(ctx context.Context) (rules.Move, error) {
	if swapping.IsSet(k.Call) {
		return k.swap(ctx)
	}
	safety := k.replaced("VolumeSnapshot")
	if move, err := objects.DeleteOwn(ctx, k.Call, k.clone()); err != nil || !move.Done || k.Status.TargetWritten && safetyOver.IsSet(k.Call) {
		return move, err
	}
	if i := slices.Index(k.Status.Replaced, safety); i >= 0 {
		return rules.Move{Note: func() { k.Status.Replaced = slices.Delete(k.Status.Replaced, i, i+1) }}, nil
	}
	return objects.DeleteOwn(ctx, k.Call, volume.ObjectOf(k.Namespace(), safety))
}

func buildKeptJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	k, err := keptOf(call)
	if err != nil {
		return err
	}
	if does, _ := currentSubJob(call); does == taskRepository {
		spec.Verified = false // belay-verify has passed over this part
		return k.restore.BuildJob(ctx, k.pvc, spec)
	}
	plan, _ := keptPlan.Get(call) // the Driver has just read it
	spec.Pod.StartBy = rules.Sooner(halfTime(call), call.Now.Add(clonePatience))
	return k.restore.BuildKeptJob(ctx, k.pvc, k.clone().GetName(), plan, spec)
}
