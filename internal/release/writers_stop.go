package release

import (
	"cmp"
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/release/history"
)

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
		err = obstacle{what, errs.New(errs.NotFound, "it does not exist; correct protect.writers")}
	case found.object == nil:
	case w.foreign && deletesClaims(found.object):
		err = obstacle{what, errs.New(errs.Invalid, "stopping it would delete its claims; set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain")}
	case !scales(w.Kind) && !ended(found.object) && (w.Policy == v1alpha1.PolicyKeep || !t.owns(found.object)):
		err = obstacle{what, errs.New(errs.InUse, "it can only be stopped by deleting it, and is to be kept or is not the Module's; stop it yourself, and leave it out of protect.writers")}
	case t.heldByOthers(found.object):
		err = obstacle{what, errRestoring}
	}
	return found, err
}

func ended(object manifests.Object) bool {
	seen := health.Finished(object)
	return runs(resources.KeyOf(object)) && (seen.Ready || seen.Hopeless)
}

// stopWriter deletes what has no replica count. The revision that is applied next brings that back.
func (t *task) stopWriter(ctx context.Context, w writer) error {
	if w.hook {
		return t.stopWritingHook(ctx, w)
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
			return t.notStopped(w.ObjectKey)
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
	return cmp.Or(t.patch(ctx, found, values.Tree{v1alpha1.AnnotationRecovering: mark.String()}, spec), t.notStopped(w.ObjectKey))
}

func (t *task) notStopped(key v1alpha1.ObjectKey) error {
	return waitingFor(t.api.Describe(key), "it has not stopped yet")
}

// stopWritingHook leaves one that has ended, whose log says why the upgrade failed.
func (t *task) stopWritingHook(ctx context.Context, w writer) error {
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
				return cmp.Or(err, t.notStopped(key))
			}
		}
	}
	return nil
}
