package storage

import (
	"context"
	"fmt"
	"maps"
	"reflect"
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
// The cluster is simulated, so that no step is passed over. test/e2e kills the real operator at each step that a watch shows.

var (
	snapshotKind = schema.GroupVersionKind{Group: "snapshot.storage.k8s.io", Version: "v1", Kind: "VolumeSnapshot"}
	groupKind    = schema.GroupVersionKind{Group: "groupsnapshot.storage.k8s.io", Version: "v1", Kind: "VolumeGroupSnapshot"}
)

type world struct {
	*testing.T
	api client.Client
	// status is what has been stored. A crash loses all else.
	status v1alpha1.ActionStatus
	args   function.Args
	// failing is the task whose workers cannot start. ran lists the operations of the others.
	failing task
	ran     []protocol.Operation
	// noSync means that the application's image lacks sync. flushed means that an exec or a worker has flushed its volumes.
	noSync, flushed bool
	// lostNote means that a crash has taken what a write had noted in status.
	lostNote bool
}

// execClient lets each exec of the world end as the test wants.
type execClient struct {
	client.Client
	world *world
}

func (c execClient) Exec(context.Context, protocol.ExecTarget, []string) error {
	if c.world.noSync {
		return errs.New(errs.CommandFailed, "there is no sync")
	}
	c.world.flushed = true
	return nil
}

func (w *world) create(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
	object.SetUID(uuid.NewUUID())
	object.SetCreationTimestamp(metav1.NewTime(noon))
	isGroup := object.GetObjectKind().GroupVersionKind() == groupKind
	if isGroup && !slices.Contains(options, client.CreateOption(client.DryRunAll)) && !w.flushed {
		w.Errorf("%s is cut before a flush", object.GetName())
	}
	return c.Create(ctx, object, options...)
}

func newWorld(t *testing.T, annotations string, pvcs ...string) *world {
	w := &world{T: t, args: function.Args{}}
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{groupKind.GroupVersion()})
	mapper.Add(groupKind, meta.RESTScopeNamespace)
	kinds := runtime.NewScheme() // the fake client adds to it
	testkit.Must(t, corev1.AddToScheme(kinds))
	testkit.Must(t, appsv1.AddToScheme(kinds))
	builder := fake.NewClientBuilder().WithScheme(kinds).WithRESTMapper(mapper).WithInterceptorFuncs(interceptor.Funcs{Create: w.create})
	w.api = execClient{Client: builder.Build(), world: w}

	w.put("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk}")
	for _, kind := range []schema.GroupVersionKind{snapshotKind, groupKind} {
		w.put("{apiVersion: %s, kind: %sClass, metadata: {name: disk}, driver: disk, deletionPolicy: Delete}", kind.GroupVersion(), kind.Kind)
	}
	var volumes, mounts []string
	for _, name := range pvcs {
		w.put(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: shop, name: %s},
  spec: {storageClassName: disk, resources: {requests: {storage: 1Gi}}}}`, name)
		volumes = append(volumes, fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}", name))
		mounts = append(mounts, fmt.Sprintf("{name: %s, mountPath: /%[1]s}", name))
	}
	const pod = `{apiVersion: v1, kind: Pod, metadata: {namespace: shop, name: app, annotations: {%s}},
  spec: {nodeName: one, containers: [{name: app, volumeMounts: [%s]}], volumes: [%s]}, status: {phase: Running}}`
	w.put(pod, annotations, strings.Join(mounts, ", "), strings.Join(volumes, ", "))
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

func (w *world) snapshots() []unstructured.Unstructured {
	return slices.Concat(w.list(snapshotKind), w.list(groupKind))
}

func (w *world) claims() []corev1.PersistentVolumeClaim {
	var all corev1.PersistentVolumeClaimList
	testkit.Must(w, w.api.List(w.Context(), &all))
	return all.Items
}

func (w *world) volumes() []corev1.PersistentVolume {
	var all corev1.PersistentVolumeList
	testkit.Must(w, w.api.List(w.Context(), &all))
	return all.Items
}

// playCluster does what the snapshot controller, a provisioner and the controller of PersistentVolumes would.
func (w *world) playCluster() {
	claims, volumes := w.claims(), w.volumes()
	w.cutSnapshots(claims)
	w.provision(claims)
	w.bind(volumes, claims)
}

func (w *world) cutSnapshots(claims []corev1.PersistentVolumeClaim) {
	const member = `{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, spec: {source: {persistentVolumeClaimName: %s}},
  metadata: {namespace: shop, name: member-%[1]s, ownerReferences: [{apiVersion: %s, kind: VolumeGroupSnapshot, name: %s}]}}`
	groups := w.list(groupKind)
	for _, group := range groups {
		selector, _, _ := unstructured.NestedStringMap(group.Object, "spec", "source", "selector", "matchLabels")
		for _, claim := range claims {
			if group.Object["status"] == nil && labels.SelectorFromSet(selector).Matches(labels.Set(claim.Labels)) {
				w.put(member, claim.Name, group.GetAPIVersion(), group.GetName())
			}
		}
	}
	for _, snapshot := range w.snapshots() {
		bound := "bound" + snapshot.GetKind() + "ContentName"
		snapshot.Object["status"] = map[string]any{"readyToUse": true, "creationTime": "now", bound: "content"}
		testkit.Must(w, w.api.Update(w.Context(), &snapshot))
		if strings.HasPrefix(snapshot.GetName(), "member-") && len(groups) == 0 {
			testkit.Must(w, w.api.Delete(w.Context(), &snapshot))
		}
	}
}

// provision names the volume of a clone "new", and that of any other PVC "old-PVC".
func (w *world) provision(claims []corev1.PersistentVolumeClaim) {
	const volume = `{apiVersion: v1, kind: PersistentVolume, metadata: {name: %s},
  spec: {persistentVolumeReclaimPolicy: Delete, claimRef: {namespace: shop, name: %s, uid: %s}}}`
	for _, claim := range claims {
		if claim.Spec.VolumeName == "" {
			claim.Spec.VolumeName = "old-" + claim.Name
			if claim.Spec.DataSource != nil {
				claim.Spec.VolumeName = "new"
			}
			w.put(volume, claim.Spec.VolumeName, claim.Name, claim.UID)
			testkit.Must(w, w.api.Update(w.Context(), &claim))
		}
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: claim.Spec.Resources.Requests}
		testkit.Must(w, w.api.Status().Update(w.Context(), &claim))
	}
}

func (w *world) bind(volumes []corev1.PersistentVolume, claims []corev1.PersistentVolumeClaim) {
	for _, volume := range volumes {
		ref := volume.Spec.ClaimRef
		i := slices.IndexFunc(claims, func(c corev1.PersistentVolumeClaim) bool {
			return c.Name == ref.Name && (ref.UID == "" || ref.UID == c.UID)
		})
		switch {
		case i >= 0 && claims[i].Spec.VolumeName == volume.Name:
			ref.UID = claims[i].UID
			testkit.Must(w, w.api.Update(w.Context(), &volume))
		case ref.UID == "":
			volume.Status.Phase = corev1.VolumeAvailable
			testkit.Must(w, w.api.Status().Update(w.Context(), &volume))
		case volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
			testkit.Must(w, w.api.Delete(w.Context(), &volume))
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
		Args: w.args, API: w.api, Clients: function.Clients{Operator: w.api},
		Set: set, Action: action, Status: status, Phase: &status.Phases[0], Now: noon, ID: "0123456789ab",
	}
}

// drive makes up to some moves, and reports whether the work is done. After each write to the cluster it crashes before it stores status.
// A write that also notes something in status is thus made twice, and only the second note is stored.
func (w *world) drive(driver function.Driver, next function.Reconciler, moves int) bool {
	w.Helper()
	for range moves {
		call := w.call()
		move, err := next(w.Context(), call)
		testkit.Must(w, err)
		switch {
		case move.Do != nil:
			testkit.Must(w, move.Do(w.Context()))
			if !reflect.DeepEqual(call.Status, w.call().Status) {
				if w.lostNote {
					w.status = *call.Status
				}
				w.lostNote = !w.lostNote
			}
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
	if spec.Operation == protocol.FlushVolume || spec.Operation == protocol.CutSnapshots {
		w.flushed = true
	}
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
	for _, snapshot := range w.snapshots() {
		all = append(all, fmt.Sprintf("%.14s%v", snapshot.GetName(), slices.Collect(maps.Values(snapshot.GetLabels()))))
	}
	for _, claim := range w.claims() {
		all = append(all, fmt.Sprintf("%.14s%s=%s", claim.Name, labels.Set(claim.Labels), claim.Spec.VolumeName))
	}
	for _, volume := range w.volumes() {
		all = append(all, volume.Name+":"+string(volume.Spec.PersistentVolumeReclaimPolicy))
	}
	return strings.Join(all, " ")
}

// plenty is more moves than any Driver needs.
const plenty = 100

func TestSnapshotsAreLeftOnlyIfTheyAreKept(t *testing.T) {
	const (
		hooks = "belay.dev/pre-hook: a, belay.dev/post-hook: b"
		both  = "data=old-data wal=old-wal old-data:Delete old-wal:Delete"
	)
	for name, c := range map[string]struct {
		annotations, keep string
		failing           task
		noSync            bool
		// cloned says whether the PVCs are stored from clones.
		cloned bool
		left   string
	}{
		"a group":               {cloned: true, left: both},
		"a group with hooks":    {annotations: hooks, cloned: true, left: both},
		"an image with no sync": {noSync: true, cloned: true, left: both},
		"no clone":              {failing: taskClone, left: both},
		"no clone, by hooks":    {annotations: hooks, failing: taskClone, left: both},
		"a kept group":          {keep: "1", cloned: true, left: "member-data[backup] member-wal[backup] belay-group-01[] " + both},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			driver := backupSnapshot.Driver()
			for moves := range plenty {
				t.Logf("after %d moves", moves)
				w := newWorld(t, c.annotations, "data", "wal")
				w.args["keepSnapshots"] = c.keep
				w.failing = c.failing
				w.noSync = c.noSync
				shares, err := divideVolumes(t.Context(), w.call())
				testkit.Must(t, err)
				w.status.Phases = []v1alpha1.PhaseStatus{{Item: &shares[0].Item}}
				if !w.drive(driver, driver.Reconcile, moves) {
					testkit.Equal(t, w.drive(driver, driver.Undo, plenty), true)
					testkit.Equal(t, w.left(), both)
					continue
				}
				stored := w.status.Phases[0].Snapshots
				testkit.Equal(t, len(stored), 2)
				for _, part := range stored {
					testkit.Equal(t, part.ID, fmt.Sprint(c.cloned))
				}
				testkit.Equal(t, w.left(), c.left)
				testkit.Equal(t, slices.Contains(w.ran, protocol.FlushVolume), c.noSync)
				return
			}
			t.Error("the backup does not end")
		})
	}
}

// newSwapWorld has a restore whose workload has stopped, and a kept snapshot of its PVC.
func newSwapWorld(t *testing.T) *world {
	w := newWorld(t, "", "data")
	testkit.Must(t, w.api.DeleteAllOf(t.Context(), &corev1.Pod{}, client.InNamespace("shop")))
	w.put(`{apiVersion: snapshot.storage.k8s.io/v1, kind: VolumeSnapshot, metadata: {namespace: shop, name: kept, labels: {belay.dev/kept: backup},
  annotations: {belay.dev/restic-snapshot: abc, belay.dev/claim: '{"size": "1Gi", "storageClass": "disk"}'}}}`)
	w.playCluster()
	w.status.Phases = []v1alpha1.PhaseStatus{{Item: &v1alpha1.Item{Claim: "data"}}}
	w.status.VolumeRestore = &v1alpha1.VolumeRestore{
		Stage:   v1alpha1.StageQuiet,
		Volumes: []v1alpha1.Volume{{Claim: "data", Kind: "folder", Kept: "abc"}},
	}
	return w
}

func TestSwapLosesNeitherVolume(t *testing.T) {
	const (
		before = "kept[backup] data=old-data old-data:Delete"
		after  = "kept[backup] belay-replaced=old-data data=new new:Delete old-data:Delete"
	)
	driver := restoreKept.Driver()
	for moves := range plenty {
		t.Logf("after %d moves", moves)
		w := newSwapWorld(t)
		done := w.drive(driver, driver.Reconcile, moves)
		if !done {
			testkit.Equal(t, w.drive(driver, driver.Undo, plenty), true)
		}
		if w.status.TargetWritten {
			testkit.Equal(t, w.left(), after)
			testkit.Equal(t, len(w.status.Replaced), 1)
		} else {
			testkit.Equal(t, w.left(), before)
			testkit.Equal(t, len(w.status.Replaced), 0)
		}
		if done {
			testkit.Equal(t, w.status.TargetWritten, true)
			testkit.Equal(t, w.ran, []protocol.Operation{protocol.CheckClone})
			return
		}
	}
	t.Error("the swap does not end")
}
