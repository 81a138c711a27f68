package storage

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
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
	Name: "BackupVolumes",
	Optional: function.WithPodArgs(append([]string{
		"exclude", "acceptLive", "ignoreInode", "snapshot", "keepSnapshots", "stop", "hooks", "dump",
	}, volume.UserOptionNames...)...),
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
				return target.BuildBackupJob(ctx, []string{item.Claim}, spec)
			}
			return backupCommandJob(ctx, call, spec)
		},
	},
}

// volumesArgs choose how the PVCs are copied.
type volumesArgs struct {
	Snapshot               volume.SnapshotMode
	KeepSnapshots          string
	Stop, Dump, AcceptLive bool
}

// mostKept bounds keepSnapshots, since storage systems limit the snapshots of a volume.
const mostKept = 100

// keeping returns in which pool a backup keeps its snapshots, and how many stay there. The pool is empty if the backup leaves kept snapshots alone.
func (a volumesArgs) keeping(purpose v1alpha1.Purpose) (pool string, count int) {
	count, _ = strconv.Atoi(a.KeepSnapshots) // Check has seen to that
	switch {
	case purpose == v1alpha1.PurposePreUpgrade && a.KeepSnapshots == "":
		return string(purpose), 1
	case purpose == v1alpha1.PurposePreUpgrade:
		return string(purpose), count
	case a.KeepSnapshots == "" || purpose == v1alpha1.PurposeFailedState:
		return "", 0
	}
	return "backup", count
}

func (a volumesArgs) Check() error {
	kept, err := strconv.Atoi(cmp.Or(a.KeepSnapshots, "0"))
	switch {
	case !slices.Contains([]volume.SnapshotMode{"", volume.SnapshotAuto, volume.SnapshotAlways, volume.SnapshotNever}, a.Snapshot):
		return errs.New(errs.Invalid, "the option snapshot is %q; give auto, always or never", a.Snapshot)
	case err != nil || kept < 0 || kept > mostKept:
		return errs.New(errs.Invalid, "the option keepSnapshots is %q; give a number from 0 to %d", a.KeepSnapshots, mostKept)
	case kept > 0 && (a.Stop || a.Snapshot == volume.SnapshotNever):
		return errs.New(errs.Invalid, "stop=true and snapshot=never take no snapshot that could be kept; drop that option, or keepSnapshots")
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
	shares, warnings, err := target.Divide(ctx)
	if err != nil {
		return nil, err
	}
	if shares, err = args.chooseMethods(ctx, target, call.Action.Purpose, shares); err != nil {
		return nil, err
	}
	shares[0].Warnings = append(shares[0].Warnings, warnings...)
	return shares, nil
}

func (a volumesArgs) chooseMethods(ctx context.Context, target volume.Target, purpose v1alpha1.Purpose, shares []function.Share) ([]function.Share, error) {
	if a.Stop {
		return joinStopped(shares), nil
	}
	_, kept := a.keeping(purpose)
	shares, err := target.ChooseMethods(ctx, volume.Wishes{Mode: a.Snapshot, ToKeep: kept > 0, Expected: kept > 0 && a.KeepSnapshots != ""}, shares)
	for i, share := range shares {
		if share.GroupClass != "" || share.SnapshotClasses != nil {
			shares[i].Func = backupSnapshot.Name
		} else if share.PVCs != nil {
			shares[i].Func = backupLive.Name
		}
	}
	return shares, err
}

// joinStopped makes one share of all PVCs, so that the workloads stay stopped from the first copy to the last.
func joinStopped(shares []function.Share) (joined []function.Share) {
	stopped := function.Share{Func: backupStopped.Name, Label: "stopped"}
	for _, share := range shares {
		if share.Claim == "" || share.Skip {
			joined = append(joined, share)
			continue
		}
		stopped.PVCs = append(stopped.PVCs, share.Claim)
		stopped.Size += share.Size
	}
	if len(stopped.PVCs) == 0 {
		return joined
	}
	return append(joined, stopped)
}

func volumeTarget(call function.Call) (volume.Target, error) {
	target := volume.Target{API: call.API, Operator: call.Operator, Namespace: call.Namespace(), Object: call.Action.Object}
	if target.Namespace == call.Set.Namespace {
		target.RepositoryPVC, _ = restic.PVCOf(call.Status.RepositoryURL)
	}
	args, err := function.Decode[struct{ Root, RunAsUser, RunAsGroup, Hooks string }](call.Args)
	if err != nil {
		return target, err
	}
	target.User = volume.UserOptions{RunAsUser: args.RunAsUser, RunAsGroup: args.RunAsGroup}
	hooks, err := function.ParseSwitch("hooks", args.Hooks, true)
	target.SkipHooks = !hooks
	if call.Phase != nil && call.Phase.Error != nil && call.Phase.Error.Reason == string(errs.OwnerForced) {
		args.Root = "false"
	}
	if err != nil || strings.TrimSpace(args.Root) == "" {
		return target, err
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
