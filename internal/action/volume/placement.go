package volume

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/kube/workload"
	"belay.dev/belay/internal/worker"
)

// chooseNode places a volume that is provisioned on its first pod's node: with the same pod's other new volumes,
// and away from the volumes of other replicas.
func (r Restore) chooseNode(inventory *workload.Inventory, name string, pod *worker.Pod) {
	if pvc := inventory.PVC(name); pvc == nil || pvc.Spec.VolumeName != "" || slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteMany) {
		return
	}
	for _, w := range inventory.Users(name) {
		for _, other := range inventory.PVCsOf(w) {
			sibling := inventory.PVC(other)
			switch {
			case sibling == nil || other == name || sibling.Annotations[annotationNode] == "":
			case !workload.Mounts(&w.Template.Spec, name) && ordinalOf(other) != ordinalOf(name):
				pod.Avoid = append(pod.Avoid, sibling.Annotations[annotationNode])
			case r.created(sibling): // an older one's node may be gone
				pod.Node = sibling.Annotations[annotationNode]
			}
		}
	}
}

func ordinalOf(pvc string) string { return pvc[strings.LastIndex(pvc, "-")+1:] }

// avoidZones steers a new volume away from the zones of the nodes that it avoids, and from whatever else its pods are spread over.
// The scheduler adds the preferences up, so that with more replicas than zones the emptiest zone wins.
func (r Restore) avoidZones(ctx context.Context, pod *worker.Pod) {
	keys := []string{corev1.LabelTopologyZone}
	if like := pod.Like; like != nil {
		for _, spread := range like.TopologySpreadConstraints {
			keys = append(keys, spread.TopologyKey)
		}
		if like.Affinity != nil && like.Affinity.PodAntiAffinity != nil {
			for _, term := range like.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
				keys = append(keys, term.TopologyKey)
			}
		}
	}
	slices.Sort(keys)
	for _, name := range pod.Avoid {
		node := objects.NewObject(corev1.SchemeGroupVersion.WithKind("Node"), "", name)
		_ = r.Operator.Get(ctx, client.ObjectKeyFromObject(node), node) // a node that is gone has no labels
		for _, key := range slices.Compact(slices.Clone(keys)) {
			if value := node.GetLabels()[key]; value != "" && key != corev1.LabelHostname {
				pod.AvoidLabels = append(pod.AvoidLabels, worker.NodeLabel{Key: key, Value: value})
			}
		}
	}
}
