package release

import (
	"cmp"
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/release/history"
)

const (
	kindJob     = "Job"
	kindCronJob = "CronJob"
)

// writerKinds gives the API version of each kind that runs pods.
var writerKinds = map[string]string{
	v1alpha1.KindDeployment: "apps/v1", v1alpha1.KindStatefulSet: "apps/v1", v1alpha1.KindDaemonSet: "apps/v1",
	v1alpha1.KindPod: "v1", kindJob: "batch/v1", kindCronJob: "batch/v1",
}

func runsPods(key v1alpha1.ObjectKey) bool {
	return key.APIVersion != "" && writerKinds[key.Kind] == key.APIVersion
}

func scales(kind string) bool {
	return kind == v1alpha1.KindDeployment || kind == v1alpha1.KindStatefulSet
}

func replicasOf(object manifests.Object) int64 { return int64(workload.Scaled(object).Replicas) }

// isDatabase reports whether the restore loads its data through a workload, which therefore has to keep running.
func isDatabase(m *v1alpha1.Module, key v1alpha1.ObjectKey) bool {
	return runsPods(key) && slices.ContainsFunc(m.Status.Recovery.Data.Shares, func(share v1alpha1.BackupShare) bool {
		server := share.Object
		if share.Blueprint == v1alpha1.BlueprintVolumes {
			server = share.DumpedWorkload
		}
		return server.KnownKind() == key.Kind && server.Name == key.Name && server.NamespaceOr(m.Namespace) == cmp.Or(key.Namespace, m.Namespace)
	})
}

// mayMount reports whether a workload may use a PVC that is restored. Unless the recovery stops such a workload, the volume restore
// would start it again, still at the failed revision.
func mayMount(m *v1alpha1.Module, key v1alpha1.ObjectKey) bool {
	return slices.ContainsFunc(m.Status.Recovery.Data.Shares, func(share v1alpha1.BackupShare) bool {
		kind := share.Object.KnownKind()
		return share.Blueprint == v1alpha1.BlueprintVolumes && (kind == v1alpha1.KindPVC || kind == key.Kind && share.Object.Name == key.Name)
	})
}

// writer is something that may run pods which change the data.
type writer struct {
	v1alpha1.InventoryItem
	// foreign means that the writer is not the Module's own. hook means that it is a hook, whose Name may be a generateName.
	foreign, hook bool
}

// writersOf lists the writers that a Module's recovery stops. own are the objects of its standing revisions.
func writersOf(m *v1alpha1.Module, own []v1alpha1.InventoryItem, revisions history.History) (all []writer) {
	named := m.Status.Recovery.Data.Protection.Writers
	for _, item := range own {
		picked := slices.ContainsFunc(named, func(s v1alpha1.ObjectSelector) bool { return s.Picks(item.Kind, item.Name) })
		byDefault := (len(named) == 0 || mayMount(m, item.ObjectKey)) && !isDatabase(m, item.ObjectKey)
		if runsPods(item.ObjectKey) && item.Policy != v1alpha1.PolicyIgnore && (picked || byDefault) {
			all = append(all, writer{InventoryItem: item})
		}
	}
	for _, s := range named {
		if s.Name != "" && writerKinds[s.Kind] != "" && !slices.ContainsFunc(all, func(w writer) bool { return s.Picks(w.Kind, w.Name) }) {
			key := v1alpha1.ObjectKey{APIVersion: writerKinds[s.Kind], Kind: s.Kind, Namespace: m.Namespace, Name: s.Name}
			all = append(all, writer{InventoryItem: v1alpha1.InventoryItem{ObjectKey: key}, foreign: true})
		}
	}
	for _, revision := range revisions.Standing() {
		for _, hook := range revision.Hooks {
			if object, err := hookObject(hook); err == nil && isJobOrPod(resources.KeyOf(object)) {
				key := resources.KeyOf(object)
				key.Namespace, key.Name = cmp.Or(key.Namespace, m.Namespace), cmp.Or(key.Name, object.GetGenerateName())
				all = append(all, writer{InventoryItem: v1alpha1.InventoryItem{ObjectKey: key}, hook: true})
			}
		}
	}
	return all
}

// stopperOf returns the Stopper of a Module's recovery.
func stopperOf(m *v1alpha1.Module) workload.Stopper {
	return workload.Stopper{Annotation: v1alpha1.AnnotationRecovering, ID: m.Namespace + "/" + m.Name, AnyManager: true}
}

var errRestoring = errors.New("a restore has stopped it")

// stoppedByOtherRestore reports whether a restore other than this Module's own recovery has stopped a workload.
func stoppedByOtherRestore(m *v1alpha1.Module, live manifests.Object) bool {
	if live == nil {
		return false
	}
	w := workload.Scaled(live)
	marks := live.GetAnnotations()
	return !stopperOf(m).Holds(w) && w.Replicas == 0 &&
		marks[v1alpha1.AnnotationStopped]+marks[v1alpha1.AnnotationRecovering]+marks[v1alpha1.AnnotationRestoring] != ""
}

// writerObjects is how an operation reads and deletes a Module's objects.
type writerObjects interface {
	get(context.Context, v1alpha1.ObjectKey) (liveObject, error)
	getAndWatch(context.Context, v1alpha1.ObjectKey) (liveObject, error)
	deleteObject(context.Context, liveObject) error
	owns(metav1.Object) bool
}

// writerControl stops and starts the writers of a Module. Each method makes one try, and returns a temporary error while it has to wait.
type writerControl struct {
	writerObjects
	api    *resources.Client
	module *v1alpha1.Module
}

func (c writerControl) apply(ctx context.Context, ref resources.Ref, w *workload.Workload, change workload.Change) error {
	_, err := c.api.At(ref).Patch(ctx, w.GetName(), types.MergePatchType, change.MergePatch(w), metav1.PatchOptions{FieldManager: workload.FieldManager})
	return err
}
