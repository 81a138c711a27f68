package storage

import (
	"context"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/function/kanister/k8up"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/restic"
	"belay.dev/belay/internal/worker"
)

var backupVolumes = function.Function{
	Name: "BackupVolumes", Optional: function.WithPodArgs(append([]string{"exclude", "acceptLive", "snapshot", "stop"}, volume.UserOptionNames...)...),
	Weight: function.DividedWeight, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
	Divide: divideVolumes,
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

// volumesArgs choose how the PVCs are copied.
type volumesArgs struct {
	Snapshot volume.SnapshotMode
	Stop     bool
}

func (a volumesArgs) Check() error {
	switch {
	case !slices.Contains([]volume.SnapshotMode{"", volume.SnapshotAuto, volume.SnapshotAlways, volume.SnapshotNever}, a.Snapshot):
		return errs.New(errs.Invalid, "the option snapshot is %q; give auto, always or never", a.Snapshot)
	case a.Stop && a.Snapshot == volume.SnapshotAlways:
		return errs.New(errs.Invalid, "with stop=true the PVCs themselves are copied; drop that option, or snapshot=always")
	}
	return nil
}

// divideVolumes lists the shares of a backup, and hands those that need more than one worker's copy to a Driver.
func divideVolumes(ctx context.Context, call function.Call) ([]function.Share, error) {
	args, err := function.Decode[volumesArgs](call.Args)
	if err != nil {
		return nil, err
	}
	target, err := volumeTarget(call)
	if err != nil {
		return nil, err
	}
	shares, err := target.Divide(ctx)
	switch {
	case err != nil:
		return nil, err
	case args.Stop:
		return joinStopped(shares), nil
	case args.Snapshot == volume.SnapshotNever:
		return shares, nil
	}
	err = target.ChooseSnapshots(ctx, call.Classes, args.Snapshot, shares)
	for i := range shares {
		if shares[i].SnapshotClass != "" {
			shares[i].Func = backupSnapshot.Name
		}
	}
	return shares, err
}

// joinStopped makes one share of all PVCs, so that the workloads stay stopped from the first copy to the last.
func joinStopped(shares []function.Share) (joined []function.Share) {
	stopped := function.Share{Func: backupStopped.Name}
	for _, share := range shares {
		if share.Claim == "" || share.Skip {
			joined = append(joined, share)
			continue
		}
		stopped.StoppedPVCs = append(stopped.StoppedPVCs, share.Claim)
		stopped.Size += share.Size
	}
	if len(stopped.StoppedPVCs) == 0 {
		return joined
	}
	return append(joined, stopped)
}

func volumeTarget(call function.Call) (volume.Target, error) {
	target := volume.Target{API: call.API, Namespace: call.Namespace(), Object: call.Action.Object}
	if target.Namespace == call.Set.Namespace {
		target.RepositoryPVC, _ = restic.PVCOf(call.Status.RepositoryURL)
	}
	args, err := function.Decode[struct{ Root, RunAsUser, RunAsGroup string }](call.Args)
	if err != nil {
		return target, err
	}
	target.User = volume.UserOptions{RunAsUser: args.RunAsUser, RunAsGroup: args.RunAsGroup}
	if strings.TrimSpace(args.Root) == "" {
		return target, nil
	}
	root, err := function.ParseSwitch("root", args.Root, false)
	target.User.Root = &root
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
