package objects

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/values"
	"belay.dev/belay/internal/kube/workload"
)

// restoreAnnotations are the annotations that an object carries only while a restore is at work on it.
var restoreAnnotations = []string{v1alpha1.AnnotationRestoring, v1alpha1.AnnotationStopped, v1alpha1.AnnotationRecovering}

// unfinished reports whether a restore has created the object and has not finished with it.
func unfinished(live object) bool {
	return live != nil && workload.OwnAnnotation(live, v1alpha1.AnnotationRestoring) != ""
}

// refuseUnfinished keeps a namespace that is half restored from being backed up as if it were whole.
func refuseUnfinished(all []object) error {
	var names []string
	for _, o := range all {
		if unfinished(o) {
			names = append(names, nameOf(o))
		}
	}
	if len(names) == 0 {
		return nil
	}
	return errs.New(errs.TargetHeld,
		"a restore has not finished with %s; finish it with `belay retry`, or accept what is there by removing the annotation %s from each",
		Some(names, 5), v1alpha1.AnnotationRestoring)
}

// unmarkReplicaSets removes the marks that Kubernetes has copied from Deployments, so that they do not mislead a person.
// Belay itself ignores such copies, so the restore does not fail for lack of the right to do this.
func (r *Restore) unmarkReplicaSets(ctx context.Context) error {
	replicaSets, err := list(ctx, r.API, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), r.Namespace)
	if err != nil {
		return ignoreForbidden(err)
	}
	for _, replicaSet := range replicaSets {
		removals := values.Tree{}
		for _, mark := range restoreAnnotations {
			if replicaSet.GetAnnotations()[mark] != "" && workload.OwnAnnotation(replicaSet, mark) == "" {
				removals[mark] = nil
			}
		}
		if len(removals) == 0 {
			continue
		}
		if err := r.patch(ctx, replicaSet, values.Tree{"metadata": values.Tree{"annotations": removals}}); client.IgnoreNotFound(err) != nil {
			return ignoreForbidden(err)
		}
	}
	return nil
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
