package objects

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
)

// overwrite puts an object back as it was saved, and reports whether it had changed.
func (r *Restore) overwrite(ctx context.Context, o object) (replaced bool, _ error) {
	saved, err := r.whole(o)
	if err != nil || neverOverwritten(saved) {
		return false, err
	}
	// A changed workload stays stopped until its data is back, so that neither version of it runs on the other's data.
	stops := scales(o) && r.Stage != ""
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := r.live(ctx, o)
		if err != nil || live == nil || sameContent(saved, live) {
			return err
		}
		if r.isManaged(saved) && len(r.Include) == 0 {
			r.warn(nameOf(o) + " has changed, and was left alone since Belay works with it; to put it back, include it by name")
			return nil
		}
		replaced = true
		return r.update(ctx, saved.DeepCopy(), live, stops)
	})
	if err != nil || !replaced {
		return false, err
	}
	r.record(&r.Replaced, "replaced", o)
	if stops || r.DryRun {
		return true, nil
	}
	return true, r.finishObject(ctx, o)
}

func (r *Restore) update(ctx context.Context, o, live object, stops bool) error {
	o.SetManagedFields(nil)
	dropAnnotations(o, annotationSavedAs, annotationOwners)
	o.SetResourceVersion(live.GetResourceVersion())
	o.SetFinalizers(live.GetFinalizers())
	o.SetOwnerReferences(live.GetOwnerReferences())
	delete(o.Object, "status")
	if status := live.Object["status"]; status != nil {
		o.Object["status"] = status // An update would remove it from a kind that has no status subresource.
	}
	if stops {
		set(o, int64(0), "spec", "replicas")
		manifests.Mark(o, "annotations", v1alpha1.AnnotationRestoring, "true")
	}
	if r.DryRun {
		return r.API.Update(ctx, o, fieldOwner, client.DryRunAll)
	}
	return r.API.Update(ctx, o, fieldOwner)
}

// hold stops a workload that is otherwise left as it is. The last stage starts it, as it does one that the restore has created.
func (r *Restore) hold(ctx context.Context, o object) error {
	if r.DryRun || r.Stage != Create || !scales(o) || !slices.Contains(r.Held, sourceOf(o)) {
		return nil
	}
	fmt.Fprintln(r.Log, "stopping", nameOf(o), "until all data is back")
	return r.patch(ctx, o, values.Tree{
		"metadata": values.Tree{"annotations": values.Tree{v1alpha1.AnnotationRestoring: "true"}},
		"spec":     values.Tree{"replicas": 0},
	})
}

// neverOverwritten reports whether an object is cluster-scoped, has a spec that cannot change, or has content that only the cluster sets.
func neverOverwritten(o object) bool {
	return o.GetNamespace() == "" || slices.Contains([]string{kindPVC, kindPod, kindJob}, kindOf(o)) || isRevision(o) || isAccountToken(o)
}

// isManaged reports whether putting an object back could cut off the restore itself, start an upgrade, or be undone by its Module.
func (r *Restore) isManaged(o object) bool {
	module := moduleOf(o)
	hasModule := module != "" && slices.ContainsFunc(r.objects, func(other object) bool {
		return kindOf(other) == kindModule && (other.GetName() == module || releaseOf(other) == module)
	})
	return hasModule || o.GroupVersionKind().Group == v1alpha1.GroupVersion.Group || kindOf(o) == kindSecret && r.keys[o.GetName()] ||
		isPolicy(o) && o.GetLabels()["app.kubernetes.io/managed-by"] == "belay"
}

// sameContent compares two objects apart from what a cluster or a backup adds.
func sameContent(saved, live object) bool {
	bare := func(o object) object {
		o = o.DeepCopy()
		strip(o)
		o.SetManagedFields(nil)
		dropAnnotations(o, annotationSavedAs, annotationOwners)
		if kindOf(o) == kindService {
			dropNodePorts(o)
		}
		return o
	}
	return equality.Semantic.DeepEqual(bare(saved), bare(live))
}
