package pod

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/worker"
)

// What the API server says when admission refuses a pod.
const (
	refusedByPodSecurity = "violates PodSecurity"
	refusedByOpenShift   = "unable to validate against any security context constraint"
	refusedByQuota       = "must specify"
)

// adjustments change a pod so that admission takes it. Each is stored under the refusal that it answers.
type adjustments map[string]func(*corev1.Pod)

// refusedWithRoom stands for any other refusal of a pod whose limits were above a LimitRange's defaults. The next try has the defaults.
const refusedWithRoom = "more than the default limits"

// remedy changes the job, or adds an adjustment, so that another try may be admitted. It reports whether it has done either.
func remedy(ctx context.Context, api client.Reader, namespace, refusal string, spec *worker.Spec, raised bool, made adjustments) (_ adjustments, again bool) {
	says := func(text string) bool { return strings.Contains(refusal, text) && made[text] == nil }
	with := func(text string, adjust func(*corev1.Pod)) (adjustments, bool) {
		more := adjustments{text: adjust}
		maps.Copy(more, made)
		return more, adjust != nil
	}
	switch {
	case says(refusedByPodSecurity) && spec.Pod.Identity == nil, (says(refusedByPodSecurity) || says(refusedByOpenShift)) && spec.Pod.Fallback != nil:
		// The image's own user is the first choice, as Blueprints written for Kanister expect.
		spec.Files.RootRefused = spec.Pod.Identity != nil
		spec.Pod.Identity = cmp.Or(spec.Pod.Fallback, &worker.Identity{User: protocol.Nobody, Group: protocol.Nobody})
		spec.Pod.Fallback = nil
		return made, true
	case says(refusedByOpenShift):
		var found corev1.Namespace
		_ = api.Get(ctx, client.ObjectKey{Name: namespace}, &found) // without its ranges, the refusal stands
		return with(refusedByOpenShift, fitToRanges(found.Annotations))
	case says(refusedByQuota):
		return with(refusedByQuota, fitToQuotas(listQuotas(ctx, api, namespace)))
	case raised:
		return with(refusedWithRoom, func(*corev1.Pod) {})
	}
	return made, false
}

// idRange is one of OpenShift's ranges of ids for a namespace.
type idRange struct{ first, last int64 }

// parseRange reads FIRST/COUNT or FIRST-LAST, and of a list of those the first.
func parseRange(text string) (r idRange, valid bool) {
	var separator rune
	if _, err := fmt.Sscanf(text, "%d%c%d", &r.first, &separator, &r.last); err != nil {
		return r, false
	}
	if separator == '/' {
		r.last += r.first - 1
	}
	return r, true
}

// fit replaces an id that is outside the range. Root stays, since it was asked for.
func (r idRange) fit(id *int64) *int64 {
	if id == nil || *id == 0 || r.first <= *id && *id <= r.last {
		return id
	}
	return &r.first
}

// fitToRanges meets OpenShift's constraint restricted-v2, which takes only the namespace's users, fsGroup and SELinux level.
// It returns nil for a namespace that has no ranges.
func fitToRanges(annotations map[string]string) func(*corev1.Pod) {
	const prefix = "openshift.io/sa.scc."
	users, valid := parseRange(annotations[prefix+"uid-range"])
	if !valid {
		return nil
	}
	groups, valid := parseRange(annotations[prefix+"supplemental-groups"])
	if !valid {
		groups = users
	}
	groups.last = groups.first // only the first is allowed as fsGroup
	return func(pod *corev1.Pod) {
		all := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
		pod.Spec.SecurityContext = all
		all.RunAsUser, all.FSGroup = users.fit(all.RunAsUser), groups.fit(all.FSGroup)
		// OpenShift adds an fsGroup to a pod that has none. The application has the same, so its files can stay as they are.
		all.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
		if all.SELinuxOptions != nil && all.SELinuxOptions.Level == sharedLevel {
			all.SELinuxOptions, all.SELinuxChangePolicy = nil, nil
		}
		eachContainer(pod, func(container *corev1.Container) {
			if own := container.SecurityContext; own != nil {
				own.RunAsUser = users.fit(own.RunAsUser)
			}
		})
	}
}

func eachContainer(pod *corev1.Pod, change func(*corev1.Container)) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			change(&containers[i])
		}
	}
}
