package objects

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/values"
)

// rehearse has the API server check each object, and a pod of each workload.
func (r *Restore) rehearse(ctx context.Context) error {
	if err := r.ensureAll(ctx, r.objects); err != nil {
		return err
	}
	workloads := filter(r.objects, func(o object) bool {
		replicas, _, _ := unstructured.NestedInt64(o.Object, "spec", "replicas")
		return scales(o) && replicas > 0 && savedAs(o) == "" && r.refused[o].cause == "" && (r.Drill || r.known(keyOf(o)) == nil)
	})
	err := r.eachInParallel(ctx, workloads, func(ctx context.Context, o object) error {
		return r.refuse(o, r.excuseInDryRun(o, r.API.Create(ctx, podOf(o), client.DryRunAll)))
	})
	if err != nil {
		return err
	}
	refused := r.refusedObjects()
	if !r.Drill {
		return r.refusalOf(refused)
	}
	var unchecked []string
	for _, o := range filter(refused, func(o object) bool { return r.refused[o].denied }) {
		unchecked = append(unchecked, nameOf(o))
	}
	if len(unchecked) > 0 {
		r.warn("the ServiceAccount may not create " + Some(unchecked, 5) + ", so this worker has not checked them; " +
			"the command `belay drill` does that first, with its caller's rights")
	}
	return r.refusalOf(filter(refused, func(o object) bool { return !r.refused[o].denied }))
}

// podOf returns a pod such as a Deployment or a StatefulSet would create.
func podOf(workload object) object {
	template, _, _ := unstructured.NestedMap(workload.Object, "spec", "template")
	pod := &unstructured.Unstructured{Object: template}
	pod.SetAPIVersion("v1")
	pod.SetKind(kindPod)
	pod.SetNamespace(workload.GetNamespace())
	pod.SetName("")
	pod.SetGenerateName(workload.GetName() + "-")
	volumes, _, _ := unstructured.NestedSlice(template, "spec", "volumes")
	claims, _, _ := unstructured.NestedSlice(workload.Object, "spec", "volumeClaimTemplates")
	for _, claim := range claims {
		fields, _ := claim.(values.Tree)
		name := (&unstructured.Unstructured{Object: fields}).GetName()
		volumes = slices.DeleteFunc(volumes, func(item any) bool {
			volume, _ := item.(values.Tree)
			return volume["name"] == name
		})
		volumes = append(volumes, values.Tree{"name": name, "persistentVolumeClaim": values.Tree{"claimName": name}})
	}
	set(pod, volumes, "spec", "volumes")
	return pod
}

// excuseInDryRun drops a refusal that a real restore would not meet. The quota counts an object that exists twice,
// and a ServiceAccount or a PriorityClass is missing only because the dry run has not created it.
func (r *Restore) excuseInDryRun(o object, err error) error {
	if !r.DryRun || !apierrors.IsForbidden(err) {
		return err
	}
	message := err.Error()
	countedTwice := r.known(keyOf(o)) != nil && strings.Contains(message, "exceeded quota")
	awaitsOther := slices.ContainsFunc(slices.Concat(r.cluster, r.objects), func(other object) bool {
		switch other.GetKind() {
		case kindServiceAccount:
			return strings.Contains(message, `serviceaccount "`+other.GetName()+`" not found`)
		case priorityClassKind.Kind:
			return strings.Contains(message, "no PriorityClass with name "+other.GetName()+" was found")
		}
		return false
	})
	if countedTwice || awaitsOther {
		return nil
	}
	return err
}
