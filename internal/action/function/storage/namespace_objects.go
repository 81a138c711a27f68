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
			FromArgs: prepareObjects,
			FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
				spec.Command = objectsCommand("backup-stream", "save", call)
				return nil
			},
		},
	}
	restoreObjects = function.Function{
		Name: "RestoreObjects", Optional: function.WithPodArgs("stage", "servers", "storageClass", "waitForReady"), Weight: function.HeavyWeight, Mode: function.Cluster,
		Restores: true, ReportsFirstWrite: true,
		Kind: function.Job{
			FromArgs: prepareObjects,
			FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
				args, err := function.Decode[struct{ Stage, Servers, StorageClass, WaitForReady string }](call.Args)
				if err != nil {
					return err
				}
				await, err := function.ParseSwitch("waitForReady", args.WaitForReady, true)
				spec.Command = append(objectsCommand("restore-stream", "restore", call),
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

func prepareObjects(raw function.Args, spec *worker.Spec) error {
	spec.Operation, spec.Pod.Token = protocol.RunCommand, true
	return function.PreparePod(raw, &spec.Pod)
}

func objectsCommand(stream, verb string, call function.Call) []string {
	return []string{"kando", stream, backup.ObjectsFile, "--", path.Join(protocol.ImageBin, "belay"), "objects", verb, "--namespace=" + call.Namespace()}
}
