package storage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/worker"
)

// These tests stop each Driver for snapshots after every step. They then either let it go on, or have it undo its work.
// The cluster is simulated, since no real one can be stopped at will. test/e2e runs the same Drivers on the lab.

var snapshotKinds = []schema.GroupVersionKind{
	{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshot"}, {Group: "groupsnapshot.storage.k8s.io", Version: "v1", Kind: "VolumeGroupSnapshot"},
}

type world struct {
	*testing.T
	api client.Client
	// status is what has been stored. A crash loses all else.
	status v1alpha1.ActionStatus
	args   function.Args
	// failing is the task whose workers cannot start. ran lists the operations of the others.
	failing task
	ran     []protocol.Operation
}

func newWorld(t *testing.T, annotations string, pvcs ...string) *world {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{snapshotKinds[1].GroupVersion()})
	mapper.Add(snapshotKinds[1], meta.RESTScopeNamespace)
	w := &world{T: t, args: function.Args{}}
	kinds := runtime.NewScheme() // the fake client adds to it
	testkit.Must(t, errors.Join(corev1.AddToScheme(kinds), appsv1.AddToScheme(kinds)))
	w.api = fake.NewClientBuilder().WithScheme(kinds).WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			object.SetUID(uuid.NewUUID())
			object.SetCreationTimestamp(metav1.NewTime(noon))
			return c.Create(ctx, object, options...)
		},
	}).Build()
	w.put("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk}")
	for _, kind := range snapshotKinds {
		w.put("{apiVersion: %s, kind: %sClass, metadata: {name: disk}, driver: disk, deletionPolicy: Delete}", kind.GroupVersion(), kind.Kind)
	}
	var volumes []string
	for _, name := range pvcs {
		w.put("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: %s}, spec: {storageClassName: disk, resources: {requests: {storage: 1Gi}}}}", name)
		volumes = append(volumes, fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}", name))
	}
	w.put("{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: app, annotations: {%s}}, spec: {nodeName: one, containers: [{name: app}], volumes: [%s]}, status: {phase: Running}}",
		annotations, strings.Join(volumes, ", "))
	w.playCluster()
	return w
}

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func (w *world) put(format string, args ...any) {
	w.Helper()
	object := &unstructured.Unstructured{}
	testkit.Must(w, yaml.Unmarshal(fmt.Appendf(nil, format, args...), object))
	testkit.Must(w, client.IgnoreAlreadyExists(w.api.Create(w.Context(), object)))
}

func (w *world) list(kind schema.GroupVersionKind) []unstructured.Unstructured {
	all := &unstructured.UnstructuredList{}
	all.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	testkit.Must(w, w.api.List(w.Context(), all))
	return all.Items
}

func (w *world) claims() (claims corev1.PersistentVolumeClaimList, volumes corev1.PersistentVolumeList) {
	testkit.Must(w, errors.Join(w.api.List(w.Context(), &claims), w.api.List(w.Context(), &volumes)))
	return claims, volumes
}

// playCluster does what the snapshot controller, a provisioner and the controller of PersistentVolumes would.
func (w *world) playCluster() {
	ctx := w.Context()
	claims, volumes := w.claims()
	for _, group := range w.list(snapshotKinds[1]) {
		selector, _, _ := unstructured.NestedStringMap(group.Object, "spec", "source", "selector", "matchLabels")
		for _, claim := range claims.Items {
			if group.Object["status"] == nil && labels.SelectorFromSet(selector).Matches(labels.Set(claim.Labels)) {
				w.put(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, spec: {source: {persistentVolumeClaimName: %s}},
  metadata: {namespace: shop, name: member-%[1]s, ownerReferences: [{apiVersion: %s, kind: VolumeGroupSnapshot, name: %s}]}}`, claim.Name, group.GetAPIVersion(), group.GetName())
			}
		}
	}
	for _, snapshot := range slices.Concat(w.list(snapshotKinds[0]), w.list(snapshotKinds[1])) {
		snapshot.Object["status"] = map[string]any{"readyToUse": true, "creationTime": "now", "bound" + snapshot.GetKind() + "ContentName": "content"}
		testkit.Must(w, w.api.Update(ctx, &snapshot))
		if strings.HasPrefix(snapshot.GetName(), "member-") && len(w.list(snapshotKinds[1])) == 0 {
			testkit.Must(w, w.api.Delete(ctx, &snapshot))
		}
	}
	for _, claim := range claims.Items {
		if claim.Spec.VolumeName == "" {
			claim.Spec.VolumeName = map[bool]string{true: "old-" + claim.Name, false: "new"}[claim.Spec.DataSource == nil]
			w.put("{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s}, spec: {persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: shop, name: %s, uid: %s}}}",
				claim.Spec.VolumeName, claim.Name, claim.UID)
			testkit.Must(w, w.api.Update(ctx, &claim))
		}
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
		testkit.Must(w, w.api.Status().Update(ctx, &claim))
	}
	for _, volume := range volumes.Items {
		ref := volume.Spec.ClaimRef
		i := slices.IndexFunc(claims.Items, func(c corev1.PersistentVolumeClaim) bool {
			return c.Name == ref.Name && (ref.UID == "" || ref.UID == c.UID)
		})
		switch {
		case i >= 0 && claims.Items[i].Spec.VolumeName == volume.Name:
			ref.UID = claims.Items[i].UID
			testkit.Must(w, w.api.Update(ctx, &volume))
		case ref.UID == "":
			volume.Status.Phase = corev1.VolumeAvailable
			testkit.Must(w, w.api.Status().Update(ctx, &volume))
		case volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
			testkit.Must(w, w.api.Delete(ctx, &volume))
		}
	}
}

func (w *world) call() function.Call {
	status := w.status.DeepCopy()
	set := &v1alpha1.ActionSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "run", UID: "run"}}
	set.Status.Deadline = new(metav1.NewMicroTime(noon.Add(time.Hour)))
	action := &v1alpha1.Action{Object: &v1alpha1.ObjectReference{Kind: v1alpha1.KindPod, Name: "app"}, Restore: &v1alpha1.RestoreOptions{Overwrite: true}}
	status.Phases = append(status.Phases, v1alpha1.PhaseStatus{})[:1]
	return function.Call{
		Args: w.args, API: w.api, Clients: function.Clients{Operator: w.api}, Set: set, Action: action, Status: status, Phase: &status.Phases[0], Now: noon, ID: "0123456789ab",
	}
}

// drive makes up to some moves, and reports whether the work is done. After each write to the cluster it crashes before it stores status.
func (w *world) drive(driver function.Driver, next function.Reconciler, moves int) bool {
	w.Helper()
	for range moves {
		call := w.call()
		move, err := next(w.Context(), call)
		testkit.Must(w, err)
		switch {
		case move.Do != nil:
			testkit.Must(w, move.Do(w.Context()))
		case move.Note != nil:
			move.Note()
			w.work(driver, call)
			w.status = *call.Status
		case move.Done:
			return true
		}
		w.playCluster()
	}
	return false
}

// work does the sub-job, if there is one.
func (w *world) work(driver function.Driver, call function.Call) {
	if call.Phase.CurrentSubJob() == nil {
		return
	}
	var spec worker.Spec
	testkit.Must(w, driver.SubJob.FromCall(w.Context(), call, &spec))
	if does, _ := currentSubJob(call); does == w.failing {
		testkit.Equal(w, function.TolerateFailure(call.Phase, errs.New(errs.PodNotStarted, "no volume")), true)
		return
	}
	w.ran = append(w.ran, spec.Operation)
	for _, object := range spec.Cut {
		w.put("%s", object.Body)
	}
	for _, source := range spec.Files.Sources {
		if spec.Operation == protocol.BackupFiles {
			call.Phase.Snapshots = append(call.Phase.Snapshots, v1alpha1.Snapshot{ID: fmt.Sprint(source.Cloned), Name: source.Path})
		}
	}
	function.EndSubJob(call.Phase, nil)
}

// left describes the snapshots, the PVCs with their labels and volumes, and the volumes' policies.
func (w *world) left() string {
	var all []string
	for _, snapshot := range slices.Concat(w.list(snapshotKinds[0]), w.list(snapshotKinds[1])) {
		all = append(all, fmt.Sprintf("%.14s%v", snapshot.GetName(), slices.Collect(maps.Values(snapshot.GetLabels()))))
	}
	claims, volumes := w.claims()
	for _, claim := range claims.Items {
		all = append(all, fmt.Sprintf("%.14s%s=%s", claim.Name, labels.Set(claim.Labels), claim.Spec.VolumeName))
	}
	for _, volume := range volumes.Items {
		all = append(all, volume.Name+":"+string(volume.Spec.PersistentVolumeReclaimPolicy))
	}
	return strings.Join(all, " ")
}

const plenty = 100

func TestSnapshotsAreLeftOnlyIfTheyAreKept(t *testing.T) {
	const hooks, both = "belay.dev/pre-hook: a, belay.dev/post-hook: b", "data=old-data wal=old-wal old-data:Delete old-wal:Delete"
	for name, c := range map[string]struct {
		annotations, keep string
		failing           task
		stored, left      string
	}{
		"a group":            {stored: "true true", left: both},
		"a group with hooks": {annotations: hooks, stored: "true true", left: both},
		"no clone":           {failing: taskClone, stored: "false false", left: both},
		"no clone, by hooks": {annotations: hooks, failing: taskClone, stored: "false false", left: both},
		"a kept group":       {keep: "1", stored: "true true", left: "member-data[backup] member-wal[backup] belay-group-01[] " + both},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for moves, done := 0, false; !done; moves++ {
				w := newWorld(t, c.annotations, "data", "wal")
				w.args["keepSnapshots"], w.failing = c.keep, c.failing
				shares, err := divideVolumes(t.Context(), w.call())
				testkit.Must(t, err)
				w.status.Phases = []v1alpha1.PhaseStatus{{Item: &shares[0].Item}}
				driver := backupSnapshot.Driver()
				if done = w.drive(driver, driver.Reconcile, moves); !done {
					testkit.Equal(t, []any{moves, w.drive(driver, driver.Undo, plenty), w.left()}, []any{moves, true, both})
					continue
				}
				stored := w.status.Phases[0].Snapshots
				testkit.Equal(t, []any{len(stored), stored[0].ID + " " + stored[1].ID, w.left()}, []any{2, c.stored, c.left})
			}
		})
	}
}

func TestSwapLosesNeitherVolume(t *testing.T) {
	const kept = "kept[backup] "
	const before, after = kept + "data=old-data old-data:Delete", kept + "belay-replaced=old-data data=new new:Delete old-data:Delete"
	for moves, done := 0, false; !done; moves++ {
		w := newWorld(t, "", "data")
		testkit.Must(t, w.api.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace("shop")))
		w.put(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {namespace: shop, name: kept, labels: {belay.dev/kept: backup},
  annotations: {belay.dev/restic-snapshot: abc, belay.dev/claim: '{"size": "1Gi", "storageClass": "disk"}'}}}`)
		w.playCluster()
		w.status.Phases = []v1alpha1.PhaseStatus{{Item: &v1alpha1.Item{Claim: "data"}}}
		w.status.VolumeRestore = &v1alpha1.VolumeRestore{Stage: v1alpha1.StageQuiet, Volumes: []v1alpha1.Volume{{Claim: "data", Kind: "folder", Kept: "abc"}}}
		driver := restoreKept.Driver()
		if done = w.drive(driver, driver.Reconcile, moves); !done {
			testkit.Equal(t, w.drive(driver, driver.Undo, plenty), true)
		}
		want := map[bool]string{false: before, true: after}[w.status.TargetWritten]
		testkit.Equal(t, []any{moves, w.left(), len(w.status.Replaced) == 1}, []any{moves, want, w.status.TargetWritten})
		if done {
			testkit.Equal(t, []any{want, w.ran}, []any{after, []protocol.Operation{protocol.CheckClone}})
		}
	}
}
