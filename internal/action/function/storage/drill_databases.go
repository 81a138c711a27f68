package storage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// drillDatabases follows DrillFiles. It starts the servers that only the application's image has, on the backup's dump and on its files.
var drillDatabases = function.Function{
	Name: "DrillDatabases", Optional: function.WithPodArgs("root"), Weight: function.LightWeight, Mode: function.Cluster,
	Kind: function.Driver{Reconcile: reconcileDrillDatabases, SubJob: function.Job{FromCall: buildDrillDatabasesJob}},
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
		if isFiles { // these say that there is no image to open the files with
			subJob.Tolerates = []string{string(errs.ImageUnavailable), string(errs.NotFound), string(errs.Invalid)}
		}
		move := call.RunSubJob(subJob)
		if failure := call.FailureOf(subJob.Name); failure != nil {
			open, _ := openingOf(call) // DrillFiles has checked the options
			warning, err := open.Unopened(failure.Reason, fmt.Sprintf("the files of %s were not opened: %v", engine, failure))
			if err != nil {
				return rules.Move{}, err
			}
			move = warnOnce(call, warning)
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
