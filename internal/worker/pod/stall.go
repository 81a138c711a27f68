package pod

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

const (
	// stallPatience lets the kubelet try again once or twice, and a Secret arrive that was applied with the run.
	stallPatience = 20 * time.Second
	// registryPatience covers six of the kubelet's tries to pull an image, whose pauses double from 10 seconds.
	registryPatience = 6 * time.Minute
	eventPoll        = 2 * time.Second
)

// awaitsVolume matches what the scheduler says of any pod whose new PVC is still being made.
var awaitsVolume = regexp.MustCompile(`ephemeral volume controller|unbound immediate`)

// busyRegistry matches the failures of a pull that say nothing about the image, and that usually pass.
var busyRegistry = regexp.MustCompile(`(?i)too ?many ?requests|QPS exceeded|rate exceeded|internal server error|bad gateway|` +
	`(service|registry) ?unavailable|gateway time-?out|handshake timeout|:\d+: i/o timeout|deadline exceeded|connection reset|unexpected EOF`)

// stall is what keeps a pod from starting.
type stall struct {
	cause *errs.Error
	// permanent means that the cause is unlikely to go away, unlike a lack of room, which an autoscaler may fix.
	permanent bool
	// storage means that a driver has failed to make or attach a volume.
	storage bool
	// registry means that an image's registry is busy or failing, so that a permanent stall gets more time.
	registry bool
	since    time.Time
}

// warnings lists the pod's warning events, newest first. The kubelet says there why it cannot mount a volume. If they cannot be read, a
// stall only lacks its cause.
func (f *follower) warnings(ctx context.Context, pod *corev1.Pod) []corev1.Event {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return append(f.warningsOf(ctx, pod.UID), f.volumeWarnings(ctx, pod)...)
}

func (f *follower) warningsOf(ctx context.Context, object types.UID) []corev1.Event {
	selector := "type=Warning,involvedObject.uid=" + string(object)
	list, err := f.session.Core.Events(f.known.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil {
		return nil
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return b.LastTimestamp.Compare(a.LastTimestamp.Time) })
	return list.Items
}

// stallOf returns what keeps the pod from starting, or nil. warnings are the pod's events, newest first.
func stallOf(pod *corev1.Pod, warnings []corev1.Event) *stall {
	if pod == nil {
		return nil
	}
	// The node controller alone sets Ready to false on a pod whose containers were last reported as ready.
	if has(pod, corev1.ContainersReady, corev1.ConditionTrue) && has(pod, corev1.PodReady, corev1.ConditionFalse) && len(pod.Spec.ReadinessGates) == 0 {
		return &stall{cause: errs.New(errs.WorkerLost, "the node %s does not answer; the phase fails if its pod is evicted", pod.Spec.NodeName)}
	}
	// The job waits for a side that runs beside it.
	if begun(pod) && !slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return slices.Contains(c.Command, protocol.SideCommand) }) {
		return nil
	}
	if failed := storageStall(warnings); failed != nil && !has(pod, corev1.PodReadyToStartContainers, corev1.ConditionTrue) {
		return failed
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			why, _, _ := strings.Cut(condition.Message, " preemption:")
			if awaitsVolume.MatchString(why) && time.Since(pod.CreationTimestamp.Time) < stallPatience/2 {
				return nil
			}
			why = strings.TrimSuffix(why, ". not found") // some schedulers add that to any lack of a volume
			return &stall{
				cause:     errs.New(errs.Unschedulable, "its pod cannot be scheduled (%s); make room, or change podOverride", strings.TrimSuffix(why, ".")),
				permanent: strings.Contains(why, `" not found`),
			}
		}
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := status.State.Waiting; {
		case waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
		case strings.Contains(waiting.Reason, "Image") || waiting.Reason == "RegistryUnavailable":
			return pullStall(status.Image, waiting, warnings)
		default:
			return &stall{permanent: true, cause: errs.New(errs.PodNotStarted,
				"its container cannot start (%s: %s); create what is missing, or change podOverride",
				waiting.Reason, waiting.Message)}
		}
	}
	// A warning outlasts its cause, but the sandbox is made only once the volumes are there.
	if has(pod, corev1.PodReadyToStartContainers, corev1.ConditionTrue) {
		return nil
	}
	for _, warning := range warnings {
		if warning.Reason != "FailedScheduling" && !strings.Contains(warning.Message, `"`+jobVolume+`"`) {
			return &stall{
				cause: errs.New(errs.PodNotStarted, "its pod cannot start (%s: %s); create what is missing, or free what is in use",
					warning.Reason, warning.Message),
				permanent: strings.HasSuffix(warning.Message, `" not found`) && time.Since(warning.LastTimestamp.Time) < stallPatience,
			}
		}
	}
	return nil
}

// pullStall explains a pull that has failed. While the kubelet backs off, only its last event may have the cause.
func pullStall(image string, waiting *corev1.ContainerStateWaiting, warnings []corev1.Event) *stall {
	why := waiting.Reason + ": " + waiting.Message
	last := slices.IndexFunc(warnings, func(e corev1.Event) bool { return strings.HasPrefix(e.Message, `Failed to pull image "`+image) })
	if waiting.Reason == "ImagePullBackOff" && last >= 0 {
		why = waiting.Reason + ": " + warnings[last].Message
	}
	found := &stall{permanent: true, registry: busyRegistry.MatchString(why)}
	cure := "check its name and the pull secrets"
	if found.registry {
		cure = "check the registry, its rate limit, and that the node can reach it"
	}
	found.cause = errs.New(errs.ImageUnavailable, "cannot pull the image %s (%s); %s", image, why, cure)
	return found
}

// patience is how long a permanent stall may last.
func (s *stall) patience() time.Duration {
	if s.registry {
		return registryPatience
	}
	return stallPatience
}

func has(pod *corev1.Pod, condition corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition && c.Status == status })
}

// setStall stores what keeps the pod from starting, and reports whether that has changed.
func (f *follower) setStall(found *stall, now time.Time) bool {
	was := f.stall
	f.stall = found
	if found == nil {
		return was != nil
	}
	found.since = now
	if was != nil && was.permanent == found.permanent && was.storage == found.storage {
		found.since = was.since
	}
	return was == nil || *was.cause != *found.cause
}
