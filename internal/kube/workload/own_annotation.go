package workload

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FieldManager is the name under which Belay writes its annotations on workloads.
const FieldManager = "belay"

// OwnAnnotation returns one of Belay's annotations on an object, or "" if it is only a copy that another program has put there.
//
// Kubernetes copies a Deployment's annotations to its ReplicaSet and never removes them, `kubectl rollout undo`
// copies them back, and many operators pass annotations on. The object's managedFields say who has written each.
func OwnAnnotation(object metav1.Object, key string) string {
	value := object.GetAnnotations()[key]
	if value == "" {
		return ""
	}
	copied := false
	for _, entry := range object.GetManagedFields() {
		if !managesAnnotation(entry, key) {
			continue
		}
		if entry.Manager == FieldManager {
			return value
		}
		copied = true
	}
	if copied {
		return ""
	}
	return value
}

func managesAnnotation(entry metav1.ManagedFieldsEntry, key string) bool {
	var fields struct {
		Metadata struct {
			Annotations map[string]struct{} `json:"f:annotations"`
		} `json:"f:metadata"`
	}
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) != nil {
		return false
	}
	_, found := fields.Metadata.Annotations["f:"+key]
	return found
}
