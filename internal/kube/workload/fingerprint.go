package workload

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Fingerprint returns a hash that changes whenever the workload's spec does, and that a start which was undone leaves changed.
//
// For most kinds the generation is enough. A Deployment's generation also rises with its annotations,
// so its spec is hashed instead, together with the generations of the ReplicaSets through which it starts pods.
func (w *Workload) Fingerprint(ctx context.Context, c client.Reader) (string, error) {
	deployment, isDeployment := w.Object.(*appsv1.Deployment)
	if !isDeployment {
		return hashOf(w.GetGeneration())
	}
	selector, err := metav1.LabelSelectorAsSelector(w.selector)
	if err != nil {
		return "", err
	}
	var replicaSets appsv1.ReplicaSetList
	if err := c.List(ctx, &replicaSets, client.InNamespace(w.GetNamespace()), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return "", err
	}
	generations := map[types.UID]int64{}
	for _, replicaSet := range replicaSets.Items {
		if metav1.IsControlledBy(&replicaSet, deployment) {
			generations[replicaSet.UID] = replicaSet.Generation
		}
	}
	return hashOf(deployment.Spec, generations)
}

func hashOf(values ...any) (string, error) {
	data, err := json.Marshal(values)
	return fmt.Sprintf("%.8x", sha256.Sum256(data)), err
}
