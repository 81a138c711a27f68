package storage

import (
	"context"
	"path"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// These recover a base backup of PostgreSQL into a PVC. StopWorkloads comes between them, so the server runs until the recovery has succeeded.
var (
	prepareRecovery = function.Function{
		Name: "PrepareRecovery", Optional: function.WithPodArgs(volume.UserOptionNames...),
		Weight: function.DividedWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
		Kind: function.Driver{Reconcile: reconcileRecovery, SubJob: function.Job{FromCall: func(ctx context.Context, call function.Call, spec *worker.Spec) error {
			does, kept := currentSubJob(call)
			if err := buildRecoveryJob(ctx, call, does, spec); err != nil || kept == "" {
				return err
			}
			spec.Pod.StartBy = rules.Sooner(halfTime(call), call.Now.Add(clonePatience))
			return restoreOf(call).MountKeptBase(ctx, kept, spec)
		}}},
	}
	finishRecovery = function.Function{
		Name: "FinishRecovery", Optional: function.WithPodArgs(volume.UserOptionNames...),
		Weight: function.HeavyWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
		Kind: function.Job{FromCall: func(ctx context.Context, call function.Call, spec *worker.Spec) error {
			return buildRecoveryJob(ctx, call, taskRecover, spec)
		}},
	}
)

// These tasks are named as the actions of the agent's engine are.
const (
	taskPrepare  task = "prepare"
	taskRehearse task = "verify"
	taskRecover  task = "recover"
)

// outputRehearsed is set on a phase that has recovered in scratch space.
const outputRehearsed = "rehearsed"

// reconcileRecovery recovers beside the live data or, where that cannot be done, rehearses the recovery in scratch space.
func reconcileRecovery(ctx context.Context, call function.Call) (rules.Move, error) {
	restore, err := volumeRestore(call, v1alpha1.StageRead)
	if err != nil {
		return rules.Move{}, err
	}
	exists, joinable, err := restore.CheckRecovery(ctx)
	if err != nil || !exists {
		return rules.Move{Done: err == nil}, err
	}
	if move, tried := prepareFromKept(call, restore); tried && joinable {
		return move, nil
	}
	beside := span{0, 100}.subJob(taskPrepare, "")
	beside.Tolerates = []string{string(errs.DiskFull)}
	if joinable && call.FailureOf(beside.Name) == nil {
		return call.RunSubJob(beside), nil
	}
	if move := call.RunSubJob(span{0, 100}.subJob(taskRehearse, "")); !move.Done {
		return move, nil
	}
	return call.Finish(map[string]string{outputRehearsed: "true"}), nil
}

// keptLabel returns the id of the restic snapshot that marks the base backup's kept snapshot, or nothing if there is none.
func keptLabel(restore volume.Restore) string {
	if i := slices.IndexFunc(restore.State.Volumes, func(v v1alpha1.Volume) bool { return v.Kept != "" }); i >= 0 {
		return restore.State.Volumes[i].Kept
	}
	return ""
}

// prepareFromKept recovers from a clone of the base backup's kept snapshot. tried is false if the repository's copy has to be taken.
func prepareFromKept(call function.Call, restore volume.Restore) (_ rules.Move, tried bool) {
	subJob := span{0, 100}.subJob(taskPrepare, keptLabel(restore))
	subJob.Tolerates = slices.Concat(snapshotFailures, []string{string(errs.DiskFull), string(errs.CommandFailed)})
	switch failure := call.FailureOf(subJob.Name); {
	case keptLabel(restore) == "":
		return rules.Move{}, false
	case failure == nil:
		return call.RunSubJob(subJob), true
	default:
		return call.Warn("the base backup is read from the repository, since its kept snapshot could not be used: " + failure.Message)
	}
}

func buildRecoveryJob(ctx context.Context, call function.Call, does task, spec *worker.Spec) error {
	restore, err := volumeRestore(call, v1alpha1.StageRead, v1alpha1.StageQuiet)
	if err != nil {
		return err
	}
	options := call.Action.Options
	if err := commands.RunInImageForDrill(ctx, call, options["image"], volume.ServerImages.String(), spec); err != nil {
		return err
	}
	runEngine(call, does, spec)
	if does == taskRehearse {
		return commands.GiveScratch(call, spec, 2)
	}
	if slices.ContainsFunc(call.Status.Phases, func(phase v1alpha1.PhaseStatus) bool { return phase.Output[outputRehearsed] != "" }) {
		spec.Env[protocol.RehearsedVariable] = "true"
	}
	err = restore.MountForRecovery(ctx, does == taskPrepare, spec)
	spec.Operation = protocol.RunCommand
	spec.Env[protocol.DirectoryVariable] = path.Join(spec.Destination.To, path.Clean("/"+options[protocol.OptionDirectory]))
	return err
}
