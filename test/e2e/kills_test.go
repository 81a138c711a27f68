//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/installation"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/testkit"
	"belay.dev/belay/internal/testkit/cluster"
)

// These tests send SIGKILL to the operator at each step of a run, so they do not run beside others.
// A step is whatever a watch shows for the first time. The operator gets a few milliseconds further before the signal reaches it.

// processOf returns the first process of a pod's container. On the lab, that is a process of this machine.
func processOf(t testing.TB, pod *corev1.Pod) int {
	t.Helper()
	_, container, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	groups, _ := filepath.Glob("/proc/[0-9]*/cgroup")
	i := slices.IndexFunc(groups, func(path string) bool { return strings.Contains(testkit.Read(path), container) })
	if container == "" || i < 0 {
		t.Fatalf("the process of the pod %s cannot be seen", pod.Name)
	}
	pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(groups[i])))
	return pid
}

// killer kills the operator at each step of one ActionSet.
type killer struct {
	*cluster.Tenant
	run string

	mu   sync.Mutex
	seen map[string]bool
	// victim is the operator's process. It is 0 from a kill until the next operator is about to lead.
	victim int
	// killedAt has the new steps at each kill.
	killedAt []string
}

// newKiller takes all that exists already as seen.
func newKiller(u *cluster.Tenant, run string) *killer {
	k := &killer{Tenant: u, run: run, seen: map[string]bool{}}
	snapshots := &unstructured.UnstructuredList{}
	snapshots.SetAPIVersion("snapshot.storage.k8s.io/v1")
	snapshots.SetKind("VolumeSnapshotList")
	for _, list := range []client.ObjectList{&v1alpha1.ActionSetList{}, &corev1.PodList{}, &corev1.PersistentVolumeClaimList{}, snapshots} {
		k.watch(list, client.InNamespace(u.Namespace))
	}
	k.watch(&corev1.PersistentVolumeList{})
	return k
}

func (k *killer) watch(list client.ObjectList, options ...client.ListOption) {
	testkit.Must(k.T, cluster.API.List(k.T.Context(), list, options...))
	testkit.Must(k.T, meta.EachListItem(list, func(object runtime.Object) error {
		k.note(k.stepsOf(object))
		return nil
	}))
	changes, err := cluster.API.Watch(k.T.Context(), list, append(options, cluster.FromCache())...)
	testkit.Must(k.T, err)
	k.T.Cleanup(changes.Stop)
	go func() {
		for change := range changes.ResultChan() {
			if change.Type != watch.Error {
				k.note(k.stepsOf(change.Object))
			}
		}
	}()
}

// stepsOf describes what the run has done to an object.
func (k *killer) stepsOf(object runtime.Object) []string {
	stored, _ := object.(client.Object)
	name := stored.GetName()
	if stored.GetDeletionTimestamp() != nil {
		name += " deleted"
	}
	switch object := object.(type) {
	case *v1alpha1.ActionSet:
		if object.Name == k.run {
			return stepsIn(object.Status)
		}
	case *v1alpha1.Restore:
		return []string{"rule " + object.Status.LastRule}
	case *corev1.Pod:
		return []string{"pod " + name}
	case *corev1.PersistentVolumeClaim:
		return []string{fmt.Sprint("pvc ", name, " ", object.UID, " ", object.Labels)}
	case *corev1.PersistentVolume:
		if claim := object.Spec.ClaimRef; claim != nil && claim.Namespace == k.Namespace {
			return []string{fmt.Sprint("pv ", name, " of ", claim.Name, " ", object.Spec.PersistentVolumeReclaimPolicy)}
		}
	default:
		return []string{"snapshot " + name}
	}
	return nil
}

func stepsIn(status v1alpha1.ActionSetStatus) (steps []string) {
	for _, action := range status.Actions {
		for _, phase := range action.Phases {
			if phase.State != v1alpha1.StatePending {
				steps = append(steps, fmt.Sprint("phase ", phase.Name, " ", phase.State))
			}
			if phase.Stages == nil {
				continue
			}
			for key := range phase.Stages.Notes {
				steps = append(steps, "note "+phase.Name+" "+key)
			}
			if subJob := phase.CurrentSubJob(); subJob != nil {
				steps = append(steps, "sub-job "+phase.Name+" "+subJob.Name)
			}
		}
	}
	return steps
}

// note kills the operator if one of the steps is new.
func (k *killer) note(steps []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	steps = slices.DeleteFunc(steps, func(step string) bool { return k.seen[step] })
	for _, step := range steps {
		k.seen[step] = true
	}
	if len(steps) > 0 && k.victim != 0 {
		_ = syscall.Kill(k.victim, syscall.SIGKILL) // it can only have ended already
		k.victim = 0
		k.killedAt = append(k.killedAt, strings.Join(steps, ", "))
	}
}

// aim sets the next victim, and reports whether the last one has been killed.
func (k *killer) aim(pid int) (killed bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	killed = k.victim == 0
	k.victim = pid
	return killed
}

func (k *killer) hasKilled() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.victim == 0
}

// awaitOperator returns the pod of the one operator that runs, once that is another than before.
func (k *killer) awaitOperator(before string) (pod *corev1.Pod) {
	testkit.Eventually(k.T, "an operator runs", func() bool {
		var pods corev1.PodList
		testkit.Must(k.T, cluster.API.List(k.T.Context(), &pods, client.InNamespace(installation.Namespace)))
		if len(pods.Items) != 1 {
			return false
		}
		pod = &pods.Items[0]
		return pod.Name != before && pod.Status.Phase == corev1.PodRunning
	})
	return pod
}

// follow starts the run, and replaces each operator that is killed until the run is over. meanwhile is called while none leads.
func (k *killer) follow(start, meanwhile func()) v1alpha1.ActionSetStatus {
	var set v1alpha1.ActionSet
	k.until(start, meanwhile, func() bool {
		set = v1alpha1.ActionSet{}
		return k.Get(k.run, &set) && isOver(set.Status)
	})
	return set.Status
}

// until is follow for work that is over when a condition holds.
func (k *killer) until(start, meanwhile func(), over func() bool) {
	ctx := k.T.Context()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: installation.Namespace, Name: "belay-leader"}}
	pod := k.awaitOperator("")
	k.aim(processOf(k.T, pod))
	defer k.aim(0)
	start()
	for {
		testkit.Eventually(k.T, k.run+" is over, or has made a step", func() bool { return over() || k.hasKilled() })
		if killed := k.aim(0); !killed {
			k.T.Logf("the operator was killed %d times:\n%s", len(k.killedAt), strings.Join(k.killedAt, "\n"))
			return
		}
		// A new pod spares the kubelet's back-off, and the deletion of the Lease spares the wait for its end.
		testkit.Must(k.T, cluster.API.Delete(ctx, pod, client.GracePeriodSeconds(0)))
		meanwhile()
		pod = k.awaitOperator(pod.Name)
		k.aim(processOf(k.T, pod))
		testkit.Must(k.T, client.IgnoreNotFound(cluster.API.Delete(ctx, lease)))
	}
}

// isOver reports whether the operator has nothing left to do for a run.
func isOver(status v1alpha1.ActionSetStatus) bool {
	return status.State.Finished() && len(status.Gates) == 0 && len(status.Actions[0].Replaced) == 0
}

// wantOnlyVolumes waits until the namespace has only the named PVCs, each with one volume that would be deleted with it.
func wantOnlyVolumes(u *cluster.Tenant, claims ...string) {
	u.T.Helper()
	var want []string
	for _, claim := range claims {
		want = append(want, claim+":Bound:Delete")
	}
	const fields = "{.spec.claimRef.name}:{.status.phase}:{.spec.persistentVolumeReclaimPolicy}"
	template := `jsonpath={range .items[?(@.spec.claimRef.namespace=="` + u.Namespace + `")]}` + fields + " {end}"
	testkit.Eventually(u.T, "only the application's PVCs and volumes are left", func() bool {
		pvcs := strings.Fields(u.Kubectl("get", "pvc", "-o", "jsonpath={.items[*].metadata.name}").OK().Out)
		volumes := strings.Fields(u.Kubectl("get", "pv", "-o", template).OK().Out)
		slices.Sort(volumes)
		return slices.Equal(pvcs, claims) && slices.Equal(volumes, want)
	})
}

func TestOperatorIsKilledAtEachStepOfABackupWithHooks(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Baseline)
	deployTwoClaims(u, cluster.DiskClass, 1, ownHooks())
	start := func() { u.Belay("backup", "sts/web", "-r", "main", "--name", "run", "--detach").OK() }
	wantReleased := func() {
		testkit.Eventually(t, "the application is not held", func() bool { return !strings.Contains(u.Sh("web-0", "ls /tmp"), "hold") })
	}
	k := newKiller(u, "run")
	testkit.Equal(t, k.follow(start, wantReleased).State, v1alpha1.StateComplete)
	testkit.Contains(t, strings.Join(k.killedAt, "\n"), "cut:", "cuts", "clone:")
	made := wantClaimsInStep(u, "run", "web-0", backup.ConsistencySnapshot)
	testkit.Equal(t, made.State, backup.Good)
	testkit.Equal(t, made.Warnings, nil)
	testkit.Equal(t, u.Sh("web-0", "ls /tmp; wc -l </tmp/releases"), "releases\n1\n")
	wantNoSnapshotLeft(u)
	wantOnlyVolumes(u, "data-web-0", "wal-web-0")
}

func TestOperatorIsKilledAtEachStepOfABackupWithNoHooks(t *testing.T) {
	needLabDriver(t)
	u := cluster.NewTenant(t, cluster.Baseline)
	deployBusy(u, diskClaim("data"))
	start := func() { u.Belay("backup", "sts/web", "-r", "main", "--name", "run", "--detach").OK() }
	k := newKiller(u, "run")
	testkit.Equal(t, k.follow(start, func() {}).State, v1alpha1.StateComplete)
	testkit.Contains(t, strings.Join(k.killedAt, "\n"), "cuts", "clone:")
	made := backupOfRun(u, "run")
	testkit.Equal(t, made.Consistency, backup.ConsistencySnapshot)
	wantNoSnapshotLeft(u)
	wantOnlyVolumes(u, "data-web-0")
	wantOneMoment(u, made.ID)
}

func TestOperatorIsKilledAtEachStepOfARestore(t *testing.T) {
	needLabDriver(t)
	for _, way := range []string{"copy", "swap"} {
		t.Run(way, func(t *testing.T) {
			u := cluster.NewTenant(t, cluster.Restricted)
			if way == "swap" {
				u.AllowSwaps()
			}
			before := deployKept(u)
			backUpWeb(u, "kept", "keepSnapshots=1").OK()
			old := volumeOf(u, "data-web-0")
			u.Sh("web-0", wreck)
			id := backupOfRun(u, "kept").ID
			start := func() { u.Belay("restore", id, "-r", "main", "--overwrite", "--name", "run", "--detach").OK() }

			status := newKiller(u, "run").follow(start, func() {})
			testkit.Equal(t, status.State, v1alpha1.StateComplete)
			for _, phase := range status.Actions[0].Phases {
				testkit.Equal(t, phase.Warnings, nil) // one would say that the repository's copy was taken
			}
			testkit.Equal(t, u.Sh("web-0", describeDisk), before)
			testkit.Equal(t, volumeOf(u, "data-web-0") != old, way == "swap")
			testkit.Equal(t, keptSnapshots(u), []string{"kept"})
			wantOnlyVolumes(u, "data-web-0")
			u.Kubectl("delete", "volumesnapshots", "-l", "belay.dev/kept").OK()
			wantNoSnapshotLeft(u)
		})
	}
}
