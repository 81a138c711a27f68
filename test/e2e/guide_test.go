//go:build e2e

package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/rand"

	"belay.dev/belay/internal/testkit/cluster"
)

func TestGettingStarted(t *testing.T) {
	t.Parallel()
	result := cluster.Visitor(t).Follow("getting-started-cluster.md", "Back up", "tour", "e2e-"+rand.String(6), "busybox", cluster.ShellImage)
	t.Log(result.OK("is good", "rope, harness, helmet\n", "statefulset/web", "deleted").Out)
}
