package actionset

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
)

const targetKey = "target"

func (c controller) targetCopyOf(a action) *corev1.ConfigMap {
	saved := c.blueprintCopyOf(a.Set)
	saved.Name = fmt.Sprintf("%s-%d", saved.Name, a.Index)
	return saved
}

// loadTarget shows templates the object as it was before the first phase, which may scale or delete it.
// If no copy has been saved yet, it reads the live object and leaves a copy in the scope, for saveTarget. It writes nothing.
func (c controller) loadTarget(ctx context.Context, a action, s *scope) (err error) {
	saved := c.targetCopyOf(a)
	if err := c.Client.Get(ctx, client.ObjectKeyFromObject(saved), saved); err == nil {
		return s.invalid(utiljson.Unmarshal([]byte(saved.Data[targetKey]), &s.Target))
	} else if !apierrors.IsNotFound(err) {
		return err
	}
	if s.Target, err = blueprint.Capture(ctx, a.API, a.Spec.Object, a.Set.Namespace); err != nil {
		return err
	}
	// A Secret is read afresh each time, as a copy would spread it.
	if object := (unstructured.Unstructured{Object: s.Object}); object.GetKind() == "Secret" && object.GetAPIVersion() == "v1" {
		data, _, _ := unstructured.NestedStringMap(s.Object, "data")
		for _, encoded := range data {
			value, _ := base64.StdEncoding.DecodeString(encoded)
			s.secrets = append(s.secrets, string(value))
		}
		return nil
	}
	text, err := json.Marshal(s.Target)
	if err != nil || len(text) > largestObject {
		return errs.New(errs.Invalid, "%s is too large for templates to read; pass what they need as options", a.Spec.Object)
	}
	saved.Data = map[string]string{targetKey: string(text)}
	s.unsavedTarget = saved
	return nil
}

// saveTarget stores the copy of the target that loadTarget has left in the scope, if there is one.
func (c controller) saveTarget(ctx context.Context, s *scope) error {
	if s.unsavedTarget == nil {
		return nil
	}
	return c.Client.Create(ctx, s.unsavedTarget)
}

// saveTargetBefore has a deferPhase's move try to save the copy of the target first.
// The move is made even if the copy can never be saved, since a deferPhase must get its chance.
func (c controller) saveTargetBefore(move rules.Move, scope *scope) rules.Move {
	if do := move.Do; do != nil {
		move.Do = func(ctx context.Context) error {
			if err := c.saveTarget(ctx, scope); err != nil && !errs.IsPermanent(err) {
				return err
			}
			return do(ctx)
		}
	}
	return move
}
