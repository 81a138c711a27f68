package release

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/resources"
	"belay.dev/belay/internal/kube/workload"
)

// startAll starts the workloads that the recovery has stopped. applied are the objects of the revision that is now in place.
func (c writerControl) startAll(ctx context.Context, applied []manifests.Object) (first error) {
	namespaces := sets.New(c.module.Namespace)
	for _, object := range applied {
		if scales(manifests.BuiltinKind(object)) {
			namespaces.Insert(cmp.Or(object.GetNamespace(), c.module.Namespace))
		}
	}
	for namespace := range namespaces {
		for _, kind := range []string{v1alpha1.KindStatefulSet, v1alpha1.KindDeployment} {
			first = cmp.Or(first, c.startKind(ctx, applied, v1alpha1.ObjectKey{APIVersion: writerKinds[kind], Kind: kind, Namespace: namespace}))
		}
	}
	return first
}

func (c writerControl) startKind(ctx context.Context, applied []manifests.Object, kind v1alpha1.ObjectKey) error {
	ref, err := c.api.Resolve(ctx, kind, false)
	if resources.IsUnknownKind(err) {
		return nil
	} else if err != nil {
		return err
	}
	list, err := c.api.At(ref).List(ctx, metav1.ListOptions{})
	stopper := stopperOf(c.module)
	for i := 0; err == nil && i < len(list.Items); i++ {
		live := workload.Scaled(&list.Items[i])
		if !stopper.Holds(live) {
			continue
		}
		change := stopper.Start(live)
		change.Annotations[v1alpha1.AnnotationStopped] = nil
		// A workload of the Module stays stopped if the revision lacks it, or sets its replicas to zero.
		if c.owns(live) && !c.leavesReplicas(applied, ref.Named(ref.Namespace, live.GetName())) {
			change.Replicas = nil
		}
		err = c.apply(ctx, ref, live, change)
	}
	return err
}

// leavesReplicas reports whether a revision has a workload, and does not set its replica count.
func (c writerControl) leavesReplicas(applied []manifests.Object, ref resources.Ref) bool {
	return slices.ContainsFunc(applied, func(object manifests.Object) bool {
		_, stated, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas")
		return manifests.BuiltinKind(object) == ref.Kind && object.GetName() == ref.Name &&
			cmp.Or(object.GetNamespace(), c.module.Namespace) == ref.Namespace &&
			(!stated || manifests.PolicyOf(object) == v1alpha1.PolicyImmutable || manifests.PolicyOf(object) == v1alpha1.PolicyIgnore)
	})
}
