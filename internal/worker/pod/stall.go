package pod

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

const (
	// stallPatience lets the kubelet try again once or twice, and a Secret arrive that was applied with the run.
	stallPatience = 20 * time.Second
	eventPoll     = 2 * time.Second
)

// stall is what keeps a pod from starting.
type stall struct {
	cause *errs.Error
	// hopeless means that nothing is likely to mend it, unlike a lack of room, which an autoscaler may.
	hopeless bool
	since    time.Time
}

// warnings are where the kubelet says why it cannot mount a volume. Without them a stall only lacks its cause.
func (f *follower) warnings(ctx context.Context) []corev1.Event {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := f.session.Core.Events(f.known.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=Warning,involvedObject.uid=" + string(f.known.PodUID)})
	if err != nil {
		return nil
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return list.Items
}

// stallOf takes the pod's warnings with the newest first.
func stallOf(pod *corev1.Pod, warnings []corev1.Event) *stall {
	if pod == nil {
		return nil
	}
	// Only the node controller takes Ready from a pod whose containers were last said to be.
	if has(pod, corev1.ContainersReady, corev1.ConditionTrue) && has(pod, corev1.PodReady, corev1.ConditionFalse) && len(pod.Spec.ReadinessGates) == 0 {
		return &stall{cause: errs.New(errs.WorkerLost, "the node %s does not answer; the phase fails if its pod is evicted", pod.Spec.NodeName)}
	}
	// The job waits for a side that runs beside it.
	if begun(pod) && !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return slices.Contains(c.Command, protocol.SideCommand) }) {
		return nil
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			why, _, _ := strings.Cut(condition.Message, " preemption:")
			why = strings.TrimSuffix(why, ". not found") // some schedulers add that to any lack of a volume
			return &stall{
				cause:    errs.New(errs.Unschedulable, "its pod cannot be scheduled (%s); make room, or change podOverride", strings.TrimSuffix(why, ".")),
				hopeless: strings.Contains(why, `" not found`),
			}
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := status.State.Waiting; {
		case waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
		case strings.Contains(waiting.Reason, "Image"):
			return &stall{hopeless: true, cause: errs.New(errs.ImageUnavailable, "cannot pull the image %s (%s: %s); check its name and the pull secrets", status.Image, waiting.Reason, waiting.Message)}
		default:
			return &stall{hopeless: true, cause: errs.New(errs.PodNotStarted, "its container cannot start (%s: %s); create what is missing, or change podOverride", waiting.Reason, waiting.Message)}
		}
	}
	// A warning outlasts its cause, but the sandbox is made only once the volumes are there.
	if has(pod, corev1.PodReadyToStartContainers, corev1.ConditionTrue) {
		return nil
	}
	for _, warning := range warnings {
		if warning.Reason != "FailedScheduling" && !strings.Contains(warning.Message, `"`+jobVolume+`"`) {
			return &stall{
				cause:    errs.New(errs.PodNotStarted, "its pod cannot start (%s: %s); create what is missing, or free what is in use", warning.Reason, warning.Message),
				hopeless: strings.HasSuffix(warning.Message, `" not found`) && time.Since(warning.LastTimestamp.Time) < stallPatience,
			}
		}
	}
	return nil
}

func has(pod *corev1.Pod, condition corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition && c.Status == status })
}

// noteStall reports whether there is something new to show.
func (f *follower) noteStall(found *stall, now time.Time) bool {
	was := f.stall
	if f.stall = found; found == nil {
		return was != nil
	}
	if found.since = now; was != nil && was.hopeless == found.hopeless {
		found.since = was.since
	}
	return was == nil || *was.cause != *found.cause
}
