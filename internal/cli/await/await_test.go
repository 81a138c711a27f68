package await

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

func TestStatusOfReadsEveryKind(t *testing.T) {
	status := v1alpha1.CommonStatus{ObservedGeneration: 3}
	for _, object := range []client.Object{
		&v1alpha1.Blueprint{Status: status},
		&v1alpha1.Repository{Status: v1alpha1.RepositoryStatus{CommonStatus: status}},
		&v1alpha1.Schedule{Status: v1alpha1.ScheduleStatus{CommonStatus: status}},
		&v1alpha1.Module{Status: v1alpha1.ModuleStatus{CommonStatus: status}},
		&v1alpha1.Stack{Status: v1alpha1.StackStatus{CommonStatus: status}},
		&unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"observedGeneration": int64(3)}}},
	} {
		testkit.Equal(t, *StatusOf(object), status)
	}
	testkit.Equal(t, *StatusOf(&v1alpha1.Profile{}), v1alpha1.CommonStatus{})
}
