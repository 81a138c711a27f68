package objects

import (
	"context"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/workload"
)

// derived tells which objects are certain to be created again, or exist only for one of Belay's runs. It has the keys of some of them.
type derived map[string]bool

// published ConfigMaps are put into each namespace by the cluster.
var published = []string{"kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"}

// derivedBy names, for a kind, the kind of controller that makes such an object from its own spec alone.
var derivedBy = map[string]string{
	"ReplicaSet.apps":       "Deployment.apps",
	"ReplicationController": "DeploymentConfig.apps.openshift.io",
	kindJob:                 kindCronJob,
}

var sliceControllers = []string{"endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io"}

// findDerived finds the objects that only another object shows to be derived.
func findDerived(ctx context.Context, api client.Reader, namespace string) (derived, error) {
	found := derived{}
	for _, name := range published {
		found[kindConfigMap+"/"+name] = true
	}
	err := eachObject(ctx, api, schema.GroupVersionKind{Version: "v1", Kind: kindService}, namespace, func(service object) error {
		selector, _, _ := unstructured.NestedMap(service.Object, "spec", "selector")
		found["Endpoints/"+service.GetName()] = len(selector) > 0
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, eachObject(ctx, api, v1alpha1.GroupVersion.WithKind("Repository"), namespace, func(repository object) error {
		if repository.GetLabels()[v1alpha1.LabelImplicit] != "" {
			found[keyOf(repository)] = true
			found[kindSecret+"/"+repository.GetName()] = true
		}
		return nil
	})
}

func (d derived) has(o object) bool {
	if d[keyOf(o)] || o.GetDeletionTimestamp() != nil || isForARun(o) || o.GetLabels()[v1alpha1.LabelBackupPolicy] != "" {
		return true
	}
	controller := ""
	if owner := metav1.GetControllerOf(o); owner != nil {
		controller = ownerKind(*owner)
	}
	switch kindOf(o) {
	case kindSecret, kindConfigMap: // A controller may have generated the content, and cannot do so again.
		return false
	case kindPVC:
		return workload.IsTemporary(o)
	case kindPod:
		phase := text(o, "status", "phase")
		return controller != "" || phase == "Succeeded" || phase == "Failed" || o.GetAnnotations()["helm.sh/hook"] != ""
	case "EndpointSlice.discovery.k8s.io":
		return slices.Contains(sliceControllers, o.GetLabels()[discoveryv1.LabelManagedBy])
	}
	return controller != "" && controller == derivedBy[kindOf(o)] || describesAPod(o)
}

// describesAPod reports whether only pods own an object, as they do a ResourceClaim or a network plugin's endpoint.
func describesAPod(o object) bool {
	owners := o.GetOwnerReferences()
	return len(owners) > 0 && !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return ownerKind(owner) != kindPod })
}

// isForARun reports whether Belay has created an object for one run, or as a cache.
func isForARun(o object) bool {
	labels := o.GetLabels()
	isCatalogue := labels["app.kubernetes.io/managed-by"] == "belay" && labels["app.kubernetes.io/component"] == "catalogue"
	isVariables := labels[v1alpha1.LabelDeleteWithOwner] != "" && o.GetGenerateName() == "env-"
	return isCatalogue || isVariables || labels[v1alpha1.LabelWorker] != "" || labels[v1alpha1.LabelRestore] != ""
}
