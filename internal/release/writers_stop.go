package release

import (
	"cmp"
	"context"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/workload"
)

// checkAll fails if any of the writers cannot be stopped.
func (c writerControl) checkAll(ctx context.Context, writers []writer) error {
	for _, w := range writers {
		if _, err := c.checkWriter(ctx, w); err != nil {
			return err
		}
	}
	return nil
}

// stopAll stops the writers, and succeeds once none of their pods is left.
func (c writerControl) stopAll(ctx context.Context, writers []writer) (first error) {
	for _, w := range writers {
		first = cmp.Or(first, c.stopWriter(ctx, w))
	}
	return cmp.Or(first, c.awaitPodsGone(ctx, writers))
}

func (c writerControl) checkWriter(ctx context.Context, w writer) (liveObject, error) {
	found, err := c.getAndWatch(ctx, w.ObjectKey)
	what := c.api.Describe(w.ObjectKey)
	switch {
	case err != nil || w.hook:
	case found.object == nil && w.foreign && scales(w.Kind):
		err = objectError{what, errs.New(errs.NotFound, "it does not exist; correct protect.writers")}
	case found.object == nil:
	case w.foreign && deletesPVCsOnScaleDown(found.object):
		err = objectError{
			what, errs.New(errs.Invalid, "stopping it would delete its PVCs; set its persistentVolumeClaimRetentionPolicy.whenScaled to Retain"),
		}
	case !scales(w.Kind) && !ended(found.object) && (w.Policy == v1alpha1.PolicyKeep || !c.owns(found.object)):
		err = objectError{
			what, errs.New(errs.InUse,
				"it can only be stopped by deleting it, and is to be kept or is not the Module's; stop it yourself, and leave it out of protect.writers"),
		}
	case stoppedByOtherRestore(c.module, found.object):
		err = objectError{what, errRestoring}
	}
	return found, err
}

func ended(object manifests.Object) bool {
	seen := health.Finished(object)
	return isJobOrPod(resources.KeyOf(object)) && (seen.Ready || seen.Failed)
}

// stopWriter scales a writer to zero, or deletes one that has no replica count. The next revision to be applied creates that again.
func (c writerControl) stopWriter(ctx context.Context, w writer) error {
	if w.hook {
		return c.stopWritingHook(ctx, w)
	}
	found, err := c.checkWriter(ctx, w)
	switch {
	case err != nil || found.object == nil || ended(found.object):
		return err
	case !scales(w.Kind):
		return c.deleteObject(ctx, found)
	}
	stopper, live := stopperOf(c.module), workload.Scaled(found.object)
	replicas := live.Replicas
	if stopper.Holds(live) {
		if live.Replicas == 0 && live.Observed {
			return nil
		}
		if live.Replicas == 0 {
			return c.notStopped(w.ObjectKey)
		}
		replicas = stopper.MarkOn(live).Replicas
	}
	change := stopper.Stop(replicas)
	change.RetainPVCs = deletesPVCsOnScaleDown(found.object)
	return cmp.Or(c.apply(ctx, found.Ref, live, change), c.notStopped(w.ObjectKey))
}

func (c writerControl) notStopped(key v1alpha1.ObjectKey) error {
	return waitingFor(c.api.Describe(key), "it has not stopped yet")
}

// stopWritingHook deletes a hook that still runs. It leaves one that has ended, whose log says why the upgrade failed.
func (c writerControl) stopWritingHook(ctx context.Context, w writer) error {
	ref, err := c.api.Resolve(ctx, w.ObjectKey, false)
	if err != nil {
		return err
	}
	listed, err := c.api.ListMetadata(ctx, ref)
	for _, each := range listed {
		if err != nil || each.Name != w.Name && (each.GenerateName != w.Name || each.Annotations[annotationHookOf] == "") {
			continue
		}
		var found liveObject
		found, err = c.get(ctx, ref.Named(each.Namespace, each.Name).ObjectKey)
		if err == nil && found.object != nil && !ended(found.object) {
			err = c.deleteObject(ctx, found)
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

func (c writerControl) awaitPodsGone(ctx context.Context, writers []writer) error {
	listed := map[string][]corev1.Pod{}
	for _, w := range writers {
		if _, known := listed[w.Namespace]; !known {
			pods, err := c.api.Core.Pods(w.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
			if err != nil {
				return err
			}
			listed[w.Namespace] = pods.Items
		}
		for _, pod := range listed[w.Namespace] {
			if key := (v1alpha1.ObjectKey{APIVersion: "v1", Kind: v1alpha1.KindPod, Namespace: pod.Namespace, Name: pod.Name}); w.ownsPod(&pod) {
				_, err := c.getAndWatch(ctx, key) // the watch ends the wait when the pod goes
				return cmp.Or(err, c.notStopped(key))
			}
		}
	}
	return nil
}
