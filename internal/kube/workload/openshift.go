package workload

import (
	"context"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

var deploymentConfigKind = schema.GroupVersionKind{Group: v1alpha1.GroupOpenShiftApps, Version: "v1", Kind: v1alpha1.KindDeploymentConfig}

// deploymentConfig is as much of OpenShift's type as is read.
type deploymentConfig struct {
	Spec struct {
		Replicas int32                  `json:"replicas"`
		Selector map[string]string      `json:"selector"`
		Template corev1.PodTemplateSpec `json:"template"`
	} `json:"spec"`
	Status struct {
		LatestVersion      int64 `json:"latestVersion"`
		ObservedGeneration int64 `json:"observedGeneration"`
		ReadyReplicas      int32 `json:"readyReplicas"`
	} `json:"status"`
}

func getDeploymentConfig(ctx context.Context, c client.Reader, key client.ObjectKey) (*Workload, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(deploymentConfigKind)
	switch err := c.Get(ctx, key, object); {
	case meta.IsNoMatchError(err):
		return nil, errs.New(errs.NotFound, "the cluster has no DeploymentConfigs, which are OpenShift's; name a Deployment or a StatefulSet")
	case apierrors.IsNotFound(err):
		return nil, notFound(v1alpha1.KindDeploymentConfig, key)
	case err != nil:
		return nil, err
	}
	var config deploymentConfig
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &config); err != nil {
		return nil, errs.New(errs.Invalid, "the DeploymentConfig %s is not in OpenShift's shape: %v", key, err)
	}
	w := &Workload{
		Object: object, Kind: v1alpha1.KindDeploymentConfig, Template: &config.Spec.Template,
		selector: &metav1.LabelSelector{MatchLabels: config.Spec.Selector}, latestVersion: config.Status.LatestVersion,
	}
	return w.counted(&config.Spec.Replicas, config.Status.ReadyReplicas, config.Status.ObservedGeneration), nil
}

// isVersionOf reports whether a controller is one of a DeploymentConfig's, which are named NAME-VERSION.
func isVersionOf(controller *metav1.OwnerReference, config string) bool {
	version, found := strings.CutPrefix(controller.Name, config+"-")
	_, err := strconv.ParseUint(version, 10, 64)
	return controller.Kind == "ReplicationController" && found && err == nil
}
