package storage

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/function/kanister/k8up"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

var backupVolumes = function.Function{
	Name: "BackupVolumes", Optional: function.WithPodArgs(append([]string{"exclude", "acceptLive"}, volume.UserOptionNames...)...),
	Weight: function.DividedWeight, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
	Divide: func(ctx context.Context, call function.Call) ([]function.Share, error) {
		target, err := volumeTarget(call)
		if err != nil {
			return nil, err
		}
		return target.Divide(ctx)
	},
	Kind: function.Job{
		FromArgs: function.Prepares(prepareSource),
		FromCall: func(ctx context.Context, call function.Call, spec *worker.Spec) error {
			target, err := volumeTarget(call)
			if err != nil {
				return err
			}
			if item := call.Phase.Item; item.Claim != "" {
				return target.BuildBackupJob(ctx, item.Claim, spec)
			}
			return backupCommandJob(ctx, call, spec)
		},
	},
}

func volumeTarget(call function.Call) (volume.Target, error) {
	target := volume.Target{API: call.API, Namespace: call.Namespace(), Object: call.Action.Object}
	if target.Namespace == call.Set.Namespace {
		target.RepositoryPVC, _ = restic.ClaimOf(call.Status.RepositoryURL)
	}
	args, err := function.Decode[struct{ Root, RunAsUser, RunAsGroup string }](call.Args)
	if err != nil {
		return target, err
	}
	target.User = volume.UserOptions{RunAsUser: args.RunAsUser, RunAsGroup: args.RunAsGroup}
	target.User.Root, err = function.ParseSwitch("root", args.Root, false)
	return target, err
}

func backupCommandJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	item := call.Phase.Item
	pod, err := commands.GetPod(ctx, call, client.ObjectKey{Namespace: call.Namespace(), Name: item.Pod})
	if err != nil {
		return err
	}
	words, container, err := k8up.Command(pod)
	if err != nil {
		return err
	}
	spec.Operation = protocol.RunCommand
	spec.Command = slices.Concat([]string{"kando", "backup-stream", item.Stream, "--"}, commands.ExecCommand)
	spec.Exec = &protocol.Exec{Command: words, Targets: []protocol.ExecTarget{{Pod: pod.Name, Container: container}}}
	return commands.ResolveExecTargets(ctx, call, spec)
}
