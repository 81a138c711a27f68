package objects

import (
	"context"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/workload"
)

// liveObject is what a restore remembers of an object that exists.
type liveObject struct {
	uid types.UID
	// unfinished means that a restore has created the object and has not finished with it.
	unfinished bool
	deleted    bool
	// savedOwners is the annotation of an object that has yet to be linked to its owners. owners are those that it has.
	savedOwners string
	owners      []metav1.OwnerReference
}

func summarize(live metav1.Object) *liveObject {
	summary := &liveObject{
		uid: live.GetUID(), unfinished: workload.OwnAnnotation(live, v1alpha1.AnnotationRestoring) != "",
		deleted: live.GetDeletionTimestamp() != nil, savedOwners: live.GetAnnotations()[annotationOwners],
	}
	if summary.savedOwners != "" {
		summary.owners = live.GetOwnerReferences()
	}
	return summary
}

// known returns nil for an object that does not exist, or whose kind has not been surveyed.
func (r *Restore) known(key string) *liveObject {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.existing[key]
}

func (r *Restore) remember(key string, live *liveObject) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.existing[key] = live
}

// survey finds out which objects of one kind exist. It lists their metadata, which takes far fewer requests than reading each.
func (r *Restore) survey(ctx context.Context, objects []object) error {
	kind := objects[0].GroupVersionKind()
	for _, o := range objects {
		r.remember(keyOf(o), nil)
	}
	if objects[0].GetNamespace() == "" {
		return r.surveyByName(ctx, objects)
	}
	for next := ""; ; {
		page := &metav1.PartialObjectMetadataList{}
		page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err := r.API.List(ctx, page, client.InNamespace(r.Namespace), client.Limit(pageSize), client.Continue(next)); err != nil {
			return err
		}
		for i := range page.Items {
			r.noteLive(kind, &page.Items[i])
		}
		next = page.GetContinue()
		if next == "" {
			return nil
		}
	}
}

// surveyByName is for cluster-scoped objects, which a ServiceAccount may read but not list.
func (r *Restore) surveyByName(ctx context.Context, objects []object) error {
	for _, o := range objects {
		live, err := r.live(ctx, o)
		if err != nil {
			return err
		}
		if live != nil {
			r.noteLive(o.GroupVersionKind(), live)
		}
	}
	return nil
}

func (r *Restore) noteLive(kind schema.GroupVersionKind, live metav1.Object) {
	r.remember(kind.GroupKind().String()+"/"+live.GetName(), summarize(live))
	if release, number := revisionOf(live); kind.Kind == kindSecret {
		r.liveRevisions[release] = max(r.liveRevisions[release], number)
	}
}

// live returns nil if there is no such object.
func (r *Restore) live(ctx context.Context, like object) (object, error) {
	return getObject(ctx, r.API, like.GroupVersionKind(), like.GetNamespace(), like.GetName())
}

// revisionOf reads the labels of a Secret that holds a revision of a release.
func revisionOf(secret metav1.Object) (release string, number int) {
	labels := secret.GetLabels()
	number, _ = strconv.Atoi(labels["version"])
	return labels["owner"] + "/" + labels["name"], number
}

// superseded keeps an old revision, which the backup may have as deployed, out of a release that has gone on since.
func (r *Restore) superseded(saved object) bool {
	if !isRevision(saved) {
		return false
	}
	release, _ := revisionOf(saved)
	return !slices.ContainsFunc(r.objects, func(o object) bool {
		if !isRevision(o) {
			return false
		}
		other, number := revisionOf(o)
		return other == release && number >= r.liveRevisions[release]
	})
}
