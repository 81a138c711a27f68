package workload

import (
	"cmp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestRunningImage(t *testing.T) {
	digest, other := "sha256:"+strings.Repeat("a", 64), "sha256:"+strings.Repeat("b", 64)
	for why, c := range map[string]struct{ image, runs, id, want string }{
		"a tag is pinned":               {"postgres:latest", "", "docker.io/library/postgres@" + digest, "postgres:latest@" + digest},
		"so is an image with no tag":    {"example.com:5000/pg", "", "docker-pullable://example.com:5000/pg@" + digest, "example.com:5000/pg@" + digest},
		"a digest stays":                {"postgres:17@" + other, "", "docker.io/library/postgres@" + digest, "postgres:17@" + other},
		"an id alone cannot be pulled":  {"postgres:17", "", digest, "postgres:17"},
		"nor can an import from a file": {"postgres:17", "", "docker.io/library/import-2026-01-01@" + digest, "postgres:17"},
		"the pod has not started":       {"postgres:17", "", "", "postgres:17"},
		"the pod is of an old template": {"postgres:18", "postgres:17", "docker.io/library/postgres@" + digest, "postgres:18"},
	} {
		pod := &corev1.Pod{
			Spec:   corev1.PodSpec{Containers: []corev1.Container{{Name: "db", Image: cmp.Or(c.runs, c.image)}}},
			Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "exporter", ImageID: "docker.io/library/postgres@" + other}, {Name: "db", ImageID: c.id}}},
		}
		if got := RunningImage(pod, &corev1.Container{Name: "db", Image: c.image}); got != c.want {
			t.Errorf("%s: got %s, want %s", why, got, c.want)
		}
	}
}
