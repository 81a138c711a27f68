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
	"belay.dev/belay/internal/kube/values"
)

// startWriters starts the workloads that a recovery has stopped. It runs after the apply, so that no pod of the failed revision sees
// the restored data.
func (t *task) startWriters(ctx context.Context, r *rollout) error {
	if !t.operation().Stopped {
		return nil
	}
	namespaces := sets.New(t.Module.Namespace)
	for _, object := range r.objects {
		if scales(manifests.BuiltinKind(object)) {
			namespaces.Insert(cmp.Or(object.GetNamespace(), t.Module.Namespace))
		}
	}
	defer t.release.ClearCache()
	return t.step(ctx, stepStart, func() (err error) {
		for namespace := range namespaces {
			for _, kind := range []string{v1alpha1.KindStatefulSet, v1alpha1.KindDeployment} {
				err = cmp.Or(err, t.startAll(ctx, r, v1alpha1.ObjectKey{APIVersion: writerKinds[kind], Kind: kind, Namespace: namespace}))
			}
		}
		return err
	})
}

func (t *task) startAll(ctx context.Context, r *rollout, kind v1alpha1.ObjectKey) error {
	ref, err := t.api.Resolve(ctx, kind, false)
	if resources.IsUnknownKind(err) {
		return nil
	} else if err != nil {
		return err
	}
	list, err := t.api.At(ref).List(ctx, metav1.ListOptions{})
	for i := 0; err == nil && i < len(list.Items); i++ {
		live := &list.Items[i]
		mark, marked := t.stopMark(live)
		if !marked {
			continue
		}
		// A workload of the Module stays stopped if the revision lacks it, or sets its replicas to zero.
		start := !t.owns(live) || slices.ContainsFunc(r.objects, func(object manifests.Object) bool {
			_, stated, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas")
			return manifests.BuiltinKind(object) == ref.Kind && object.GetName() == live.GetName() &&
				cmp.Or(object.GetNamespace(), t.Module.Namespace) == ref.Namespace &&
				(!stated || manifests.PolicyOf(object) == v1alpha1.PolicyImmutable || manifests.PolicyOf(object) == v1alpha1.PolicyIgnore)
		})
		spec := values.Tree{}
		if start && replicasOf(live) == 0 {
			spec["replicas"] = mark.Replicas
		}
		unmark := values.Tree{v1alpha1.AnnotationRecovering: nil, v1alpha1.AnnotationStopped: nil}
		err = t.patch(ctx, liveObject{ref.Named(ref.Namespace, live.GetName()), live}, unmark, spec)
	}
	return err
}
