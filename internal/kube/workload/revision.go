package workload

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// Current keeps the pods of the latest revision, or all while that has none, as in a rollout that is stuck.
func (w *Workload) Current(ctx context.Context, c client.Reader, pods []corev1.Pod) ([]corev1.Pod, error) {
	controllerOf := func(pod corev1.Pod) string { return metav1.GetControllerOf(&pod).Name }
	if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return controllerOf(pod) != controllerOf(pods[0]) }) {
		return pods, nil
	}
	latest, err := w.latestController(ctx, c)
	if current := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool { return controllerOf(pod) != latest }); len(current) > 0 {
		return current, nil
	}
	return pods, err
}

// latestController names the ReplicaSet or ReplicationController of the latest revision.
func (w *Workload) latestController(ctx context.Context, c client.Reader) (string, error) {
	if w.Kind == v1alpha1.KindDeploymentConfig {
		return fmt.Sprintf("%s-%d", w.GetName(), w.latestVersion), nil
	}
	var sets appsv1.ReplicaSetList
	err := c.List(ctx, &sets, client.InNamespace(w.GetNamespace()), client.MatchingLabels(w.selector.MatchLabels))
	for _, set := range sets.Items {
		if metav1.IsControlledBy(&set, w.Object) && set.Annotations[revisionAnnotation] == w.GetAnnotations()[revisionAnnotation] {
			return set.Name, nil
		}
	}
	if errs.Is(err, errs.Forbidden) {
		return "", nil // a ServiceAccount of the user's own may lack this right, and its pods still serve
	}
	return "", err
}
