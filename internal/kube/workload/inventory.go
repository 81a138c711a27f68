package workload

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
)

// Inventory is a namespace at one moment.
type Inventory struct {
	// Workloads ends with the pods that no other workload owns.
	Workloads []*Workload
	Pods      []corev1.Pod
	PVCs      []corev1.PersistentVolumeClaim
}

// Survey lists the workloads, pods and PVCs of a namespace.
func Survey(ctx context.Context, c client.Reader, namespace string) (*Inventory, error) {
	shared, _ := ctx.Value(sharedSurveys{}).(map[string]*Inventory)
	if inventory := shared[namespace]; inventory != nil {
		return inventory, nil
	}
	inventory, err := survey(ctx, c, namespace)
	if shared != nil {
		shared[namespace] = inventory
	}
	return inventory, err
}

type sharedSurveys struct{}

// SharingSurveys returns a context with which Survey reads each namespace only once.
// It is for one goroutine that gathers facts as one ServiceAccount, and changes nothing meanwhile.
func SharingSurveys(ctx context.Context) context.Context {
	return context.WithValue(ctx, sharedSurveys{}, map[string]*Inventory{})
}

func survey(ctx context.Context, c client.Reader, namespace string) (*Inventory, error) {
	inventory := &Inventory{}
	for _, list := range []client.ObjectList{&appsv1.StatefulSetList{}, &appsv1.DeploymentList{}, &appsv1.DaemonSetList{}} {
		if err := c.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return nil, err
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // fails only if this does
			inventory.Workloads = append(inventory.Workloads, Of(item))
			return nil
		})
	}
	var pvcs corev1.PersistentVolumeClaimList
	pods, err := Pods(ctx, c, namespace)
	if err := errors.Join(err, c.List(ctx, &pvcs, client.InNamespace(namespace))); err != nil {
		return nil, err
	}
	inventory.Pods, inventory.PVCs = pods, pvcs.Items
	for i := range pods {
		if !slices.ContainsFunc(inventory.Workloads, func(w *Workload) bool { return w.Owns(&pods[i]) }) {
			inventory.Workloads = append(inventory.Workloads, Of(&pods[i]))
		}
	}
	return inventory, nil
}

// Find returns the workload that a reference names, or nil.
func (n *Inventory) Find(ref *v1alpha1.ObjectReference) *Workload {
	if ref == nil {
		return nil
	}
	for _, w := range n.Workloads {
		if w.Kind == ref.KnownKind() && w.GetName() == ref.Name {
			return w
		}
	}
	if i := slices.IndexFunc(n.Pods, func(pod corev1.Pod) bool { return pod.Name == ref.Name }); i >= 0 && ref.KnownKind() == v1alpha1.KindPod {
		return Of(&n.Pods[i])
	}
	return nil
}

// PVC returns a PVC, or nil.
func (n *Inventory) PVC(name string) *corev1.PersistentVolumeClaim {
	if i := slices.IndexFunc(n.PVCs, func(pvc corev1.PersistentVolumeClaim) bool { return pvc.Name == name }); i >= 0 {
		return &n.PVCs[i]
	}
	return nil
}

// PodsOf lists a workload's pods.
func (n *Inventory) PodsOf(w *Workload) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod corev1.Pod) bool { return !w.Owns(&pod) })
}

// PodsUsing lists the pods that mount a PVC.
func (n *Inventory) PodsUsing(pvc string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(n.Pods), func(pod corev1.Pod) bool { return !Mounts(&pod.Spec, pvc) })
}

// Users lists the workloads that mount a PVC or would, whether or not they run.
func (n *Inventory) Users(pvc string) []*Workload {
	pods := n.PodsUsing(pvc)
	return slices.DeleteFunc(slices.Clone(n.Workloads), func(w *Workload) bool {
		return !w.Uses(pvc) && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return w.Owns(&pod) })
	})
}

// PVCsOf names the PVCs that a workload uses, in order. One that its template names may not exist.
func (n *Inventory) PVCsOf(w *Workload) []string {
	names := mounted(&w.Template.Spec)
	for _, pod := range n.PodsOf(w) {
		names = append(names, mounted(&pod.Spec)...)
	}
	for _, pvc := range n.PVCs {
		if w.Uses(pvc.Name) {
			names = append(names, pvc.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Reach names the PVCs of a workload, or the PVC itself. With stopping, it adds
// every PVC of the workloads that use those, since they stop and start as one.
func (n *Inventory) Reach(ref *v1alpha1.ObjectReference, stopping bool) []string {
	var pvcs []string
	if w := n.Find(ref); w != nil {
		pvcs = n.PVCsOf(w)
	} else if ref.KnownKind() == v1alpha1.KindPVC {
		pvcs = []string{ref.Name}
	}
	for _, pvc := range pvcs {
		for _, w := range n.Users(pvc) {
			if stopping {
				pvcs = append(pvcs, n.PVCsOf(w)...)
			}
		}
	}
	slices.Sort(pvcs)
	return slices.Compact(pvcs)
}
