package storage

import (
	"context"
	"encoding/json"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/worker"
)

// backupBase takes the place of the Task in the backup of the Blueprint postgres, when that makes a base backup in a cluster.
// It reads the files through the server, unless backupBaseSnapshot can take them from a CSI snapshot.
var backupBase = function.Function{Name: "BackupBase", Internal: true, Mode: function.Cluster, Divide: divideBase, Kind: commands.TaskJob}

// backupBaseSnapshot has one worker cut a snapshot while the server is in backup mode, and another store the databases' files from its clone.
var backupBaseSnapshot = function.Function{
	Name: "BackupBaseSnapshot", Internal: true, Mode: function.Cluster,
	Kind: function.Driver{Reconcile: withBase(baseAttempt.reconcile), Undo: withBase(baseAttempt.discard), SubJob: function.Job{FromCall: buildBaseJob}},
}

// ChooseBaseFunction changes the phase of a built-in Blueprint's call, if that call makes a base backup. It refuses options that the call would ignore.
func ChooseBaseFunction(call *v1alpha1.Action, cluster bool, phase *v1alpha1.PhaseStatus) error {
	if call.Blueprint != "postgres" || call.Name != "backup" {
		return nil
	}
	args := snapshotOptions(call)
	switch {
	case call.Options[protocol.OptionArchive] != "" && cluster:
		phase.Name, phase.Func = "base", backupBase.Name
	case args.Snapshot == volume.SnapshotAlways || args.KeepSnapshots != "":
		return errs.New(errs.Invalid, "of this Blueprint's backups, only those of a continuous Schedule in a cluster use snapshots; "+
			"leave out the options snapshot and keepSnapshots")
	}
	return args.Check()
}

func snapshotOptions(call *v1alpha1.Action) volumesArgs {
	return volumesArgs{Snapshot: volume.SnapshotMode(call.Options["snapshot"]), KeepSnapshots: call.Options["keepSnapshots"]}
}

func divideBase(ctx context.Context, call function.Call) ([]function.Share, error) {
	target, err := volumeTarget(call)
	if err != nil {
		return nil, err
	}
	args := snapshotOptions(call.Action)
	_, kept := args.keeping(call.Action.Purpose)
	share, err := target.ChooseBaseMethod(ctx, volume.Wishes{Mode: args.Snapshot, Expected: kept > 0}, call.Action.Options)
	if share.SnapshotClasses != nil {
		share.Func = backupBaseSnapshot.Name
	}
	return []function.Share{share}, err
}

// baseAttempt is the one attempt of a base backup to use a snapshot.
type baseAttempt struct{ attempt }

func baseAttemptOf(call function.Call) (baseAttempt, error) {
	attempts, err := attemptsOf(call, snapshotOptions(call.Action))
	if err != nil {
		return baseAttempt{}, err
	}
	attempts[0].keptAs = backup.BaseLabel
	return baseAttempt{attempts[0]}, nil
}

func withBase(step func(baseAttempt, context.Context) (rules.Move, error)) function.Reconciler {
	return func(ctx context.Context, call function.Call) (rules.Move, error) {
		a, err := baseAttemptOf(call)
		if err != nil {
			return rules.Move{}, err
		}
		return step(a, ctx)
	}
}

var (
	// snapshotFailures are those after which reading through the server may still succeed.
	snapshotFailures = slices.Concat([]string{string(errs.NotReady)}, startFailures, deaths)

	baseCutJob    = v1alpha1.SubJob{Name: string(taskCut) + ":", From: 1, To: 10, Tolerates: snapshotFailures}
	baseCloneJob  = v1alpha1.SubJob{Name: string(taskClone) + ":", From: 10, To: 100, Tolerates: snapshotFailures, Last: true}
	baseServerJob = v1alpha1.SubJob{Name: string(taskCopy) + ":", From: 0, To: 100, Last: true}
)

func (a baseAttempt) reconcile(ctx context.Context) (rules.Move, error) {
	switch {
	case a.givenUp().IsSet(a.Call):
		return function.InOrder(
			func() (rules.Move, error) { return a.cleanUp(ctx, a.discard) },
			func() (rules.Move, error) { return a.RunSubJob(baseServerJob), nil },
		)
	case !a.cuts().IsSet(a.Call):
		return function.InOrder(
			// The checkpoint flushes only what the server has written since it started.
			func() (rules.Move, error) { return a.flush(a.pvcs), nil },
			func() (rules.Move, error) { return a.runOrGiveUp(baseCutJob) },
			func() (rules.Move, error) { return a.awaitReady(ctx) },
		)
	}
	return function.InOrder(
		func() (rules.Move, error) { return a.runOrGiveUp(baseCloneJob) },
		func() (rules.Move, error) { return a.cleanUp(ctx, a.keepOrDiscard) },
	)
}

func (a baseAttempt) runOrGiveUp(subJob v1alpha1.SubJob) (rules.Move, error) {
	if failure := a.FailureOf(subJob.Name); failure != nil {
		return a.giveUp(failure.Message)
	}
	return a.RunSubJob(subJob), nil
}

func buildBaseJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	a, err := baseAttemptOf(call)
	if err != nil {
		return err
	}
	// The controller also asks for a job before the first sub-job, to learn the server's port.
	does := taskCopy
	if call.Phase.CurrentSubJob() != nil {
		does, _ = currentSubJob(call)
	}
	switch does {
	case taskFlush:
		return a.target.BuildFlushJob(ctx, a.pvcs, spec)
	case taskClone:
		return a.buildCloneJob(ctx, spec)
	case taskCut:
		return a.buildCutJob(ctx, spec)
	default:
		return call.BuildBuiltin(ctx, *call.Action, spec)
	}
}

func (a baseAttempt) buildCutJob(ctx context.Context, spec *worker.Spec) error {
	if err := a.BuildBuiltin(ctx, *a.Action, spec); err != nil {
		return err
	}
	mount, _, err := a.target.FindDataMount(ctx, a.Action.Options)
	if err != nil {
		return err
	}
	if mount.PVC != a.pvcs[0] {
		return errs.New(errs.NotReady, "the server's pod has changed meanwhile; run the backup again")
	}
	spec.Pod.Token, spec.CutMount = true, mount.Mount
	return a.target.AddCuts(a.snapshots, spec)
}

func (a baseAttempt) buildCloneJob(ctx context.Context, spec *worker.Spec) error {
	cuts, _ := a.cuts().Get(a.Call) // the Driver has just read them
	spec.Pod.StartBy = a.startBy(spec)
	if err := a.target.BuildCloneJob(ctx, a.pvcs[0], nil, cuts[a.pvcs[0]], spec); err != nil {
		return err
	}
	spec.Pod.Mounts[0].Path = protocol.PodClone
	spec.Env[protocol.BaseVariable] = a.OutputsOf(baseCutJob.Name)[protocol.OutputBase]
	runEngine(a.Call, taskClone, spec)
	return nil
}

// runEngine has a worker do an action of the agent's PostgreSQL engine.
func runEngine(call function.Call, does task, spec *worker.Spec) {
	options, _ := json.Marshal(call.Action.Options) // it has only text
	spec.Env = function.Overlay(spec.Env, map[string]string{"OPTIONS": string(options), "HOME": protocol.PodScratch, "TMPDIR": protocol.PodScratch})
	spec.Operation, spec.Command = protocol.RunCommand, []string{"kando", "database", "postgres", string(does)}
}
