package actionset

import (
	"cmp"
	"context"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/snapshotkit"
	"belay.dev/belay/internal/worker"
)

// snapshotEach is a Driver that, for each of two PVCs, takes a snapshot, clones it, runs a worker and cleans up.
var snapshotEach = function.Function{
	Name: "SnapshotEach", Weight: function.DividedWeight,
	Divide: func(context.Context, function.Call) ([]function.Share, error) {
		return []function.Share{{Item: v1alpha1.Item{Claim: "data"}, Size: 1}, {Item: v1alpha1.Item{Claim: "wal"}, Size: 1}}, nil
	},
	Kind: function.Driver{
		Reconcile: func(ctx context.Context, call function.Call) (rules.Move, error) {
			snapshot, clone := snapshotAndClone(call)
			return function.InOrder(
				func() (rules.Move, error) { return objects.CreateObject(ctx, call, "snapshot", snapshot) },
				func() (rules.Move, error) { return objects.CreateObject(ctx, call, "clone", clone) },
				func() (rules.Move, error) { return call.RunSubJob(v1alpha1.SubJob{Name: "copy", To: 100}), nil },
				func() (rules.Move, error) { return removeSnapshotAndClone(ctx, call) },
			)
		},
		Undo: removeSnapshotAndClone,
		SubJob: function.Job{FromCall: func(_ context.Context, call function.Call, spec *worker.Spec) error {
			spec.Command = []string{function.Text("clone").Get(call)}
			return nil
		}},
	},
}

func init() { registry.Add(snapshotEach) }

var snapshotKind = snapshotkit.Version.WithKind("VolumeSnapshot")

func snapshotAndClone(call function.Call) (snapshot, clone *unstructured.Unstructured) {
	snapshot = objects.NewObject(snapshotKind, call.Namespace(), "")
	snapshot.SetGenerateName("snapshot-")
	snapshot.Object["spec"] = map[string]any{"source": map[string]any{"persistentVolumeClaimName": call.Phase.Item.Claim}}
	clone = objects.NewObject(claimStandIn, call.Namespace(), "")
	clone.SetGenerateName("clone-")
	return snapshot, clone
}

func removeSnapshotAndClone(ctx context.Context, call function.Call) (rules.Move, error) {
	snapshot, clone := snapshotAndClone(call)
	return function.InOrder(
		func() (rules.Move, error) { return objects.DeleteCreated(ctx, call, "clone", clone) },
		func() (rules.Move, error) { return objects.DeleteCreated(ctx, call, "snapshot", snapshot) },
	)
}

func TestADriverSnapshotsClonesAndCleansUpForEachPVC(t *testing.T) {
	atEveryFault(t, func(w *objectWorld) {
		left := func() int { return len(w.objects(snapshotKind)) + len(w.objects(claimStandIn)) }
		w.call(phases("{name: each, func: SnapshotEach}"), "")
		testkit.Equal(w, left(), 2)
		first := w.objects(claimStandIn)[0].GetName()

		w.endWorker(w.newest(), protocol.Result{Parts: []backup.Part{{Snapshot: "of-data"}}})
		status := w.later(time.Second)
		testkit.Equal(w, status.Actions[0].Phases[0].Snapshots, []v1alpha1.Snapshot{{ID: "of-data"}})
		testkit.Equal(w, left(), 2)
		second := w.objects(claimStandIn)[0].GetName()
		testkit.Equal(w, first == second, false)
		testkit.Equal(w, w.ran(), first+" "+second)

		w.endWorker(w.newest(), protocol.Result{Error: errs.New(errs.CommandFailed, "it broke")})
		testkit.Equal(w, w.later(time.Second).State, v1alpha1.StateFailed)
		testkit.Equal(w, left(), 0)
	})
}

// tolerant runs a worker that may fail to start, and then a second one.
var tolerant = function.Function{
	Name: "Tolerant",
	Kind: function.Driver{Reconcile: func(_ context.Context, call function.Call) (rules.Move, error) {
		subJobs := []v1alpha1.SubJob{{Name: "first", Tolerates: []string{string(errs.PodNotStarted)}}, {Name: "second"}}
		return function.ForEach(subJobs, func(_ int, subJob v1alpha1.SubJob) (rules.Move, error) { return call.RunSubJob(subJob), nil })
	}},
}

func init() { registry.Add(tolerant) }

func TestWhatFollowsTheFailureOfASubJob(t *testing.T) {
	for reason, next := range map[errs.Reason]string{errs.PodNotStarted: "second", errs.Displaced: "first", errs.OwnerForced: "first", errs.Failed: ""} {
		t.Run(string(reason), func(t *testing.T) {
			w := newObjectWorld(t)
			w.call(phases("{name: each, func: Tolerant}"), "")
			w.endWorker(w.newest(), protocol.Result{Error: errs.New(reason, "it broke")})
			w.later(0)
			phase := w.later(time.Second).Actions[0].Phases[0]
			testkit.Equal(t, cmp.Or(phase.CurrentSubJob(), &v1alpha1.SubJob{}).Name, next)
			testkit.Equal(t, phase.State == v1alpha1.StateFailed, next == "")
		})
	}
}
