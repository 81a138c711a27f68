package release

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/values"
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

func replicasOf(object manifests.Object) int64 {
	replicas, _, _ := unstructured.NestedInt64(object.Object, "spec", "replicas")
	return replicas
}

// isDatabase reports whether the restore loads its data through a workload, which therefore has to keep running.
func (t *task) isDatabase(key v1alpha1.ObjectKey) bool {
	return runsPods(key) && slices.ContainsFunc(t.recovery().Data.Shares, func(share v1alpha1.BackupShare) bool {
		return share.Blueprint != v1alpha1.BlueprintVolumes && share.Object.KnownKind() == key.Kind && share.Object.Name == key.Name &&
			share.Object.NamespaceOr(t.Module.Namespace) == cmp.Or(key.Namespace, t.Module.Namespace)
	})
}

// mayMount reports whether a workload may use a PVC that is restored. Unless the recovery stops such a workload, the volume restore
// would start it again, still at the failed revision.
func (t *task) mayMount(key v1alpha1.ObjectKey) bool {
	return slices.ContainsFunc(t.recovery().Data.Shares, func(share v1alpha1.BackupShare) bool {
		kind := share.Object.KnownKind()
		return share.Blueprint == v1alpha1.BlueprintVolumes && (kind == v1alpha1.KindClaim || kind == key.Kind && share.Object.Name == key.Name)
	})
}

// writer is something that may run pods which change the data.
type writer struct {
	v1alpha1.InventoryItem
	// foreign means that the writer is not the Module's own. hook means that it is a hook, whose Name may be a generateName.
	foreign, hook bool
}

func (t *task) writers(ctx context.Context, revisions history.History) (all []writer, err error) {
	own, err := t.deletionCandidates(ctx, revisions.Standing(), nil)
	named := t.recovery().Data.Protection.Writers
	for _, item := range own {
		picked := slices.ContainsFunc(named, func(s v1alpha1.ObjectSelector) bool { return s.Picks(item.Kind, item.Name) })
		byDefault := (len(named) == 0 || t.mayMount(item.ObjectKey)) && !t.isDatabase(item.ObjectKey)
		if runsPods(item.ObjectKey) && item.Policy != v1alpha1.PolicyIgnore && (picked || byDefault) {
			all = append(all, writer{InventoryItem: item})
		}
	}
	for _, s := range named {
		if s.Name != "" && writerKinds[s.Kind] != "" && !slices.ContainsFunc(all, func(w writer) bool { return s.Picks(w.Kind, w.Name) }) {
			key := v1alpha1.ObjectKey{APIVersion: writerKinds[s.Kind], Kind: s.Kind, Namespace: t.Module.Namespace, Name: s.Name}
			all = append(all, writer{InventoryItem: v1alpha1.InventoryItem{ObjectKey: key}, foreign: true})
		}
	}
	for _, revision := range revisions.Standing() {
		for _, hook := range revision.Hooks {
			if object, err := hookObject(hook); err == nil && isJobOrPod(resources.KeyOf(object)) {
				key := resources.KeyOf(object)
				key.Namespace, key.Name = cmp.Or(key.Namespace, t.Module.Namespace), cmp.Or(key.Name, object.GetGenerateName())
				all = append(all, writer{InventoryItem: v1alpha1.InventoryItem{ObjectKey: key}, hook: true})
			}
		}
	}
	return all, err
}

// stopMark reads the annotation that a recovery puts on a workload that it stops, and reports whether this Module wrote it.
func (t *task) stopMark(live manifests.Object) (mark workload.Mark, marked bool) {
	mark = workload.ParseMark(live.GetAnnotations()[v1alpha1.AnnotationRecovering])
	return mark, mark.By == t.moduleKey()
}

var errRestoring = errors.New("a restore has stopped it")

// stoppedByOtherRestore reports whether a restore other than this Module's own recovery has stopped a workload.
func (t *task) stoppedByOtherRestore(live manifests.Object) bool {
	if live == nil {
		return false
	}
	_, own := t.stopMark(live)
	marks := live.GetAnnotations()
	return !own && replicasOf(live) == 0 &&
		marks[v1alpha1.AnnotationStopped]+marks[v1alpha1.AnnotationRecovering]+marks[v1alpha1.AnnotationRestoring] != ""
}

func (t *task) patch(ctx context.Context, found liveObject, annotations, spec values.Tree) error {
	metadata := values.Tree{"resourceVersion": found.object.GetResourceVersion(), "annotations": annotations}
	data, _ := json.Marshal(values.Tree{"metadata": metadata, "spec": spec}) // it is plain data
	_, err := t.api.At(found.Ref).Patch(ctx, found.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: "belay"})
	return err
}
