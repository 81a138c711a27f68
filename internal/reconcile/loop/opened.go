package loop

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/api/v1alpha1"
)

// openedFor is how long before an ActionSet is queued its caller may have opened the repository.
const openedFor = 5 * time.Second

// Opened returns the value of v1alpha1.AnnotationOpened for a repository's id.
func Opened(id string, at time.Time) string { return id + "@" + at.UTC().Format(time.RFC3339Nano) }

// RepositoryReady reports whether the Repository's last opening, with its current spec, has succeeded.
func RepositoryReady(repository *v1alpha1.Repository) bool {
	ready := meta.FindStatusCondition(repository.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == repository.Generation
}

// OpenedByCaller reports whether the command that created an ActionSet has just found the repository that the Repository is known to have.
// The operator then need not open it again. That holds only standalone, where the caller and the workers share a machine.
func OpenedByCaller(set *v1alpha1.ActionSet, queued time.Time, repository *v1alpha1.Repository) bool {
	id, when, _ := strings.Cut(set.Annotations[v1alpha1.AnnotationOpened], "@")
	at, err := time.Parse(time.RFC3339Nano, when)
	return err == nil && id == repository.Status.ID && queued.Sub(at).Abs() < openedFor && RepositoryReady(repository)
}
