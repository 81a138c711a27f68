package objects

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/testkit"
)

// marked is a Deployment at zero replicas with an annotation that the managers have written.
func marked(t *testing.T, key, value string, managers ...string) object {
	entries := ""
	for _, manager := range managers {
		entries += fmt.Sprintf(`{manager: %s, operation: Update, fieldsType: FieldsV1, fieldsV1: {"f:metadata": {"f:annotations": {"f:%s": {}}}}},`, manager, key)
	}
	return parse(t, fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {%s: '%s'}, managedFields: [%s]}, spec: {replicas: 0}}", key, value, entries))
}

func TestOnlyBelaysOwnMarksCount(t *testing.T) {
	for name, c := range map[string]struct {
		managers []string
		counts   bool
	}{
		"written by Belay":       {[]string{"belay"}, true},
		"also applied by others": {[]string{"argocd", "belay"}, true},
		"of unknown origin":      {nil, true},
		"copied by a controller": {[]string{"kube-controller-manager"}, false},
		"copied by a rollback":   {[]string{"kubectl-rollout"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			testkit.Equal(t, unfinished(marked(t, v1alpha1.AnnotationRestoring, "true", c.managers...)), c.counts)

			stopped := marked(t, v1alpha1.AnnotationStopped, `{"replicas": 3, "by": "a"}`, c.managers...)
			strip(stopped)
			replicas, _, _ := unstructured.NestedInt64(stopped.Object, "spec", "replicas")
			testkit.Equal(t, replicas == 3, c.counts)
			testkit.Equal(t, stopped.GetAnnotations(), nil)
		})
	}
}
