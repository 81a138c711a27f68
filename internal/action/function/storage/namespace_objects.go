package storage

import (
	"context"
	"path"
	"strconv"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// The functions for a namespace's Kubernetes objects. Their workers run belay itself, which unlike the agent knows Kubernetes.
var (
	backupObjects = function.Function{
		Name: "BackupObjects", Optional: function.PodArgs, Weight: function.LightWeight, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
		Kind: function.Job{
			FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
				runObjectsCommand("backup-stream", "save", call, spec)
				return nil
			},
		},
	}
	restoreObjects = function.Function{
		Name: "RestoreObjects", Optional: function.WithPodArgs("stage", "servers", "storageClass", "waitForReady"),
		Weight: function.HeavyWeight, Mode: function.Cluster, Restores: true, ReportsFirstWrite: true,
		Kind: function.Job{
			FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
				args, err := function.Decode[struct{ Stage, Servers, StorageClass, WaitForReady string }](call.Args)
				if err != nil {
					return err
				}
				await, err := function.ParseSwitch("waitForReady", args.WaitForReady, true)
				runObjectsCommand("restore-stream", "restore", call, spec)
				spec.Command = append(spec.Command,
					"--stage="+args.Stage, "--servers="+args.Servers, "--storage-class="+args.StorageClass, "--series="+call.Set.Series(),
					"--wait="+strconv.FormatBool(await))
				if choices := call.Action.Restore; choices != nil && choices.Overwrite {
					spec.Command = append(spec.Command, "--overwrite")
				}
				return err
			},
		},
	}
)

func runObjectsCommand(stream, verb string, call function.Call, spec *worker.Spec) {
	spec.Operation = protocol.RunCommand
	spec.Pod.Token = true
	belay := path.Join(protocol.ImageBin, "belay")
	spec.Command = []string{"kando", stream, backup.ObjectsFile, "--", belay, "objects", verb, "--namespace=" + call.Namespace()}
}
