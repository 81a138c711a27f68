package policy

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
)

func digestOf[T any](content T) string {
	data, _ := json.Marshal(content) // API types always encode
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

func sameMeta(have, want client.Object) bool {
	return equality.Semantic.DeepDerivative(want.GetLabels(), have.GetLabels()) &&
		equality.Semantic.DeepDerivative(want.GetAnnotations(), have.GetAnnotations()) &&
		equality.Semantic.DeepEqual(want.GetOwnerReferences(), have.GetOwnerReferences())
}

func sameRepository(have, want *v1alpha1.Repository) bool {
	return have != nil && sameMeta(have, want) && equality.Semantic.DeepEqual(have.Spec, want.Spec)
}

func sameSchedule(have, want *v1alpha1.Schedule) bool {
	return have != nil && sameMeta(have, want) && equality.Semantic.DeepEqual(have.Spec, want.Spec)
}

// write creates an object, or updates the policy's own of that name. setContent copies all but the metadata.
func write[T any, P interface {
	*T
	client.Object
}](ctx context.Context, api client.Client, want P, setContent func(into P)) error {
	have := P(new(T))
	have.SetNamespace(want.GetNamespace())
	have.SetName(want.GetName())
	_, err := controllerutil.CreateOrUpdate(ctx, api, have, func() error {
		policy := want.GetLabels()[v1alpha1.LabelBackupPolicy]
		if have.GetUID() != "" && have.GetLabels()[v1alpha1.LabelBackupPolicy] != policy {
			kind, _ := api.GroupVersionKindFor(want)
			return errs.New(errs.Invalid, "the %s %s exists, and is not the policy's; delete it, or give the policy another name",
				kind.Kind, client.ObjectKeyFromObject(want))
		}
		have.SetLabels(merged(have.GetLabels(), want.GetLabels()))
		have.SetAnnotations(merged(have.GetAnnotations(), want.GetAnnotations()))
		have.SetOwnerReferences(want.GetOwnerReferences())
		setContent(have)
		return nil
	})
	return err
}

func merged(have, want map[string]string) map[string]string {
	if have == nil {
		return maps.Clone(want)
	}
	maps.Copy(have, want)
	return have
}

func (c *controller) writeRepository(ctx context.Context, want *v1alpha1.Repository) error {
	return write(ctx, c.Client, want, func(into *v1alpha1.Repository) { want.Spec.DeepCopyInto(&into.Spec) })
}

func (c *controller) writeSchedule(ctx context.Context, want *v1alpha1.Schedule) error {
	return write(ctx, c.Client, want, func(into *v1alpha1.Schedule) { want.Spec.DeepCopyInto(&into.Spec) })
}
