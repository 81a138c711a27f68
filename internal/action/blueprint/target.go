package blueprint

import (
	"cmp"
	"context"
	"regexp"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/kube/workload"
)

// Target is what templates see of an action's object in a cluster, in Kanister's shape.
type Target struct {
	// Of these five, only that of the object's kind is set.
	StatefulSet, Deployment, DeploymentConfig, DaemonSet *Workload
	PVC                                                  *PVC
	// Object is the whole object, under the names of its JSON.
	Object map[string]any
}

// targetRoots gives the kind that each root needs. Object takes any.
var targetRoots = map[string]string{
	"StatefulSet": v1alpha1.KindStatefulSet, "Deployment": v1alpha1.KindDeployment, "DaemonSet": v1alpha1.KindDaemonSet,
	"DeploymentConfig": v1alpha1.KindDeploymentConfig, "PVC": v1alpha1.KindPVC, "Object": "",
}

// targetWords errs on the side of a match, as in {{ with $ }}{{ .Object }}.
var targetWords = regexp.MustCompile(`\b(StatefulSet|Deployment|DeploymentConfig|DaemonSet|PVC|Object)\b`)

// Workload describes the running pods of a workload's current revision.
type Workload struct {
	Name, Namespace string
	Pods            []string
	// Containers is parallel to Pods.
	Containers [][]string
	// PersistentVolumeClaims gives the mount path by pod and PVC.
	PersistentVolumeClaims map[string]map[string]string
}

// PVC names a PVC.
type PVC struct{ Name, Namespace string }

// ReadsTarget reports whether a template of the action may look at its object.
func ReadsTarget(action *v1alpha1.BlueprintAction) bool {
	return slices.ContainsFunc(sitesOf(nil, action), func(site site) bool { return targetWords.MatchString(site.text) }) ||
		slices.ContainsFunc(phasesOf(nil, action), func(phase phaseAtPath) bool { return registry.Get(phase.Func).ReadsWorkload })
}

// workload is the target, if that has pods.
func (t Target) workload() *Workload {
	return cmp.Or(t.StatefulSet, t.Deployment, t.DeploymentConfig, t.DaemonSet, &Workload{})
}

// rootOf is the field for a kind of workload, or nil.
func (t *Target) rootOf(kind string) **Workload {
	return map[string]**Workload{
		v1alpha1.KindStatefulSet: &t.StatefulSet, v1alpha1.KindDeployment: &t.Deployment,
		v1alpha1.KindDeploymentConfig: &t.DeploymentConfig, v1alpha1.KindDaemonSet: &t.DaemonSet,
	}[kind]
}

// SetTarget tells a function about the target's pods and their PVCs.
func SetTarget(target Target, call *function.Call) {
	call.Pods = target.workload().Pods
	call.PVCMounts = target.workload().PersistentVolumeClaims
}

// Capture reads an object as templates see it.
func Capture(ctx context.Context, c client.Client, ref *v1alpha1.ObjectReference, namespace string) (Target, error) {
	object, err := workload.Fetch(ctx, c, ref, namespace)
	if err != nil {
		return Target{}, err
	}
	object.SetManagedFields(nil)
	target, kind := Target{Object: object.Object}, ref.KnownKind()
	if kind == v1alpha1.KindPVC {
		target.PVC = &PVC{Name: object.GetName(), Namespace: object.GetNamespace()}
	}
	if root := target.rootOf(kind); root != nil {
		*root, err = describe(ctx, c, kind, client.ObjectKeyFromObject(object))
	}
	return target, err
}

func describe(ctx context.Context, c client.Client, kind string, key client.ObjectKey) (*Workload, error) {
	w, err := workload.Get(ctx, c, kind, key)
	if err != nil {
		return nil, err
	}
	pods, err := w.Pods(ctx, c)
	if err == nil {
		pods, err = w.Current(ctx, c, workload.Running(pods))
	}
	described := &Workload{
		Name: key.Name, Namespace: key.Namespace, Pods: []string{}, Containers: [][]string{}, PersistentVolumeClaims: map[string]map[string]string{},
	}
	for _, pod := range pods {
		var containers []string
		for _, status := range pod.Status.ContainerStatuses {
			containers = append(containers, status.Name)
		}
		described.Pods = append(described.Pods, pod.Name)
		described.Containers = append(described.Containers, containers)
		if paths := workload.MountPaths(&pod); len(paths) > 0 {
			described.PersistentVolumeClaims[pod.Name] = paths
		}
	}
	return described, err
}
