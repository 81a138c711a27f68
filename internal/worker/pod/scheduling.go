package pod

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"belay.dev/belay/internal/worker"
)

// setScheduling adds tolerations, node affinity and pull secrets. It comes after the overrides and adds to them, since a patch would
// replace a list of tolerations or of node terms.
func setScheduling(spec *corev1.PodSpec, wanted worker.Pod) {
	like := cmp.Or(wanted.Like.DeepCopy(), &corev1.PodSpec{})
	spec.Tolerations = union(spec.Tolerations, like.Tolerations)
	spec.ImagePullSecrets = union(spec.ImagePullSecrets, like.ImagePullSecrets)
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	if wanted.Node == "" {
		if len(spec.NodeSelector) == 0 {
			spec.NodeSelector = like.NodeSelector
		}
		if like.Affinity != nil {
			spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, like.Affinity.NodeAffinity)
		}
	}
	nodes := cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	prefer := func(term corev1.NodeSelectorTerm) {
		nodes.PreferredDuringSchedulingIgnoredDuringExecution = append(nodes.PreferredDuringSchedulingIgnoredDuringExecution,
			corev1.PreferredSchedulingTerm{Weight: 100, Preference: term})
		spec.Affinity.NodeAffinity = nodes
	}
	if wanted.Prefer != "" {
		prefer(corev1.NodeSelectorTerm{MatchFields: byName(corev1.NodeSelectorOpIn, wanted.Prefer)})
	}
	for _, node := range wanted.Avoid {
		prefer(corev1.NodeSelectorTerm{MatchFields: byName(corev1.NodeSelectorOpNotIn, node)})
	}
	for _, label := range wanted.AvoidLabels {
		prefer(corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{
			{Key: label.Key, Operator: corev1.NodeSelectorOpNotIn, Values: []string{label.Value}},
		}})
	}
	if wanted.Node == "" || spec.NodeName != "" {
		return
	}
	required := cmp.Or(nodes.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)})
	for i := range required.NodeSelectorTerms {
		required.NodeSelectorTerms[i].MatchFields = append(required.NodeSelectorTerms[i].MatchFields, byName(corev1.NodeSelectorOpIn, wanted.Node)...)
	}
	nodes.RequiredDuringSchedulingIgnoredDuringExecution = required
	spec.Affinity.NodeAffinity = nodes
	spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
		Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule,
	})
}

// byName selects a node by its name, which its hostname label need not equal.
func byName(operator corev1.NodeSelectorOperator, node string) []corev1.NodeSelectorRequirement {
	return []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: operator, Values: []string{node}}}
}

func union[T comparable](list, more []T) []T {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
