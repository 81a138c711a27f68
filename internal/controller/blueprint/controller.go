// Package blueprint says in each Blueprint's status whether it is valid.
package blueprint

import (
	"context"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

type controller struct{ loop.Env }

// Register adds the controller to a manager.
func Register(mgr manager.Manager, env loop.Env) error {
	reconciler := loop.Of(env, env.Cache, controller{env}.advance, nil)
	return builder.ControllerManagedBy(mgr).For(&v1alpha1.Blueprint{}).WithOptions(loop.Options()).Complete(loop.RetryStale(reconciler))
}

// advance validates the Blueprint and writes status. It has no action to choose, so it needs no rules.
func (c controller) advance(ctx context.Context, object *v1alpha1.Blueprint) (rules.Outcome, error) {
	ready := metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Valid",
		Message: "actions: " + strings.Join(slices.Sorted(maps.Keys(object.Actions)), ", "),
	}
	if problems := blueprint.Validate(object.Actions); len(problems) > 0 {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, string(errs.Invalid), fieldpath.Summary(problems)
	}
	before := object.Status.DeepCopy()
	loop.Summarize(&object.Status, object.Generation, c.Now(), ready)
	return rules.Outcome{}, loop.WriteStatus(ctx, c.Client, object, before, &object.Status)
}
