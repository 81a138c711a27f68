// Package workload reads what runs in a namespace: workloads, their pods, PVCs, users and variables.
package workload

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

// Workload is a StatefulSet, a Deployment, a DeploymentConfig, a DaemonSet, or a pod by itself.
type Workload struct {
	client.Object
	Kind     string
	Template *corev1.PodTemplateSpec
	// Replicas is the desired count, and Ready is how many replicas of the current spec are ready.
	Replicas, Ready int32
	// Observed means that its controller has acted on the current spec.
	Observed bool

	selector *metav1.LabelSelector
	// ownPVCs matches the PVCs that a StatefulSet makes for its pods.
	ownPVCs *regexp.Regexp
	// latestVersion is set only for a DeploymentConfig.
	latestVersion int64
}

// Is reports whether a kind is that of a workload that an Inventory lists.
func Is(kind string) bool { return empty(kind) != nil }

func empty(kind string) client.Object {
	return map[string]client.Object{
		v1alpha1.KindStatefulSet: &appsv1.StatefulSet{}, v1alpha1.KindDeployment: &appsv1.Deployment{},
		v1alpha1.KindDaemonSet: &appsv1.DaemonSet{}, v1alpha1.KindPod: &corev1.Pod{},
	}[kind]
}

// Get reads a workload of a kind for which Is holds, or a DeploymentConfig. One that does not exist is NotFound.
func Get(ctx context.Context, c client.Reader, kind string, key client.ObjectKey) (*Workload, error) {
	if kind == v1alpha1.KindDeploymentConfig {
		return getDeploymentConfig(ctx, c, key)
	}
	object := empty(kind)
	err := c.Get(ctx, key, object)
	if apierrors.IsNotFound(err) {
		return nil, notFound(kind, key)
	}
	if err != nil {
		return nil, err
	}
	return Of(object), nil
}

func notFound(kind string, key client.ObjectKey) error {
	return errs.New(errs.NotFound, "there is no %s %q in the namespace %s; check the name, or create it first", kind, key.Name, key.Namespace)
}

// Of describes an object of a workload's kind.
func Of(object runtime.Object) *Workload {
	switch o := object.(type) {
	case *appsv1.StatefulSet:
		w := &Workload{Object: o, Kind: v1alpha1.KindStatefulSet, Template: &o.Spec.Template, selector: o.Spec.Selector}
		var names []string
		for _, pvc := range o.Spec.VolumeClaimTemplates {
			names = append(names, regexp.QuoteMeta(pvc.Name+"-"+o.Name))
		}
		if len(names) > 0 {
			w.ownPVCs = regexp.MustCompile(`^(` + strings.Join(names, "|") + `)-\d+$`)
		}
		return w.counted(o.Spec.Replicas, o.Status.ReadyReplicas, o.Status.ObservedGeneration)
	case *appsv1.Deployment:
		w := &Workload{Object: o, Kind: v1alpha1.KindDeployment, Template: &o.Spec.Template, selector: o.Spec.Selector}
		return w.counted(o.Spec.Replicas, o.Status.ReadyReplicas, o.Status.ObservedGeneration)
	case *appsv1.DaemonSet:
		return &Workload{Object: o, Kind: v1alpha1.KindDaemonSet, Template: &o.Spec.Template, selector: o.Spec.Selector}
	case *corev1.Pod:
		return &Workload{Object: o, Kind: v1alpha1.KindPod, Template: &corev1.PodTemplateSpec{ObjectMeta: o.ObjectMeta, Spec: o.Spec}}
	}
	return nil
}

func (w *Workload) counted(wanted *int32, ready int32, observed int64) *Workload {
	w.Replicas = ptr.Deref(wanted, 1)
	w.Observed = observed >= w.GetGeneration()
	if w.Observed {
		w.Ready = ready
	}
	return w
}

// Reference names the workload.
func (w *Workload) Reference() *v1alpha1.ObjectReference {
	return &v1alpha1.ObjectReference{Kind: w.Kind, Name: w.GetName(), Namespace: w.GetNamespace()}
}

func (w *Workload) String() string { return w.Reference().String() }

// Annotation returns an annotation of the workload, or else of its pod template.
func (w *Workload) Annotation(name string) string {
	return cmp.Or(w.GetAnnotations()[name], w.Template.Annotations[name])
}

// Owns reports whether a pod belongs to the workload. It goes by the pod's controller, since selectors may overlap.
func (w *Workload) Owns(pod *corev1.Pod) bool {
	controller := metav1.GetControllerOf(pod)
	switch {
	case w.Kind == v1alpha1.KindPod:
		return pod.UID == w.GetUID()
	case controller == nil:
		return false
	case w.Kind == v1alpha1.KindDeploymentConfig:
		return isVersionOf(controller, w.GetName())
	case w.Kind == v1alpha1.KindDeployment:
		return controller.Kind == "ReplicaSet" && controller.Name == w.GetName()+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	return controller.UID == w.GetUID()
}

// Pods lists the workload's pods that have not ended, in order.
func (w *Workload) Pods(ctx context.Context, c client.Reader) ([]corev1.Pod, error) {
	var narrow client.ListOption = client.MatchingFields{"metadata.name": w.GetName()}
	if w.selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(w.selector)
		if err != nil {
			return nil, err
		}
		narrow = client.MatchingLabelsSelector{Selector: selector}
	}
	pods, err := Pods(ctx, c, w.GetNamespace(), narrow)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !w.Owns(&pod) }), err
}

// Uses reports whether the workload's pods mount a PVC, or would.
func (w *Workload) Uses(pvc string) bool {
	return w.ownPVCs != nil && w.ownPVCs.MatchString(pvc) || Mounts(&w.Template.Spec, pvc)
}
