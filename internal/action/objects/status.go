package objects

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/kube/values"
)

// KeepsStatus reports whether the status of a kind is saved. An operator may have the id of an external resource only there,
// whereas Kubernetes and Belay derive the status of their own kinds again.
func KeepsStatus(kind schema.GroupVersionKind) bool {
	return kind.Group != v1alpha1.GroupVersion.Group && !clientgoscheme.Scheme.IsGroupRegistered(kind.Group)
}

// statusToSave returns nil for an object whose status is not saved.
// It drops each observedGeneration, which would tell the object's operator that it has nothing to do.
func statusToSave(o object) any {
	if !KeepsStatus(o.GroupVersionKind()) {
		return nil
	}
	eachField(o.Object["status"], func(parent values.Tree, _ string) { delete(parent, "observedGeneration") })
	return o.Object["status"]
}

// restoreStatus writes the saved status of an object that the restore has created. It replaces what an operator has written meanwhile,
// since the saved one leads to the data. A kind with no status subresource has got its status with the object.
func (r *Restore) restoreStatus(ctx context.Context, saved object) error {
	status := saved.Object["status"]
	if status == nil {
		return nil
	}
	data, _ := json.Marshal(values.Tree{"status": status}) // it came from JSON
	err := r.API.Status().Patch(ctx, saved.DeepCopy(), client.RawPatch(types.MergePatchType, data), fieldOwner)
	if apierrors.IsForbidden(err) {
		live, readErr := r.live(ctx, saved)
		if readErr == nil && live != nil && equality.Semantic.DeepEqual(live.Object["status"], status) {
			return nil
		}
	}
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.withoutStatus = append(r.withoutStatus, nameOf(saved))
		fmt.Fprintf(r.Log, "could not write the status of %s: %v\n", nameOf(saved), err)
		return nil
	}
	return client.IgnoreNotFound(err)
}

func (r *Restore) warnOfLostStatus() {
	if len(r.withoutStatus) > 0 {
		slices.Sort(r.withoutStatus)
		r.warn(Some(r.withoutStatus, 5) + " came back without the saved status, which the API server refused; " +
			"the log has the cause, and `belay cat ID KIND/NAME` prints the status")
	}
}
