package objects

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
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

// parseOwners reads the annotation. One that has been spoilt names no owner.
func parseOwners(annotation string) (owners []metav1.OwnerReference) {
	_ = json.Unmarshal([]byte(annotation), &owners)
	return owners
}

func ownerKey(owner metav1.OwnerReference) string { return ownerKind(owner) + "/" + owner.Name }

// withOwner adds an owner unless the list has it, or has another controller, which the API server would refuse.
func withOwner(owners []metav1.OwnerReference, owner metav1.OwnerReference) []metav1.OwnerReference {
	clashes := func(has metav1.OwnerReference) bool {
		return ownerKey(has) == ownerKey(owner) || ptr.Deref(has.Controller, false) && ptr.Deref(owner.Controller, false)
	}
	if slices.ContainsFunc(owners, clashes) {
		return owners
	}
	return append(owners, owner)
}

// annotateOwners also keeps the owners that an earlier restore has not found.
func annotateOwners(o object) {
	owners := o.GetOwnerReferences()
	for _, missing := range parseOwners(o.GetAnnotations()[annotationOwners]) {
		owners = withOwner(owners, missing)
	}
	if len(owners) == 0 {
		return
	}
	for i := range owners {
		owners[i].UID = ""
	}
	data, _ := json.Marshal(owners) // they came from JSON
	manifests.Mark(o, "annotations", annotationOwners, string(data))
}

// relink gives the restored objects their owners, as far as those exist by now.
func (r *Restore) relink(ctx context.Context) error {
	expected := r.keysOfObjects()
	return r.eachInParallel(ctx, r.objects, func(ctx context.Context, o object) error { return r.link(ctx, o, expected) })
}

// relinkUnchosen links the objects that an earlier restore has brought back without an owner that this one has.
func (r *Restore) relinkUnchosen(ctx context.Context) error {
	expected := r.keysOfObjects()
	for _, o := range r.unchosen {
		owners := parseOwners(o.GetAnnotations()[annotationOwners])
		if !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return expected[ownerKey(owner)] }) {
			continue
		}
		live, err := r.live(ctx, o)
		if live != nil {
			r.noteLive(o.GroupVersionKind(), live)
			err = r.link(ctx, o, expected)
		}
		if ignoreForbidden(err) != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

func (s *Set) keysOfObjects() map[string]bool {
	keys := map[string]bool{}
	for _, o := range s.objects {
		keys[keyOf(o)] = true
	}
	return keys
}

// link gives one object its owners, once all that are expected exist. Those that are missing stay in its annotation, for a later restore.
func (r *Restore) link(ctx context.Context, o object, expected map[string]bool) error {
	known := r.known(keyOf(o))
	if known == nil || known.savedOwners == "" {
		return nil
	}
	owners := known.owners
	var missing []metav1.OwnerReference
	for _, owner := range parseOwners(known.savedOwners) {
		found := r.known(ownerKey(owner))
		switch {
		case found == nil && expected[ownerKey(owner)]:
			return nil
		case found == nil:
			owner.UID = r.findOwner(ctx, owner)
		default:
			owner.UID = found.uid
		}
		if owner.UID == "" {
			missing = append(missing, owner)
		} else {
			owners = withOwner(owners, owner)
		}
	}
	linked := &liveObject{uid: known.uid, unfinished: known.unfinished, owners: owners}
	annotations := values.Tree{annotationOwners: nil}
	if len(missing) > 0 {
		data, _ := json.Marshal(missing) // they came from JSON
		linked.savedOwners = string(data)
		annotations[annotationOwners] = linked.savedOwners
	}
	r.noteMissingOwners(o, missing)
	if linked.savedOwners == known.savedOwners {
		return nil
	}
	err := r.patch(ctx, o, values.Tree{"metadata": values.Tree{"ownerReferences": owners, "annotations": annotations}})
	if err == nil {
		r.remember(keyOf(o), linked)
	}
	return r.refuse(o, err)
}

func (r *Restore) noteMissingOwners(o object, missing []metav1.OwnerReference) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.missingOwners, nameOf(o))
	for _, owner := range missing {
		r.missingOwners[nameOf(o)] = append(r.missingOwners[nameOf(o)], owner.Kind+"/"+owner.Name)
	}
}

func (r *Restore) warnOfMissingOwners() {
	var described []string
	for _, name := range slices.Sorted(maps.Keys(r.missingOwners)) {
		described = append(described, name+" (owned by "+strings.Join(r.missingOwners[name], " and ")+")")
	}
	if len(described) > 0 {
		r.warn("the owners of " + Some(described, 5) + " do not exist; a later restore of an owner links its objects to it again")
	}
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
