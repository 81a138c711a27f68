package objects

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/values"
)

// containedGroups are the API groups whose objects have no effect outside their namespace, once confine has changed them.
var containedGroups = []string{"", "apps", "batch", "autoscaling", "policy", "rbac.authorization.k8s.io", "discovery.k8s.io", "resource.k8s.io"}

// reachesOutside reports whether an object could open an isolated namespace, as a NetworkPolicy or an Ingress does.
// So could any custom resource, since its operator runs elsewhere, and would act on the world as it does for the original.
func reachesOutside(o object) bool {
	return !slices.Contains(containedGroups, o.GroupVersionKind().Group)
}

// confine removes from an object what a NetworkPolicy does not cover: the node's network, load balancers, and the label of Belay's workers.
func confine(o object) {
	if kindOf(o) == kindService && slices.Contains([]string{"LoadBalancer", "NodePort"}, text(o, "spec", "type")) {
		for _, field := range []string{"type", "externalTrafficPolicy", "loadBalancerClass", "loadBalancerSourceRanges", "allocateLoadBalancerNodePorts"} {
			unstructured.RemoveNestedField(o.Object, "spec", field)
		}
	}
	eachField(o.Object["spec"], func(parent values.Tree, field string) {
		if slices.Contains([]string{"hostNetwork", "hostPort", "hostPID", "hostIPC", v1alpha1.LabelWorker}, field) {
			delete(parent, field)
		}
	})
	// A pod may ask for a second network, to which no NetworkPolicy applies.
	eachField(o.Object, func(parent values.Tree, field string) {
		if field == "k8s.v1.cni.cncf.io/networks" {
			delete(parent, field)
		}
	})
}
