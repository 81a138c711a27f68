package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/worker"
)

// backupLive copies PVCs that pods are using. If a worker finds a running database server on them, that server is dumped,
// and the next worker copies the other files.
var backupLive = function.Function{
	Name: "BackupLiveVolumes", Internal: true, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
	Kind: function.Driver{
		Reconcile: function.Reconciles(copyLive),
		SubJob:    function.Job{FromArgs: function.Prepares(prepareSource), FromCall: buildLiveJob},
	},
}

// dumpPlan is the one dump that a backup of volumes can have. It stands in for the files of the server and of its replicas.
type dumpPlan struct {
	volume.Server
	Engine string `json:"engine"`
}

const (
	// batches are the phase's PVCs, in the sets that one worker has.
	batches     function.Value[[][]string] = "batches"
	plannedDump function.Value[dumpPlan]   = "dump"
)

// dumpOptions are those options of the action that the database's Blueprint gets.
var dumpOptions = []string{"user", "secret", "secretKey", "port", "tls"}

var dumpJob = v1alpha1.SubJob{Name: string(taskDump) + ":", Tolerates: anyFailure}

// storeBatches is a step for InOrder.
func storeBatches(ctx context.Context, call function.Call, into *[][]string) (rules.Move, error) {
	return storeOnce(call, batches, into, func() ([][]string, error) {
		target, err := volumeTarget(call)
		if err != nil {
			return nil, err
		}
		return target.Batches(ctx, call.Phase.Item.PVCs)
	})
}

// batchOf returns the stored batch that begins with a PVC.
func batchOf(call function.Call, first string) []string {
	all, _ := batches.Get(call) // the Driver has just read them
	return all[slices.IndexFunc(all, func(batch []string) bool { return batch[0] == first })]
}

func copyLive(ctx context.Context, call function.Call, _ volumesArgs) (rules.Move, error) {
	var all [][]string
	if move, err := storeBatches(ctx, call, &all); err != nil || !move.Done {
		return move, err
	}
	return function.ForEach(all, func(i int, batch []string) (rules.Move, error) {
		whole := span{0, 100}.part(i, len(all))
		copyFiles := func(does task, progress span) (rules.Move, error) {
			subJob := progress.subJob(does, batch[0])
			subJob.Last = i == len(all)-1
			move := runWithHooks(call, subJob)
			if failure := call.FailureOf(subJob.Name); failure != nil && move.Done {
				return rules.Move{}, failure
			}
			return move, nil
		}
		move, err := copyFiles(taskCopy, whole)
		engine := call.OutputsOf(whole.subJob(taskCopy, batch[0]).Name)[protocol.OutputToDump]
		if err != nil || !move.Done || engine == "" {
			return move, err
		}
		return function.InOrder(
			func() (rules.Move, error) { return dump(ctx, call, batch, engine, whole.part(0, 2)) },
			func() (rules.Move, error) { return copyFiles(taskCopyRest, whole.part(1, 2)) },
		)
	})
}

// dump runs the engine's Blueprint. If that fails, the server's files are copied, which is good only if they do not change meanwhile.
func dump(ctx context.Context, call function.Call, batch []string, engine string, progress span) (rules.Move, error) {
	var plan dumpPlan
	move, err := storeOnce(call, plannedDump, &plan, func() (dumpPlan, error) {
		target, _ := volumeTarget(call) // the first worker has been built from it
		server, _, _, err := target.Dumpable(ctx, batch)
		return dumpPlan{Server: server, Engine: engine}, err
	})
	if err != nil || !move.Done || plan.Workload == nil {
		return move, err
	}
	subJob := dumpJob
	subJob.From, subJob.To = progress.from, progress.to
	switch failure := call.FailureOf(subJob.Name); {
	case failure != nil && failure.Reason == errs.Ambiguous:
		return warnOnce(call, fmt.Sprintf("%s has several %s primaries, so their files are copied; to dump them, back up each by itself as pvc/NAME",
			plan.Workload, engine)), nil
	case failure != nil:
		return warnOnce(call, fmt.Sprintf("the %s server of %s could not be dumped, so its files are copied: %v", engine, plan.Workload, failure)), nil
	case call.SubJobDone(subJob.Name) && call.Status.DumpedWorkload == nil:
		return rules.Move{Note: func() { call.Status.DumpedWorkload = plan.Workload }}, nil
	}
	return call.RunSubJob(subJob), nil
}

// earlierDump returns the dump that any phase of the action has tried, and whether it has succeeded.
func earlierDump(call function.Call) (plan dumpPlan, tried, succeeded bool) {
	for i := range call.Status.Phases {
		call.Phase = &call.Status.Phases[i]
		if plannedDump.IsSet(call) {
			plan, _ = plannedDump.Get(call) // the phase has read it before
			return plan, true, call.SubJobDone(dumpJob.Name)
		}
	}
	return plan, false, false
}

func buildLiveJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	target, err := volumeTarget(call)
	if err != nil {
		return err
	}
	switch does, subject := currentSubJob(call); does {
	case taskRelease:
		return target.BuildReleaseJob(ctx, call.Phase.Item.PVCs, spec)
	case taskDump:
		plan, _, _ := earlierDump(call)
		spec.Env[protocol.EveryHostVariable] = "true"
		return call.BuildBuiltin(ctx, engineCall(call, "backup", plan.Engine, plan.Server), spec)
	default:
		batch := batchOf(call, subject)
		if err := target.BuildBackupJob(ctx, batch, spec); err != nil {
			return err
		}
		return offerDump(ctx, call, target, batch, &spec.Files)
	}
}

// offerDump tells a worker to look for a server to dump, or to leave out the files of the one that has been dumped.
func offerDump(ctx context.Context, call function.Call, target volume.Target, batch []string, request *files.Request) error {
	args, err := function.Decode[volumesArgs](call.Args)
	// The output of a backup command could not be told from the streams of a dump.
	hasCommand := slices.ContainsFunc(call.Status.Phases, func(phase v1alpha1.PhaseStatus) bool { return phase.Item != nil && phase.Item.Stream != "" })
	if err != nil || !args.Dump || args.AcceptLive || hasCommand {
		return err
	}
	_, pod, engines, err := target.Dumpable(ctx, batch)
	switch plan, tried, succeeded := earlierDump(call); {
	case !tried:
		request.Dumpable = engines
	case succeeded && slices.Contains(plan.Pods, pod):
		request.Dumped = &backup.Dump{Engine: plan.Engine, Workload: plan.Workload.String()}
	}
	return err
}

// engineCall is the call of an engine's Blueprint on a server.
func engineCall(call function.Call, action, engine string, server volume.Server) v1alpha1.Action {
	return v1alpha1.Action{Name: action, Blueprint: engine, Object: server.Workload, Options: function.Overlay(server.Options, picked(call, dumpOptions))}
}

// picked returns those of the action's options that have one of the names.
func picked(call function.Call, names []string) map[string]string {
	options := function.Overlay(nil, call.Action.Options)
	maps.DeleteFunc(options, func(name, _ string) bool { return !slices.Contains(names, name) })
	return options
}
