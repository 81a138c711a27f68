package storage

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/volume"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/worker"
)

// backupSnapshot backs PVCs up from CSI snapshots. It tries one group snapshot, then separate snapshots, and then goes on as backupLive does.
// Each clone is an ephemeral volume of its worker's pod, so Kubernetes removes it with that pod.
var backupSnapshot = function.Function{
	Name: "BackupVolumeSnapshots", Internal: true, Mode: function.Cluster, Stores: true, ReportsFirstWrite: true,
	Kind: function.Driver{
		Reconcile: function.Reconciles(reconcileSnapshots), Undo: function.Reconciles(undoSnapshots),
		SubJob: function.Job{FromArgs: function.Prepares(prepareSource), FromCall: buildSnapshotJob},
	},
}

// snapshotPatience is how long a snapshot may report an error, or nothing. The snapshot controller retries meanwhile.
const snapshotPatience = 30 * time.Second

// attempt is one way to take snapshots of the phase's PVCs.
type attempt struct {
	function.Call
	args   volumesArgs
	target volume.Target
	pvcs   []string
	group  bool
	// snapshots are the objects to create.
	snapshots []*unstructured.Unstructured
	// last means that no other attempt follows.
	last bool
	// keptAs, if set, names the stream whose restic snapshot a kept snapshot is marked with, in place of the PVC's own.
	keptAs string
}

func attemptsOf(call function.Call, args volumesArgs) (attempts []attempt, _ error) {
	target, err := volumeTarget(call)
	if err != nil {
		return nil, err
	}
	item := call.Phase.Item
	next := attempt{Call: call, args: args, target: target, pvcs: item.PVCs}
	if item.GroupClass != "" {
		group, err := target.NewGroup(call.ID, item.GroupClass)
		if err != nil {
			return nil, err
		}
		whole := next
		whole.group, whole.snapshots = true, []*unstructured.Unstructured{owned(call, group)}
		attempts = append(attempts, whole)
	}
	if item.SnapshotClasses != nil {
		for _, pvc := range item.PVCs {
			snapshot := volume.NewSnapshot(call.Namespace(), nameFor(call, "belay-", pvc), pvc, item.SnapshotClasses[pvc])
			next.snapshots = append(next.snapshots, owned(call, snapshot))
		}
		attempts = append(attempts, next)
	}
	attempts[len(attempts)-1].last = true
	return attempts, nil
}

// key makes the names of an attempt's sub-jobs and stored values its own.
func (a attempt) key(subject string) string {
	if a.group {
		return "group," + subject
	}
	return subject
}

func (a attempt) givenUp() function.Flag { return function.Flag(a.key("givenUp")) }

// cuts has the snapshots by PVC, once they are ready.
func (a attempt) cuts() function.Value[map[string]volume.Cut] {
	return function.Value[map[string]volume.Cut](a.key("cuts"))
}

func reconcileSnapshots(ctx context.Context, call function.Call, args volumesArgs) (rules.Move, error) {
	attempts, err := attemptsOf(call, args)
	if err != nil {
		return rules.Move{}, err
	}
	for _, a := range attempts {
		if !a.givenUp().IsSet(call) {
			return a.run(ctx)
		}
		if move, err := a.cleanUp(ctx, a.discard); err != nil || !move.Done {
			return move, err
		}
	}
	return copyLive(ctx, call, args)
}

func undoSnapshots(ctx context.Context, call function.Call, args volumesArgs) (rules.Move, error) {
	attempts, err := attemptsOf(call, args)
	if err != nil {
		return rules.Move{}, err
	}
	return function.ForEach(attempts, func(_ int, a attempt) (rules.Move, error) { return a.discard(ctx) })
}

func (a attempt) run(ctx context.Context) (rules.Move, error) {
	if !a.cuts().IsSet(a.Call) {
		return function.InOrder(
			func() (rules.Move, error) { return a.label(ctx, a.pvcs) },
			func() (rules.Move, error) { return a.cut(ctx) },
			func() (rules.Move, error) { return a.awaitReady(ctx) },
		)
	}
	return function.InOrder(
		func() (rules.Move, error) { return function.ForEach(a.pvcs, a.copyClone) },
		func() (rules.Move, error) { return a.cleanUp(ctx, a.keepOrDiscard) },
	)
}

func (a attempt) label(ctx context.Context, pvcs []string) (rules.Move, error) {
	if !a.group {
		return rules.Move{Done: true}, nil
	}
	return a.target.LabelForGroup(ctx, a.ID, pvcs)
}

// cut flushes the volumes, and has the snapshots created. With hooks a worker does that, which also flushes the first batch.
func (a attempt) cut(ctx context.Context) (rules.Move, error) {
	var all [][]string
	if move, err := storeBatches(ctx, a.Call, &all); err != nil || !move.Done {
		return move, err
	}
	for i, batch := range all {
		if i == 0 && a.Phase.Item.Hooks {
			continue
		}
		if move := a.flush(batch); !move.Done {
			return move, nil
		}
	}
	if !a.Phase.Item.Hooks {
		return function.ForEach(a.snapshots, func(_ int, snapshot *unstructured.Unstructured) (rules.Move, error) {
			return create(ctx, a.Call, snapshot)
		})
	}
	subJob := span{1, 2}.subJob(taskCut, a.key(""))
	subJob.Tolerates = []string{string(errs.NotReady)}
	move := runWithHooks(a.Call, subJob)
	if failure := a.FailureOf(subJob.Name); failure != nil && move.Done {
		return a.giveUp(failure.Message)
	}
	return move, nil
}

// execFlushed is the stored outcome of a flush by exec that has succeeded. Any other is the reason why a worker flushes.
const execFlushed = "done"

// flush has a batch flushed by exec in its pods, or else by a worker.
func (a attempt) flush(batch []string) rules.Move {
	outcome := function.Text("sync:" + batch[0])
	switch outcome.Get(a.Call) {
	case execFlushed:
		return rules.Move{Done: true}
	case "":
		return rules.Move{Do: func(ctx context.Context) error {
			text := execFlushed
			if err := a.target.FlushByExec(ctx, batch); err != nil {
				text = "failed: " + err.Error()
			}
			outcome.Set(a.Call, text).Note()
			return nil
		}}
	}
	return a.RunSubJob(span{0, 1}.subJob(taskFlush, batch[0]))
}

// awaitReady stores the cuts once a volume can be made from each. It gives up early enough that another method can still meet the deadline.
func (a attempt) awaitReady(ctx context.Context) (rules.Move, error) {
	cuts := map[string]volume.Cut{}
	for _, snapshot := range a.snapshots {
		title := "the " + snapshot.GetKind() + " " + snapshot.GetName()
		if err := a.API.Get(ctx, client.ObjectKeyFromObject(snapshot), snapshot); apierrors.IsNotFound(err) || snapshot.GetDeletionTimestamp() != nil {
			return a.giveUp(title + " was deleted; leave it to Belay")
		} else if err != nil {
			return rules.Move{}, err
		}
		ready, trouble := objects.SnapshotState(snapshot)
		if ready {
			var err error
			if trouble, err = a.addCuts(ctx, snapshot, cuts); err != nil {
				return rules.Move{}, err
			}
		}
		switch waited := a.Now.Sub(snapshot.GetCreationTimestamp().Time); {
		case ready && trouble == "":
		case trouble != "" && !ready && waited > snapshotPatience:
			return a.giveUp("Belay gave up on " + title + trouble + "; remove that cause, or give --option snapshot=never")
		case (a.args.Snapshot != volume.SnapshotAlways || !a.last) && waited > a.Set.Status.Deadline.Sub(a.Now):
			return a.giveUp(title + trouble + " was not ready in half of the time left; raise the timeout")
		default:
			return rules.Move{Waiting: "waiting for " + title + " to be ready" + trouble, Wake: a.Now.Add(snapshotPoll)}, nil
		}
	}
	return a.cuts().Set(a.Call, cuts)
}

// snapshotPoll is short, since most drivers need less than a second.
const snapshotPoll = 200 * time.Millisecond

// addCuts adds a snapshot that is ready, or the members of such a group. trouble names a PVC that the group has no ready member for.
func (a attempt) addCuts(ctx context.Context, snapshot *unstructured.Unstructured, cuts map[string]volume.Cut) (trouble string, _ error) {
	if !a.group {
		cuts[volume.SourceOf(snapshot)] = volume.CutOf(snapshot)
		return "", nil
	}
	members, err := a.target.MembersOf(ctx, snapshot)
	for i := range members {
		if ready, _ := objects.SnapshotState(&members[i]); ready && slices.Contains(a.pvcs, volume.SourceOf(&members[i])) {
			cuts[volume.SourceOf(&members[i])] = volume.CutOf(&members[i])
		}
	}
	if i := slices.IndexFunc(a.pvcs, func(pvc string) bool { return cuts[pvc].Name == "" }); i >= 0 {
		trouble = ", which has no snapshot of " + a.pvcs[i] + " yet"
	}
	return trouble, err
}

func (a attempt) copyClone(i int, pvc string) (rules.Move, error) {
	subJob := span{2, 100}.part(i, len(a.pvcs)).subJob(taskClone, a.key(pvc))
	subJob.Tolerates, subJob.Last = startFailures, i == len(a.pvcs)-1
	if failure := a.FailureOf(subJob.Name); failure != nil {
		return a.giveUp("no worker could read its clone: " + failure.Message)
	}
	return a.RunSubJob(subJob), nil
}

// giveUp goes on to the next method. What the attempt has stored is of another moment, and so is no part of the backup.
func (a attempt) giveUp(why string) (rules.Move, error) {
	warning, err := "separate snapshots are taken in place of a group snapshot, since "+why, error(nil)
	if a.last {
		warning, err = volume.NoSnapshot(a.args.Snapshot, a.pvcs, why)
	}
	warn, _ := a.Warn(warning)
	return rules.Together(warn, a.givenUp().Set(a.Call), rules.Move{Note: func() { a.Phase.Snapshots = nil }}), err
}

// sameMoment returns the PVCs whose snapshots are known to be of the same moment as one PVC's.
func (a attempt) sameMoment(pvc string) []string {
	all, _ := batches.Get(a.Call) // the Driver has just read them
	switch {
	case a.group:
		return a.pvcs
	case a.OutputsOf(span{}.subJob(taskCut, "").Name)[protocol.OutputSteady] == "true" && slices.Contains(all[0], pvc):
		return all[0]
	}
	return nil
}

func buildSnapshotJob(ctx context.Context, call function.Call, spec *worker.Spec) error {
	args, _ := function.Decode[volumesArgs](call.Args) // the Driver has decoded them
	attempts, err := attemptsOf(call, args)
	i := slices.IndexFunc(attempts, func(a attempt) bool { return !a.givenUp().IsSet(call) })
	does, subject := currentSubJob(call)
	if err != nil || i < 0 || does == taskRelease {
		return cmp.Or(err, buildLiveJob(ctx, call, spec))
	}
	a := attempts[i]
	switch subject = strings.TrimPrefix(subject, a.key("")); does {
	case taskFlush:
		return a.target.BuildFlushJob(ctx, batchOf(call, subject), spec)
	case taskCut:
		all, _ := batches.Get(call)
		return a.target.BuildCutJob(ctx, all, a.snapshots, spec)
	default:
		cuts, _ := a.cuts().Get(call)
		spec.Pod.StartBy = a.startBy(spec)
		return a.target.BuildCloneJob(ctx, subject, a.sameMoment(subject), cuts[subject], spec)
	}
}

// startBy returns when the worker on a clone is given up, if it has not started.
func (a attempt) startBy(spec *worker.Spec) time.Time {
	if a.args.Snapshot == volume.SnapshotAlways {
		return spec.Deadline
	}
	return halfTime(a.Call)
}
