package objects

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/health"
	"belay.dev/belay/internal/kube/manifests"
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
func refuseUnfinished(names []string) error {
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
	return ignoreForbidden(eachObject(ctx, r.API, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"), r.Namespace, func(replicaSet object) error {
		removals := values.Tree{}
		for _, mark := range restoreAnnotations {
			if replicaSet.GetAnnotations()[mark] != "" && workload.OwnAnnotation(replicaSet, mark) == "" {
				removals[mark] = nil
			}
		}
		if len(removals) == 0 {
			return nil
		}
		return client.IgnoreNotFound(r.patch(ctx, replicaSet, values.Tree{"metadata": values.Tree{"annotations": removals}}))
	}))
}

// annotationSavedAs says, in the backup alone, that an object was not as it should be.
const annotationSavedAs = "belay.dev/saved-as"

const (
	savedUnready = "unready"
	// savedUnsettled is a Module whose spec was not what ran.
	savedUnsettled = "unsettled"
	// savedChanged is a Module of a copy, some of whose objects differ from its spec. No backup has this value.
	savedChanged = "changed"
	// savedFinished is a Job that had ended.
	savedFinished = "finished"
)

func savedAs(o object) string { return o.GetAnnotations()[annotationSavedAs] }

func annotateState(o object) {
	var module v1alpha1.Module
	state := ""
	switch {
	case kindOf(o) == kindModule && runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &module) == nil:
		status := &module.Status
		if op := status.Operation; op == nil || op.State != v1alpha1.StateComplete || status.Recovery != nil || status.QueuedTime != nil ||
			status.ObservedGeneration != module.Generation {
			state = savedUnsettled
		} else if status.ManifestState != v1alpha1.ManifestReady {
			state = savedUnready
		}
	case scales(o) && !health.Judge(o).Ready:
		state = savedUnready
	case kindOf(o) == kindJob && (text(o, "status", "completionTime") != "" || health.Judge(o).Failed || o.GetAnnotations()["helm.sh/hook"] != ""):
		state = savedFinished
	}
	if state != "" {
		manifests.Mark(o, "annotations", annotationSavedAs, state)
	}
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}
