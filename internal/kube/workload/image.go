package workload

import (
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
)

// RunningImage returns a container's image with the digest that the pod runs, since a tag may have moved on to another version.
// It returns the image unchanged if the status has no digest in the same repository, as for an image that was loaded into the node from a file.
func RunningImage(pod *corev1.Pod, container *corev1.Container) string {
	sameImage := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container.Name && c.Image == container.Image })
	i := slices.IndexFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Name == container.Name })
	tag, err := name.NewTag(container.Image)
	if !sameImage || i < 0 || err != nil {
		return container.Image
	}
	running, err := name.NewDigest(strings.TrimPrefix(pod.Status.ContainerStatuses[i].ImageID, "docker-pullable://"))
	if err != nil || running.Context().Name() != tag.Context().Name() {
		return container.Image
	}
	return container.Image + "@" + running.DigestStr()
}

var sidecar = regexp.MustCompile(`exporter|metrics|sentinel|bouncer|proxy:`)

// RunsServer reports whether a container's name or image matches. It is false for a sidecar such as an exporter, which is often named after the server.
func RunsServer(container *corev1.Container, match *regexp.Regexp) bool {
	described := container.Name + " " + container.Image
	return match.MatchString(described) && !sidecar.MatchString(described)
}
