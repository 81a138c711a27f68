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

// stopWriters stops everything that may change the data. It returns once no pod of a writer or a hook is left, and the databases run.
func (t *task) stopWriters(ctx context.Context) error {
	var to history.Revision
	var writers []writer
	err := t.step(ctx, string(v1alpha1.StageStop), func() error {
		t.requesting(t.releaseName())
		revisions, err := t.store.List(ctx)
		if err == nil {
			to, err = t.rollbackTarget(revisions)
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
	if err := t.retryUntilDeadline(ctx, func() (first error) {
		for _, w := range writers {
			first = cmp.Or(first, t.stopWriter(ctx, w))
		}
		return cmp.Or(first, t.awaitPodsGone(ctx, writers))
	}); err != nil {
		return err
	}
	return t.revertDatabases(ctx, to, true)
}

func (t *task) checkWriter(ctx context.Context, w writer) (liveObject, error) {
	found, err := t.getAndWatch(ctx, w.ObjectKey)
	what := t.api.Describe(w.ObjectKey)
	switch {
	case err != nil || w.hook:
	case found.object == nil && w.foreign && scales(w.Kind):
		err = objectError{what, errs.New(errs.NotFound, "it does not exist; correct protect.writers")}
	case found.object == nil:
	case w.foreign && deletesPVCsOnScaleDown(found.object):
		err = objectError{
			what, errs.New(errs.Invalid, "stopping it would delete its PVCs; set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain"),
		}
	case !scales(w.Kind) && !ended(found.object) && (w.Policy == v1alpha1.PolicyKeep || !t.owns(found.object)):
		err = objectError{
			what, errs.New(errs.InUse,
				"it can only be stopped by deleting it, and is to be kept or is not the Module's; stop it yourself, and leave it out of protect.writers"),
		}
	case t.stoppedByOtherRestore(found.object):
		err = objectError{what, errRestoring}
	}
	return found, err
}

func ended(object manifests.Object) bool {
	seen := health.Finished(object)
	return isJobOrPod(resources.KeyOf(object)) && (seen.Ready || seen.Failed)
}

// stopWriter scales a writer to zero, or deletes one that has no replica count. The next revision to be applied creates that again.
func (t *task) stopWriter(ctx context.Context, w writer) error {
	if w.hook {
		return t.stopWritingHook(ctx, w)
	}
	found, err := t.checkWriter(ctx, w)
	switch {
	case err != nil || found.object == nil || ended(found.object):
		return err
	case !scales(w.Kind):
		return t.deleteObject(ctx, found)
	}
	mark, marked := t.stopMark(found.object)
	if marked && replicasOf(found.object) == 0 {
		if observed, _, _ := unstructured.NestedInt64(found.object.Object, "status", "observedGeneration"); observed < found.object.GetGeneration() {
			return t.notStopped(w.ObjectKey)
		}
		return nil
	}
	if !marked {
		mark = workload.Mark{Replicas: int32(replicasOf(found.object)), By: t.moduleKey()}
	}
	spec := values.Tree{"replicas": 0}
	if deletesPVCsOnScaleDown(found.object) {
		spec[whenScaled[1]] = values.Tree{whenScaled[2]: "Retain"}
	}
	return cmp.Or(t.patch(ctx, found, values.Tree{v1alpha1.AnnotationRecovering: mark.String()}, spec), t.notStopped(w.ObjectKey))
}

func (t *task) notStopped(key v1alpha1.ObjectKey) error {
	return waitingFor(t.api.Describe(key), "it has not stopped yet")
}

// stopWritingHook deletes a hook that still runs. It leaves one that has ended, whose log says why the upgrade failed.
func (t *task) stopWritingHook(ctx context.Context, w writer) error {
	ref, err := t.api.Resolve(ctx, w.ObjectKey, false)
	if err != nil {
		return err
	}
	listed, err := t.api.ListMetadata(ctx, ref)
	for _, each := range listed {
		if err != nil || each.Name != w.Name && (each.GenerateName != w.Name || each.Annotations[annotationHookOf] == "") {
			continue
		}
		var found liveObject
		found, err = t.get(ctx, ref.Named(each.Namespace, each.Name).ObjectKey)
		if err == nil && found.object != nil && !ended(found.object) {
			err = t.deleteObject(ctx, found)
		}
	}
	return err
}

// ownsPod reports whether a pod is the writer's. It compares names, since a pod can outlast the Job that made it.
func (w writer) ownsPod(pod *corev1.Pod) bool {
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

func (t *task) awaitPodsGone(ctx context.Context, writers []writer) error {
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
			if key := (v1alpha1.ObjectKey{APIVersion: "v1", Kind: v1alpha1.KindPod, Namespace: pod.Namespace, Name: pod.Name}); w.ownsPod(&pod) {
				_, err := t.getAndWatch(ctx, key) // the watch ends the wait when the pod goes
				return cmp.Or(err, t.notStopped(key))
			}
		}
	}
	return nil
}
