package function

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

var backupVolumes = Function{
	Name: "BackupVolumes", Optional: withPodArgs(append([]string{"exclude"}, volume.UserOptionNames...)...),
	Weight: dividedWeight, Mode: Cluster, Stores: true, ReportsFirstWrite: true,
	Kind: Job{
		FromArgs: func(raw Args, spec *worker.Spec) error {
			args, err := decode[struct{ Exclude []string }](raw)
			if err != nil {
				return err
			}
			spec.Source.Excludes = patterns(args.Exclude)
			return preparePod(raw, &spec.Pod)
		},
		Divide: func(ctx context.Context, call Call) ([]volume.Share, error) {
			target, err := volumeTarget(call)
			if err != nil {
				return nil, err
			}
			return target.Divide(ctx)
		},
		FromCall: func(ctx context.Context, call Call, spec *worker.Spec) error {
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

func volumeTarget(call Call) (volume.Target, error) {
	target := volume.Target{API: call.API, Namespace: call.Namespace(), Object: call.Action.Object}
	if target.Namespace == call.Set.Namespace {
		target.RepositoryPVC, _ = restic.ClaimOf(call.Status.RepositoryURL)
	}
	args, err := decode[struct{ Root, RunAsUser, RunAsGroup string }](call.Args)
	if err != nil {
		return target, err
	}
	target.User = volume.UserOptions{RunAsUser: args.RunAsUser, RunAsGroup: args.RunAsGroup}
	target.User.Root, err = parseSwitch("root", args.Root, false)
	return target, err
}

func backupCommandJob(ctx context.Context, call Call, spec *worker.Spec) error {
	item := call.Phase.Item
	pod, err := getPod(ctx, call, client.ObjectKey{Namespace: call.Namespace(), Name: item.Pod})
	if err != nil {
		return err
	}
	words, container, err := volume.Command(pod)
	if err != nil {
		return err
	}
	spec.Operation = protocol.RunCommand
	spec.Command = slices.Concat([]string{"kando", "backup-stream", item.Stream, "--"}, execCommand)
	spec.Exec = &protocol.Exec{Command: words, Targets: []protocol.ExecTarget{{Pod: pod.Name, Container: container}}}
	return resolveExecTargets(ctx, call, spec)
}
