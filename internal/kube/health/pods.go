package health

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"
)

func podReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// Stuck lists a StatefulSet's pods that are of an earlier revision and not ready, apart from those that its partition holds back.
func Stuck(ctx context.Context, api corev1client.CoreV1Interface, object *unstructured.Unstructured) []corev1.Pod {
	var set appsv1.StatefulSet
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &set) != nil || set.Status.ObservedGeneration != set.Generation {
		return nil
	}
	first := ptr.Deref(set.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		first += ptr.Deref(update.Partition, 0)
	}
	return slices.DeleteFunc(podsOf(ctx, api, object), func(pod corev1.Pod) bool {
		ordinal, err := strconv.Atoi(strings.TrimPrefix(pod.Name, set.Name+"-"))
		return err != nil || ordinal < int(first) || !metav1.IsControlledBy(&pod, &set) || pod.DeletionTimestamp != nil || podReady(&pod) ||
			pod.Labels[appsv1.StatefulSetRevisionLabel] == set.Status.UpdateRevision
	})
}

// Steady reports whether all of a workload's pods are of its current spec, and have been running since a time, ready or not.
func Steady(ctx context.Context, api corev1client.CoreV1Interface, object *unstructured.Unstructured, since time.Time) bool {
	count := func(path ...string) int64 {
		n, _, _ := unstructured.NestedInt64(object.Object, path...)
		return n
	}
	pods := podsOf(ctx, api, object)
	return count("status", "observedGeneration") == object.GetGeneration() && count("status", "updatedReplicas") == int64(len(pods)) &&
		RunningSince(pods, since)
}

// RunningSince reports whether there are pods, and all of their containers have been running since a time.
func RunningSince(pods []corev1.Pod, since time.Time) bool {
	return len(pods) > 0 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		return pod.Status.Phase != corev1.PodRunning || slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Running == nil || c.State.Running.StartedAt.After(since)
		})
	})
}

// Problem says what keeps the first of some pods from starting, as far as the pods' status shows. It is empty if nothing does.
func Problem(pods []corev1.Pod) string {
	for i := range pods {
		if problem := podProblem(&pods[i]); problem != "" && pods[i].DeletionTimestamp == nil {
			return "pod " + pods[i].Name + ": " + problem
		}
	}
	return ""
}
