package deploy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/blueprint"
	"belay.dev/belay/internal/deploy/health"
	"belay.dev/belay/internal/deploy/history"
	"belay.dev/belay/internal/deploy/manifests"
	"belay.dev/belay/internal/deploy/target"
	"belay.dev/belay/internal/deploy/values"
	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/workload"
)

// StepStart starts again the writers that a recovery has stopped.
const StepStart = "start"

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

// isServer reports whether the backup is loaded through a workload, which then has to run.
func (t *task) isServer(key v1alpha1.ObjectKey) bool {
	return runsPods(key) && slices.ContainsFunc(t.recovery().Data.Shares, func(share v1alpha1.BackupShare) bool {
		return share.Blueprint != blueprint.Volumes && share.Object.KnownKind() == key.Kind && share.Object.Name == key.Name &&
			share.Object.NamespaceOr(t.Module.Namespace) == cmp.Or(key.Namespace, t.Module.Namespace)
	})
}

// mayMount reports whether a workload may use a volume that is restored. That restore would start it again, still at the failed revision.
func (t *task) mayMount(key v1alpha1.ObjectKey) bool {
	return slices.ContainsFunc(t.recovery().Data.Shares, func(share v1alpha1.BackupShare) bool {
		kind := share.Object.KnownKind()
		return share.Blueprint == blueprint.Volumes && (kind == v1alpha1.KindClaim || kind == key.Kind && share.Object.Name == key.Name)
	})
}

// writer is something that may run pods which change the data.
type writer struct {
	v1alpha1.InventoryItem
	// foreign means that it is not the Module's own. hook means that it is a hook, whose Name may be the stem of a generated one.
	foreign, hook bool
}

func (t *task) writers(ctx context.Context, revisions history.History) (all []writer, err error) {
	own, err := t.candidates(ctx, revisions.Standing(), nil)
	named := t.recovery().Data.Protection.Writers
	for _, item := range own {
		picked := slices.ContainsFunc(named, func(s v1alpha1.ObjectSelector) bool { return s.Picks(item.Kind, item.Name) })
		if runsPods(item.ObjectKey) && item.Policy != v1alpha1.PolicyIgnore && (picked || (len(named) == 0 || t.mayMount(item.ObjectKey)) && !t.isServer(item.ObjectKey)) {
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
			if object, err := hookObject(hook); err == nil && runs(object.GetKind()) {
				key := target.KeyOf(object)
				key.Namespace, key.Name = cmp.Or(key.Namespace, t.Module.Namespace), cmp.Or(key.Name, object.GetGenerateName())
				all = append(all, writer{InventoryItem: v1alpha1.InventoryItem{ObjectKey: key}, hook: true})
			}
		}
	}
	return all, err
}

// stopWriters ends once no pod of a writer or a hook is left, and a server that the data is loaded through runs.
func (t *task) stopWriters(ctx context.Context) error {
	var to history.Revision
	var writers []writer
	err := t.step(ctx, string(v1alpha1.StageStop), func() error {
		t.asking(t.releaseName())
		revisions, err := t.store.List(ctx)
		if err == nil {
			to, err = t.wayBack(revisions)
		}
		if err == nil {
			writers, err = t.writers(ctx, revisions)
		}
		for i := 0; err == nil && i < len(writers); i++ {
			_, err = t.checkWriter(ctx, writers[i]) // before any is stopped
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := t.persist(ctx, func() (first error) {
		for _, w := range writers {
			first = cmp.Or(first, t.stopWriter(ctx, w))
		}
		return cmp.Or(first, t.awaitQuiet(ctx, writers))
	}); err != nil {
		return err
	}
	return t.revertServers(ctx, to, true)
}

func (t *task) checkWriter(ctx context.Context, w writer) (placed, error) {
	found, err := t.read(ctx, w.ObjectKey)
	what := t.api.Describe(w.ObjectKey)
	switch {
	case err != nil || w.hook:
	case found.object == nil && w.foreign && scales(w.Kind):
		err = obstacle{what, problem.New(problem.NotFound, "it does not exist; correct protect.writers")}
	case found.object == nil:
	case w.foreign && deletesClaims(found.object):
		err = obstacle{what, problem.New(problem.Invalid, "stopping it would delete its claims; set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain")}
	case !scales(w.Kind) && !ended(found.object) && (w.Policy == v1alpha1.PolicyKeep || !t.owns(found.object)):
		err = obstacle{what, problem.New(problem.InUse, "it can only be stopped by deleting it, and is to be kept or is not the Module's; stop it yourself, and leave it out of protect.writers")}
	case t.heldByOthers(found.object):
		err = obstacle{what, errRestoring}
	}
	return found, err
}

func ended(object manifests.Object) bool {
	seen := health.Finished(object)
	return runs(object.GetKind()) && (seen.Ready || seen.Hopeless)
}

// stopWriter deletes what has no replica count. The revision that is applied next brings that back.
func (t *task) stopWriter(ctx context.Context, w writer) error {
	if w.hook {
		return t.stopHook(ctx, w)
	}
	found, err := t.checkWriter(ctx, w)
	switch {
	case err != nil || found.object == nil || ended(found.object):
		return err
	case !scales(w.Kind):
		return t.remove(ctx, found)
	}
	mark, marked := t.ownMark(found.object)
	if marked && replicasOf(found.object) == 0 {
		if observed, _, _ := unstructured.NestedInt64(found.object.Object, "status", "observedGeneration"); observed < found.object.GetGeneration() {
			return waitingFor(t.api.Describe(w.ObjectKey), "it has not stopped yet")
		}
		return nil
	}
	if !marked {
		mark = workload.Mark{Replicas: int32(replicasOf(found.object)), By: t.mark()}
	}
	spec := values.Tree{"replicas": 0}
	if deletesClaims(found.object) {
		spec[whenScaled[1]] = values.Tree{whenScaled[2]: "Retain"}
	}
	return cmp.Or(t.patch(ctx, found, values.Tree{v1alpha1.AnnotationRecovering: mark.String()}, spec), waitingFor(t.api.Describe(w.ObjectKey), "it has not stopped yet"))
}

// stopHook leaves one that has ended, whose log says why the upgrade failed.
func (t *task) stopHook(ctx context.Context, w writer) error {
	ref, err := t.api.Resolve(ctx, w.ObjectKey, false)
	if err != nil {
		return err
	}
	listed, err := t.api.Names(ctx, ref)
	for _, each := range listed {
		if err != nil || each.Name != w.Name && (each.GenerateName != w.Name || each.Annotations[annotationHookOf] == "") {
			continue
		}
		var found placed
		if found, err = t.find(ctx, ref.Named(each.Namespace, each.Name).ObjectKey); err == nil && found.object != nil && !ended(found.object) {
			err = t.remove(ctx, found)
		}
	}
	return err
}

// runs goes by names, since a pod outlasts the Job that made it.
func (w writer) runs(pod *corev1.Pod) bool {
	kind, name := v1alpha1.KindPod, pod.Name
	if owner := metav1.GetControllerOf(pod); owner != nil {
		kind, name = owner.Kind, owner.Name
	}
	rest, related := strings.CutPrefix(name, w.Name)
	switch {
	case !related:
		return false
	case w.Kind == v1alpha1.KindDeployment:
		return kind == "ReplicaSet" && rest == "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	case w.Kind == kindCronJob:
		return kind == kindJob && len(rest) > 1 && strings.TrimRight(rest, "0123456789") == "-"
	}
	const generated = 5
	return kind == w.Kind && (rest == "" || w.hook && len(rest) == generated)
}

func (t *task) awaitQuiet(ctx context.Context, writers []writer) error {
	listed := map[string][]corev1.Pod{}
	for _, w := range writers {
		if _, known := listed[w.Namespace]; !known {
			pods, err := t.api.Core.Pods(w.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
			if err != nil {
				return err
			}
			listed[w.Namespace] = pods.Items
		}
		for _, pod := range listed[w.Namespace] {
			if key := (v1alpha1.ObjectKey{APIVersion: "v1", Kind: v1alpha1.KindPod, Namespace: pod.Namespace, Name: pod.Name}); w.runs(&pod) {
				_, err := t.read(ctx, key) // so that its end is news
				return cmp.Or(err, waitingFor(t.api.Describe(key), "it has not stopped yet"))
			}
		}
	}
	return nil
}

func (t *task) ownMark(live manifests.Object) (mark workload.Mark, marked bool) {
	mark = workload.ParseMark(live.GetAnnotations()[v1alpha1.AnnotationRecovering])
	return mark, mark.By == t.mark()
}

var errRestoring = errors.New("a restore has stopped it")

// heldByOthers means that a restore is at work on an object, other than this Module's own recovery.
func (t *task) heldByOthers(live manifests.Object) bool {
	if live == nil {
		return false
	}
	_, own := t.ownMark(live)
	marks := live.GetAnnotations()
	return !own && replicasOf(live) == 0 && marks[v1alpha1.AnnotationStopped]+marks[v1alpha1.AnnotationRecovering]+marks[v1alpha1.AnnotationRestoring] != ""
}

func (t *task) patch(ctx context.Context, found placed, annotations, spec values.Tree) error {
	data, _ := json.Marshal(values.Tree{"metadata": values.Tree{"resourceVersion": found.object.GetResourceVersion(), "annotations": annotations}, "spec": spec}) // it is plain data
	_, err := t.api.At(found.Ref).Patch(ctx, found.Name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: "belay"})
	return err
}

// startWriters follows the apply, so that no pod of the failed revision meets the restored data.
func (t *task) startWriters(ctx context.Context, r *rollout) error {
	if !t.operation().Stopped {
		return nil
	}
	namespaces := sets.New(t.Module.Namespace)
	for _, object := range r.objects {
		if scales(object.GetKind()) {
			namespaces.Insert(cmp.Or(object.GetNamespace(), t.Module.Namespace))
		}
	}
	defer t.site.Forget()
	return t.step(ctx, StepStart, func() (err error) {
		for namespace := range namespaces {
			for _, kind := range []string{v1alpha1.KindStatefulSet, v1alpha1.KindDeployment} {
				err = cmp.Or(err, t.startAll(ctx, r, v1alpha1.ObjectKey{APIVersion: writerKinds[kind], Kind: kind, Namespace: namespace}))
			}
		}
		return err
	})
}

func (t *task) startAll(ctx context.Context, r *rollout, kind v1alpha1.ObjectKey) error {
	ref, err := t.api.Resolve(ctx, kind, false)
	if target.IsUnknownKind(err) {
		return nil
	} else if err != nil {
		return err
	}
	list, err := t.api.At(ref).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(list.Items); i++ {
		live := &list.Items[i]
		mark, marked := t.ownMark(live)
		if !marked {
			continue
		}
		// Its own that the revision lacks stay stopped, and so do those that the revision gives no replicas.
		start := !t.owns(live) || slices.ContainsFunc(r.objects, func(object manifests.Object) bool {
			_, stated, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas")
			return object.GetKind() == ref.Kind && object.GetName() == live.GetName() && cmp.Or(object.GetNamespace(), t.Module.Namespace) == ref.Namespace &&
				(!stated || manifests.PolicyOf(object) == v1alpha1.PolicyImmutable || manifests.PolicyOf(object) == v1alpha1.PolicyIgnore)
		})
		spec := values.Tree{}
		if start && replicasOf(live) == 0 {
			spec["replicas"] = mark.Replicas
		}
		err = t.patch(ctx, placed{ref.Named(ref.Namespace, live.GetName()), live}, values.Tree{v1alpha1.AnnotationRecovering: nil, v1alpha1.AnnotationStopped: nil}, spec)
	}
	return err
}
