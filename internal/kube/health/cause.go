package health

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// Cause asks the pods and Events of an object why it is not ready. It is best effort, and may find nothing.
func Cause(ctx context.Context, api corev1client.CoreV1Interface, object *unstructured.Unstructured) string {
	pods := slices.DeleteFunc(podsOf(ctx, api, object), func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || podReady(&pod)
	})
	if len(pods) == 0 {
		return lastWarning(ctx, api, object)
	}
	pod := slices.MaxFunc(pods, func(a, b corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	cause := podProblem(&pod)
	if cause == "" {
		cause = cmp.Or(lastWarning(ctx, api, &pod), "it is "+strings.ToLower(string(pod.Status.Phase))+", and not ready")
	}
	return "pod " + pod.Name + ": " + cause
}

func podsOf(ctx context.Context, api corev1client.CoreV1Interface, object *unstructured.Unstructured) []corev1.Pod {
	switch object.GroupVersionKind().GroupKind().String() {
	case "Pod":
		pods := make([]corev1.Pod, 1)
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &pods[0]) // it came from the server
		return pods
	case "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "ReplicaSet.apps", "Job.batch":
		var selector metav1.LabelSelector
		fields, _, _ := unstructured.NestedMap(object.Object, "spec", "selector")
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector)
		options := metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(&selector), ResourceVersion: "0"}
		if list, err := api.Pods(object.GetNamespace()).List(ctx, options); err == nil {
			return list.Items
		}
	}
	return nil
}

func podProblem(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			why, _, _ := strings.Cut(c.Message, " preemption:")
			return "it cannot be scheduled: " + why
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		waiting := container.State.Waiting
		ended := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
		switch {
		case container.Ready:
		case waiting != nil && !slices.Contains([]string{"ContainerCreating", "PodInitializing", "CrashLoopBackOff"}, waiting.Reason):
			return fmt.Sprintf("container %s: %s: %s", container.Name, waiting.Reason, waiting.Message)
		case ended != nil && (ended.ExitCode != 0 || waiting != nil):
			cause := fmt.Sprintf("container %s exited with status %d (%s)", container.Name, ended.ExitCode, ended.Reason)
			if waiting != nil {
				cause += ", and is in " + waiting.Reason
			}
			return cause + "; see its log"
		}
	}
	return pod.Status.Message
}

func lastWarning(ctx context.Context, api corev1client.CoreV1Interface, object metav1.Object) string {
	events, err := api.Events(object.GetNamespace()).List(ctx,
		metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(object.GetUID())})
	if err != nil || len(events.Items) == 0 {
		return ""
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	return oneLine(last.Message)
}
