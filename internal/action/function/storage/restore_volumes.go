package storage

import (
	"context"
	"maps"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// A restore of volumes is these three phases in this order, then loadDump, and resumeWorkloads as the deferPhase.
var (
	stopWorkloads = function.Function{
		Name: "StopWorkloads", Optional: append([]string{"size", "storageClass", "streams", "live"}, volume.UserOptionNames...),
		Weight: function.HeavyWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
		Kind: function.Driver{
			Reconcile: func(ctx context.Context, call function.Call) (rules.Move, error) {
				restore, err := volumeRestore(call, v1alpha1.StageRead, v1alpha1.StageStopping, v1alpha1.StageQuiet)
				if err != nil {
					return rules.Move{}, err
				}
				return restore.Stop(ctx)
			},
		},
	}
	restoreVolumes = function.Function{
		Name: "RestoreVolumes", Optional: function.WithPodArgs(volume.UserOptionNames...),
		Weight: function.DividedWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
		Divide: func(ctx context.Context, call function.Call) ([]function.Share, error) {
			restore, err := volumeRestore(call, v1alpha1.StageQuiet)
			if err != nil {
				return nil, err
			}
			return restore.Divide(ctx, restoreKept.Name)
		},
		Kind: function.Job{
			FromCall: func(ctx context.Context, call function.Call, spec *worker.Spec) error {
				restore, err := volumeRestore(call, v1alpha1.StageQuiet)
				if err != nil {
					return err
				}
				spec.Destination.CheckOnly = call.Phase.Item.Check
				return restore.BuildJob(ctx, call.Phase.Item.Claim, spec)
			},
		},
	}
	startWorkloads = function.Function{
		Name: "StartWorkloads", Optional: []string{"waitForReady"},
		Weight: function.HeavyWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
		Kind: function.Driver{
			Reconcile: func(ctx context.Context, call function.Call) (rules.Move, error) {
				restore, err := volumeRestore(call, v1alpha1.StageQuiet, v1alpha1.StageWritten)
				if err != nil {
					return rules.Move{}, err
				}
				await, err := call.Args.Switch("waitForReady", true)
				if err != nil {
					return rules.Move{}, err
				}
				return restore.Start(ctx, await)
			},
		},
	}
	resumeWorkloads = function.Function{
		Name: "ResumeWorkloads", Mode: function.Cluster, ReportsFirstWrite: true,
		Kind: function.Driver{
			Reconcile: func(ctx context.Context, call function.Call) (rules.Move, error) {
				if call.Status.VolumeRestore == nil {
					return rules.Move{Done: true}, nil
				}
				return restoreOf(call).Resume(ctx, call.Status.HalfWritten())
			},
		},
	}
)

const (
	// optionLoad is read from the action, since several phases have to agree on it.
	optionLoad   = "load"
	loadDumpName = "LoadDump"
)

// restoreOf returns the action's restore of volumes, without the settings that a phase's arguments give.
func restoreOf(call function.Call) volume.Restore {
	target, _ := volumeTarget(function.Call{API: call.API, Clients: call.Clients, Set: call.Set, Action: call.Action, Status: call.Status}) // no arguments
	restore := volume.Restore{Target: target, State: call.Status.VolumeRestore, Holder: string(call.Set.UID), Series: call.Set.Series()}
	if choices := call.Action.Restore; choices != nil {
		to, _ := v1alpha1.ParseReference(choices.To) // checked before pickup
		restore.To, restore.Overwrite, restore.Partial = to.Name, choices.Overwrite, len(choices.Include) > 0
		restore.StorageClasses = choices.StorageClasses
	}
	restore.Load = volume.LoadMode(call.Action.Options[optionLoad])
	restore.CanLoad = slices.ContainsFunc(call.Status.Phases, func(phase v1alpha1.PhaseStatus) bool { return phase.Func == loadDumpName })
	restore.Later, restore.Alone, restore.Now = laterPVCs(call), len(call.Set.Status.Actions) == 1, call.Now
	return restore
}

// laterPVCs names the PVCs that other actions of an ordered set have yet to restore in place, in the same namespace.
func laterPVCs(call function.Call) []string {
	var pvcs []string
	for i, other := range call.Set.Status.Actions {
		later := call.Set.Call(i)
		if other.Call == call.Status.Call || other.VolumeRestore == nil || other.VolumeRestore.Stage == v1alpha1.StageWritten || !call.Set.Ordered() {
			continue
		}
		inPlace := (later.Restore == nil || later.Restore.To == "") && (later.Object == nil || later.Object.String() == other.VolumeRestore.Source)
		inPlace = inPlace && volume.LoadMode(later.Options[optionLoad]) != volume.LoadOnly
		for _, part := range other.VolumeRestore.Volumes {
			if inPlace && part.Kind != string(backup.Stream) && later.Object.NamespaceOr(call.Set.Namespace) == call.Namespace() {
				pvcs = append(pvcs, backup.PVCName(part.Part))
			}
		}
	}
	return pvcs
}

func volumeRestore(call function.Call, stages ...v1alpha1.RestoreStage) (volume.Restore, error) {
	restore := restoreOf(call)
	if restore.State == nil || !slices.Contains(stages, restore.State.Stage) {
		return restore, errs.New(errs.Invalid, "a restore of volumes takes the phases StopWorkloads, RestoreVolumes and StartWorkloads, in that order")
	}
	if !slices.Contains([]volume.LoadMode{"", volume.LoadToo, volume.LoadNot, volume.LoadOnly}, restore.Load) {
		return restore, errs.New(errs.Invalid, "the option load is %q; give true, false or only", restore.Load)
	}
	args, err := function.Decode[struct{ Size, StorageClass, Streams, Live string }](call.Args)
	if err != nil {
		return restore, err
	}
	if restore.Target, err = volumeTarget(call); err != nil {
		return restore, err
	}
	restore.Size, restore.StorageClass = args.Size, args.StorageClass
	if restore.Live, err = function.ParseSwitch("live", args.Live, restore.Partial); err != nil {
		return restore, err
	}
	restore.Streams, err = function.ParseSwitch("streams", args.Streams, false)
	return restore, err
}

// restoreGuard is the function.Guard of a restore of volumes. Its state is status.actions[].volumeRestore.
type restoreGuard struct{}

// Prepare names the parts that need not be read back, since they will be restored from a kept snapshot.
func (restoreGuard) Prepare(ctx context.Context, call function.Call, job *protocol.Job) error {
	restore := restoreOf(call)
	if restore.Partial || volume.SnapshotMode(call.Action.Options["snapshot"]) == volume.SnapshotNever {
		return nil
	}
	kept, err := restore.KeptSnapshots(ctx)
	job.Kept = slices.Sorted(maps.Keys(kept))
	return err
}

func (restoreGuard) Begin(action *v1alpha1.ActionStatus, survey *protocol.Survey) {
	action.VolumeRestore = volume.NewRestoreState(survey)
}

func (restoreGuard) State(action *v1alpha1.ActionStatus) (state function.GuardState) {
	switch restore := action.VolumeRestore; {
	case restore == nil:
	case restore.Disturbance != nil:
		state.Aborted = restore.Disturbance
	case restore.Stage == v1alpha1.StageQuiet:
		state.Watching = !restore.Live
	case restore.Stage == v1alpha1.StageStopping:
		for _, restored := range restore.Volumes {
			state.Locks = append(state.Locks, restored.Claim)
		}
	}
	return state
}

// Check ignores a failed read, which costs only time: StartWorkloads has to pass the same check before the restore counts.
func (restoreGuard) Check(ctx context.Context, call function.Call) error {
	if err := restoreOf(call).CheckUndisturbed(ctx); errs.Is(err, errs.Disturbed) {
		return err
	}
	return nil
}

func (restoreGuard) Abort(action *v1alpha1.ActionStatus, cause *v1alpha1.Failure) {
	action.VolumeRestore.Disturbance = cause
}
