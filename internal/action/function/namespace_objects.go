package function

import (
	"context"
	"path"
	"strconv"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// The functions for a namespace's Kubernetes objects. Their workers run belay itself, which unlike the agent knows Kubernetes.
var (
	backupObjects = Function{
		Name: "BackupObjects", Optional: PodArgs, Weight: lightWeight, Mode: Cluster, Stores: true, ReportsFirstWrite: true,
		Kind: Job{
			FromArgs: prepareObjects,
			FromCall: func(_ context.Context, call Call, spec *worker.Spec) error {
				spec.Command = objectsCommand("backup-stream", "save", call)
				return nil
			},
		},
	}
	restoreObjects = Function{
		Name: "RestoreObjects", Optional: withPodArgs("stage", "servers", "storageClass", "waitForReady"), Weight: heavyWeight, Mode: Cluster,
		Restores: true, ReportsFirstWrite: true,
		Kind: Job{
			FromArgs: prepareObjects,
			FromCall: func(_ context.Context, call Call, spec *worker.Spec) error {
				args, err := decode[struct{ Stage, Servers, StorageClass, WaitForReady string }](call.Args)
				if err != nil {
					return err
				}
				await, err := parseSwitch("waitForReady", args.WaitForReady, true)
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

func prepareObjects(raw Args, spec *worker.Spec) error {
	spec.Operation, spec.Pod.Token = protocol.RunCommand, true
	return preparePod(raw, &spec.Pod)
}

func objectsCommand(stream, verb string, call Call) []string {
	return []string{"kando", stream, backup.ObjectsFile, "--", path.Join(protocol.ImageBin, "belay"), "objects", verb, "--namespace=" + call.Namespace()}
}
