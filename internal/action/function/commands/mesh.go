package commands

import (
	"context"
	"net"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/workload"
)

// istioSidecar is the annotation of a pod into which Istio has injected its proxy.
const istioSidecar = "sidecar.istio.io/status"

// meshAddresses lists, as HOST:PORT, the cluster IPs that lead to the same port of this pod, and to no other pod.
// Istio's sidecar sends plain text to a pod's own address unless a headless Service has that, and strict mTLS refuses plain text.
func meshAddresses(ctx context.Context, api client.Reader, pod *corev1.Pod, container *corev1.Container) (found []string) {
	var services corev1.ServiceList
	if pod.Annotations[istioSidecar] == "" || api.List(ctx, &services, client.InNamespace(pod.Namespace)) != nil {
		return nil // the pod's address remains
	}
	for _, service := range services.Items {
		selector := service.Spec.Selector
		if net.ParseIP(service.Spec.ClusterIP) == nil || len(selector) == 0 || !labels.SelectorFromSet(selector).Matches(labels.Set(pod.Labels)) {
			continue
		}
		selected, err := workload.Pods(ctx, api, pod.Namespace, client.MatchingLabels(selector))
		if err != nil || len(selected) != 1 {
			continue
		}
		for _, port := range service.Spec.Ports {
			if port.Protocol == corev1.ProtocolTCP && keepsNumber(port, container) {
				found = append(found, net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port))))
			}
		}
	}
	return found
}

// keepsNumber reports whether a Service's port leads to the container's port of the same number.
func keepsNumber(port corev1.ServicePort, container *corev1.Container) bool {
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal == port.Port
	}
	return slices.ContainsFunc(container.Ports, func(own corev1.ContainerPort) bool {
		return own.Name == port.TargetPort.StrVal && own.ContainerPort == port.Port
	})
}
