package objects

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/manifests"
	"belay.dev/belay/internal/kube/values"
)

// annotationOwners holds an object's owner references without their UIDs, with which the garbage collector would delete it at once.
// A restored object keeps the annotation until it has been linked to its new owners.
const annotationOwners = "belay.dev/saved-owners"

func ownerKind(owner metav1.OwnerReference) string {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String()
}

func annotateOwners(o object) {
	owners := o.GetOwnerReferences()
	if len(owners) == 0 {
		return
	}
	for i := range owners {
		owners[i].UID = ""
	}
	data, _ := json.Marshal(owners) // they came from JSON
	manifests.Mark(o, "annotations", annotationOwners, string(data))
}

// relink gives the restored objects their owners, as far as those exist by now. An owner that is never restored is dropped.
func (r *Restore) relink(ctx context.Context) error {
	expected := map[string]bool{}
	for _, o := range r.objects {
		expected[keyOf(o)] = true
	}
	return r.eachInParallel(ctx, r.objects, func(ctx context.Context, o object) error {
		known := r.known(keyOf(o))
		var saved []metav1.OwnerReference
		if known == nil || json.Unmarshal([]byte(known.savedOwners), &saved) != nil {
			return nil //nolint:nilerr // The object has no owners to link.
		}
		owners := known.owners
		for _, owner := range saved {
			key := ownerKind(owner) + "/" + owner.Name
			found := r.known(key)
			switch {
			case found == nil && expected[key]:
				return nil
			case found == nil:
				owner.UID = r.findOwner(ctx, owner)
			default:
				owner.UID = found.uid
			}
			if owner.UID != "" && !slices.ContainsFunc(owners, func(has metav1.OwnerReference) bool { return has.UID == owner.UID }) {
				owners = append(owners, owner)
			}
		}
		metadata := values.Tree{"ownerReferences": owners, "annotations": values.Tree{annotationOwners: nil}}
		err := r.patch(ctx, o, values.Tree{"metadata": metadata})
		if err == nil {
			r.remember(keyOf(o), &liveObject{uid: known.uid, unfinished: known.unfinished})
		}
		return r.refuse(o, err)
	})
}

// findOwner returns the UID of an owner that the restore does not create, or nothing if that cannot be found.
func (r *Restore) findOwner(ctx context.Context, owner metav1.OwnerReference) types.UID {
	// A ServiceAccount may list every kind, and read only some by name.
	found := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind + "List"}}
	err := r.API.List(ctx, found, client.InNamespace(r.Namespace), client.MatchingFields{"metadata.name": owner.Name})
	if err != nil || len(found.Items) == 0 || found.Items[0].DeletionTimestamp != nil {
		return ""
	}
	return found.Items[0].UID
}
