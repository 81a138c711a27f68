package actionset

import (
	"context"
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/account"
	"belay.dev/belay/internal/migrate/kanister"
	"belay.dev/belay/internal/protect/plan"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const blueprintsKey = "blueprints"

// blueprintCopyOf names the ConfigMap with the set's Blueprints.
// It is in the installation's namespace, where the operator may write and a tenant may not.
func (c controller) blueprintCopyOf(set *v1alpha1.ActionSet) *corev1.ConfigMap {
	saved := &corev1.ConfigMap{}
	saved.Namespace = c.Namespace
	saved.Name = "actionset-" + string(set.UID)
	return saved
}

func (c controller) addFinalizer(ctx context.Context, f *facts) (rules.Outcome, error) {
	return c.AddFinalizer(ctx, f.Set)
}

func (c controller) plan(ctx context.Context, f *facts) (rules.Outcome, error) {
	actions, err := f.dependencies.LayOut()
	if f.oversized() {
		err = errs.New(errs.Invalid,
			"the ActionSet is larger than %d KiB, which leaves no room for its status; split it, or store its Blueprint with `belay apply`", largestObject>>10)
	}
	if err != nil {
		f.end(loop.Failure(err))
		return rules.Acted()
	}
	if len(f.dependencies.Blueprints) > 0 {
		data, err := json.Marshal(f.dependencies.Blueprints)
		if err != nil {
			return rules.Outcome{}, err
		}
		saved := c.blueprintCopyOf(f.Set)
		saved.Data = map[string]string{blueprintsKey: string(data)}
		if err = c.Client.Create(ctx, saved); apierrors.IsAlreadyExists(err) {
			err = c.Client.Update(ctx, saved) // from a reconcile whose status was not written
		}
		if err != nil {
			return rules.Outcome{}, err
		}
	}
	f.status.Actions = actions
	return rules.Acted()
}

// definitionOf reads back the Blueprint that an action was planned with.
func (c controller) definitionOf(ctx context.Context, a action) (plan.Definition, error) {
	blueprints := plan.Blueprints{}
	if a.Spec.InlineBlueprint == nil {
		saved := c.blueprintCopyOf(a.Set)
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(saved), saved); client.IgnoreNotFound(err) != nil {
			return plan.Definition{}, err
		}
		_ = json.Unmarshal([]byte(saved.Data[blueprintsKey]), &blueprints) // an empty result is caught below
	}
	defined, err := blueprints.Of(a.Spec)
	if action := defined.Actions[a.Name]; err == nil && (len(action.Phases) != a.plannedPhases() || (action.DeferPhase == nil) != (a.DeferPhase == nil)) {
		err = errs.New(errs.NotFound, "the run's copy of its Blueprint was changed or deleted; start again with `belay retry`")
	}
	return defined, err
}

// plannedPhases counts a divided phase as one.
func (a action) plannedPhases() int {
	if len(a.Phases) == 0 {
		return 0
	}
	return int(a.Phases[len(a.Phases)-1].Origin) + 1
}

func (c controller) remove(ctx context.Context, f *facts) (rules.Outcome, error) {
	if err := c.Workers.Remove(ctx, f.owner()); err != nil {
		return rules.Outcome{}, err
	}
	copies := []client.Object{c.blueprintCopyOf(f.Set)}
	for _, a := range f.actions() {
		if f.Cluster && a.Object != nil && a.StartTime != nil {
			copies = append(copies, c.targetCopyOf(a))
		}
	}
	if err := account.Delete(ctx, c.Client, copies...); err != nil {
		return rules.Outcome{}, err
	}
	if local := f.Set.Spec.Local; local != nil {
		if err := c.DeleteOwnedSecret(ctx, f.owner().ServiceAccount(), local.EnvSecret); err != nil {
			return rules.Outcome{}, err
		}
	}
	return c.RemoveFinalizer(ctx, f.Set)
}

func importStatus(_ context.Context, f *facts) (rules.Outcome, error) {
	kanister.ImportStatus(f.Set)
	return rules.Acted()
}
