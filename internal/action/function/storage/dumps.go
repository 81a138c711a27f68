package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

var (
	// loadDump follows StartWorkloads. It does nothing unless the backup has a dump in place of a database's files.
	loadDump = function.Function{
		Name: loadDumpName, Optional: function.WithPodArgs(append([]string{"waitForReady"}, volume.UserOptionNames...)...),
		Weight: function.LightWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true, Guard: restoreGuard{},
		Kind: function.Driver{Reconcile: reconcileLoad, SubJob: function.Job{FromCall: buildLoadJob}},
	}
	// drillDatabases follows DrillFiles. It starts the servers that only the application's image has, on the backup's dump and on its files.
	drillDatabases = function.Function{
		Name: "DrillDatabases", Optional: function.WithPodArgs("root"), Weight: function.LightWeight, Mode: function.Cluster,
		Kind: function.Driver{Reconcile: reconcileDrillDatabases, SubJob: function.Job{FromCall: buildDrillDatabasesJob}},
	}
)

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
	load, running := span{0, 95}.subJob(taskLoad, ""), len(loading.Pods)
	if !call.SubJobDone(load.Name) && (running == 0 || running < loading.Wanted && call.Now.Sub(call.Phase.StartTime.Time) < replicaPatience) {
		return rules.Move{Waiting: "waiting for " + loading.Workload.String() + " to run, in order to load its database"}, nil
	}
	subJobs := []v1alpha1.SubJob{load}
	for _, each := range loading.Volumes {
		if each.Extras {
			subJobs = append(subJobs, span{95, 95}.subJob(taskExtras, each.Claim))
		}
	}
	for _, subJob := range subJobs {
		if move := call.RunSubJob(subJob); !move.Done {
			return move, nil
		}
	}
	if restore.State.LoadPending {
		return rules.Move{Note: func() { restore.State.LoadPending = false }}, nil
	}
	return restore.Start(ctx, await)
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
	spec.Destination.Overwrite = spec.Destination.Overwrite || loading.Fresh || slices.ContainsFunc(call.Set.Status.Actions, func(a v1alpha1.ActionStatus) bool {
		return a.VolumeRestore != nil && a.VolumeRestore.Stage == v1alpha1.StageWritten && a.Restored.ID == call.Status.Restored.ID &&
			slices.ContainsFunc(a.VolumeRestore.Volumes, func(v v1alpha1.Volume) bool { return v.Claim == loading.Volumes[0].Claim })
	})
	return call.BuildBuiltin(ctx, engineCall(call, "restore", loading.Volumes[0].Dump, loading.Server), spec)
}

// leftToDrill returns the outputs in which DrillFiles has named what it could not open.
func leftToDrill(call function.Call) map[string]string {
	left := map[string]string{}
	for _, phase := range call.Status.Phases {
		if phase.Func == drillFiles.Name {
			maps.Copy(left, phase.Output)
		}
	}
	delete(left, protocol.OutputRestoreTime)
	return left
}

func reconcileDrillDatabases(_ context.Context, call function.Call) (rules.Move, error) {
	keys, outputs := slices.Sorted(maps.Keys(leftToDrill(call))), map[string]string{}
	if call.Action.Options["query"] != "" && !slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, protocol.OutputDump) }) {
		return rules.Move{}, errs.New(errs.Invalid, "the backup has no dump that could answer the query; drop the query, or back up with the database's Blueprint")
	}
	for i, key := range keys {
		subJob := span{0, 100}.part(i, len(keys)).subJob(taskOpen, key)
		engine, isFiles := strings.CutPrefix(key, protocol.OutputFiles)
		if isFiles { // the files have come back, whether or not there is an image to open them
			subJob.Tolerates = []string{string(errs.ImageUnavailable), string(errs.NotFound), string(errs.Invalid)}
		}
		move := call.RunSubJob(subJob)
		if failure := call.FailureOf(subJob.Name); failure != nil {
			move = warnOnce(call, fmt.Sprintf("the files of %s were not opened: %v", engine, failure))
		}
		if !move.Done {
			return move, nil
		}
		if answer, answered := call.OutputsOf(subJob.Name)["answer"]; answered {
			outputs["answer"] = answer
		}
	}
	return call.Finish(outputs), nil
}

// drillOptions are those options of a drill that the database's Blueprint gets.
var drillOptions = []string{"query", "queryDatabase", "serverArgs", "scratch", "size", "storageClass", "container"}

func buildDrillDatabasesJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	_, key := currentSubJob(call)
	image := cmp.Or(call.Action.Options["image"], leftToDrill(call)[key])
	if engine, isDump := strings.CutPrefix(key, protocol.OutputDump); isDump {
		options := function.Overlay(picked(call, drillOptions), map[string]string{"image": image})
		return call.BuildBuiltin(ctx, v1alpha1.Action{Name: v1alpha1.ActionVerify, Blueprint: engine, Object: call.Action.Object, Options: options}, spec)
	}
	if err := commands.RunInImageForDrill(ctx, call, image, volume.ServerImages.String(), spec); err != nil {
		return err
	}
	err := buildDrillFiles(ctx, call, spec)
	spec.Open.Later, spec.Open.Engine = false, strings.TrimPrefix(key, protocol.OutputFiles)
	return err
}
