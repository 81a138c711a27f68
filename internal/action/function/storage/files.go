package storage

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/worker"
)

var (
	backupFiles = function.Function{
		Name: "BackupFiles", Required: []string{"path"}, Optional: []string{"exclude", "acceptLive", "ignoreInode"},
		Weight: function.HeavyWeight, Mode: function.Standalone, Stores: true,
		Kind: function.Job{FromArgs: function.Prepares(prepareBackupFiles)},
	}
	restoreFiles = function.Function{
		Name: "RestoreFiles", Optional: []string{"path", "to"},
		Weight: function.HeavyWeight, Mode: function.Standalone, Restores: true,
		Kind: function.Job{FromArgs: function.Prepares(prepareRestoreFiles)},
	}
	drillFiles = function.Function{
		Name: "DrillFiles", Optional: function.WithPodArgs("root"), Weight: function.HeavyWeight, Drills: true,
		Kind: function.Job{FromCall: buildDrillFiles},
	}
)

type filesArgs struct {
	Path, To                string
	Exclude                 []string
	AcceptLive, IgnoreInode bool
}

func prepareBackupFiles(args filesArgs, spec *worker.Spec) error {
	spec.Operation = protocol.BackupFiles
	spec.Files.Sources = []files.Source{{Path: commands.Absolute(spec.Dir, args.Path)}}
	if args.Path == "" || !filepath.IsAbs(spec.Files.Sources[0].Path) {
		return errors.New("path is empty, or relative with no working directory; give an absolute one")
	}
	return prepareSource(args, spec)
}

func prepareSource(args filesArgs, spec *worker.Spec) error {
	spec.Files.Excludes = function.Patterns(args.Exclude)
	spec.Files.AcceptLive, spec.Files.IgnoreInode = args.AcceptLive, args.IgnoreInode
	return nil
}

func prepareRestoreFiles(args filesArgs, spec *worker.Spec) error {
	spec.Operation = protocol.RestoreFiles
	if args.Path != "" {
		spec.Destination.Only = commands.Absolute(spec.Dir, args.Path)
	}
	// The user's destination wins over the Blueprint's.
	if args.To != "" && spec.Destination.To == "" {
		spec.Destination.To = commands.Absolute(spec.Dir, args.To)
	}
	return nil
}

func buildDrillFiles(_ context.Context, call function.Call, spec *worker.Spec) error {
	spec.Operation = protocol.DrillFiles
	open, invalid := openingOf(call)
	spec.Open = open
	root, err := call.Args.Switch("root", false)
	if root {
		spec.Pod.Identity = &worker.Identity{}
	}
	return cmp.Or(invalid, err, commands.GiveScratch(call, spec, 1))
}

func openingOf(call function.Call) (protocol.Opening, error) {
	accept, err := function.ParseSwitch("acceptUnopened", call.Action.Options["acceptUnopened"], false)
	return protocol.Opening{Later: call.Cluster, ServerArgs: call.Action.Options["serverArgs"], AcceptUnopened: accept}, err
}
