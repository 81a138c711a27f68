package storage

import (
	"context"
	"encoding/json"
	"path"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/objects"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// The functions for a namespace's Kubernetes objects. Their workers run belay itself, which unlike the agent knows Kubernetes.
var (
	backupObjects = function.Function{
		Name: "BackupObjects", Optional: function.WithPodArgs("excludeKinds"),
		Weight: function.LightWeight, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
		Kind: function.Job{
			FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
				excluded, _ := call.Args["excludeKinds"].(string)
				runObjectsCommand(spec, "backup-stream", "save", "--namespace="+call.Namespace(), "--exclude-kinds="+excluded)
				return nil
			},
		},
	}
	restoreObjects = function.Function{
		Name: "RestoreObjects", Optional: function.WithPodArgs(objects.OptionNames...),
		Weight: function.HeavyWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true,
		Kind: function.Job{FromCall: buildObjectsRestore},
	}
	drillObjects = function.Function{
		Name: "DrillObjects", Optional: function.PodArgs, Weight: function.HeavyWeight, Mode: function.Cluster, Drills: true,
		Kind: function.Job{FromCall: buildObjectsRestore},
	}
)

// longestRequest stays below the length that Linux allows for one argument.
const longestRequest = 120 << 10

func buildObjectsRestore(_ context.Context, call function.Call, spec *worker.Spec) error {
	options := map[string]string{}
	for _, name := range objects.OptionNames {
		options[name], _ = call.Args[name].(string)
	}
	request, err := objects.NewRequest(call.Namespace(), options, call.Action.Restore)
	if err != nil {
		return err
	}
	request.Series = call.Set.Series()
	request.Drill = call.Action.Drill
	request.DryRun = request.DryRun || request.Drill
	encoded, _ := json.Marshal(request) // it came from JSON
	if len(encoded) > longestRequest {
		return errs.New(errs.Invalid, "the patterns and patches have more than %d KiB; give fewer or shorter ones", longestRequest>>10)
	}
	runObjectsCommand(spec, "restore-stream", "restore", "--request="+string(encoded))
	spec.Verified = true // The command reads the whole stream before it acts.
	return nil
}

func runObjectsCommand(spec *worker.Spec, stream string, args ...string) {
	spec.Operation = protocol.RunCommand
	spec.Pod.Token = true
	spec.Env["TMPDIR"] = protocol.PodScratch
	spec.Command = append([]string{"kando", stream, backup.ObjectsFile, "--", path.Join(protocol.ImageBin, "belay"), "objects"}, args...)
}
