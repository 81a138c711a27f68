package actionset

import (
	"context"
	"encoding/json"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/account"
	"belay.dev/belay/internal/blueprint"
	"belay.dev/belay/internal/controller/pass"
	"belay.dev/belay/internal/fieldpath"
	"belay.dev/belay/internal/function"
	"belay.dev/belay/internal/problem"
	"belay.dev/belay/internal/rules"
)

const (
	pinKey = "blueprints"
	// mostSteps keeps status within what the API stores.
	mostSteps = 1000
)

// definition is a Blueprint as it was when the set was planned.
type definition struct {
	Actions blueprint.Actions `json:"actions"`
	Builtin bool              `json:"builtin,omitempty"`
}

// pinned holds a set's named Blueprints, so that an edit cannot change a run half way.
type pinned map[string]definition

func (p pinned) of(call *v1alpha1.Action) (definition, error) {
	if call.InlineBlueprint == nil {
		return p[call.Blueprint], nil
	}
	actions, err := blueprint.ParseInline(call.InlineBlueprint.Raw)
	if err != nil {
		return definition{}, problem.New(problem.Invalid, "Blueprint %s: %v", call.Blueprint, err)
	}
	return definition{Actions: actions}, nil
}

// pinOf is in the installation's namespace, where the operator may write and a tenant may not.
func (c controller) pinOf(set *v1alpha1.ActionSet) *corev1.ConfigMap {
	pin := &corev1.ConfigMap{}
	pin.Namespace, pin.Name = c.Namespace, "actionset-"+string(set.UID)
	return pin
}

func (c controller) guard(ctx context.Context, f *facts) (rules.Outcome, error) {
	return c.Guard(ctx, f.set)
}

func (c controller) plan(ctx context.Context, f *facts) (rules.Outcome, error) {
	actions, err := f.layOut()
	if f.oversized() {
		err = problem.New(problem.Invalid, "the ActionSet is larger than %d KiB, which leaves no room for its status; split it, or store its Blueprint with `belay apply`", largestObject>>10)
	}
	if err != nil {
		f.end(pass.Failure(err))
		return rules.Acted()
	}
	if len(f.dependencies.blueprints) > 0 {
		data, err := json.Marshal(f.dependencies.blueprints)
		if err != nil {
			return rules.Outcome{}, err
		}
		pin := c.pinOf(f.set)
		pin.Data = map[string]string{pinKey: string(data)}
		if err = c.Client.Create(ctx, pin); apierrors.IsAlreadyExists(err) {
			err = c.Client.Update(ctx, pin) // from a pass whose status was not written
		}
		if err != nil {
			return rules.Outcome{}, err
		}
	}
	f.status.Actions = actions
	return rules.Acted()
}

func (f *facts) layOut() ([]v1alpha1.ActionStatus, error) {
	var actions []v1alpha1.ActionStatus
	steps := 0
	for i := range f.set.Spec.Actions {
		call := &f.set.Spec.Actions[i]
		whole, err := f.layOutCall(call)
		shares := []v1alpha1.ActionStatus{whole}
		if members, divided := f.dependencies.members[i]; divided && err == nil {
			shares, err = f.layOutMembers(call, members)
		}
		if err != nil {
			return nil, err
		}
		for _, action := range shares {
			action.Call = int32(i)
			actions, steps = append(actions, action), steps+len(action.Steps())
		}
	}
	if steps > mostSteps {
		return nil, problem.New(problem.Invalid, "the actions have more than %d phases in all; split them over several ActionSets", mostSteps)
	}
	return actions, nil
}

func (f *facts) layOutCall(call *v1alpha1.Action) (v1alpha1.ActionStatus, error) {
	defined, err := f.dependencies.blueprints.of(call)
	if err != nil {
		return v1alpha1.ActionStatus{}, err
	}
	if flaws := blueprint.ValidateCall(defined.Actions, call, blueprint.SettingOf(&f.set.Spec, f.cluster)); len(flaws) > 0 {
		return v1alpha1.ActionStatus{}, problem.New(problem.Invalid, "Blueprint %s: %s", call.Blueprint, fieldpath.Summary(flaws))
	}
	if f.cluster {
		err = checkObjects(call)
	} else {
		err = checkPaths(call, new(defined.Actions[call.Name]))
	}
	return layOutAction(call, defined.Actions[call.Name]), err
}

func checkPaths(call *v1alpha1.Action, action *v1alpha1.BlueprintAction) error {
	switch {
	case call.Object != nil && call.Object.Kind != v1alpha1.KindPath && (call.Repository == "" || call.Drill) && !blueprint.ReadsTarget(action):
		// Kanister's ActionSets name an object even where nothing looks at it.
	case call.Object != nil && call.Object.Kind != v1alpha1.KindPath:
		return problem.New(problem.Invalid, "the object is of the kind %q, but without a cluster it can only be a %s", call.Object.Kind, v1alpha1.KindPath)
	case call.Object != nil && !filepath.IsAbs(call.Object.Name):
		return problem.New(problem.Invalid, "the path %q is relative; give it from /", call.Object.Name)
	case call.Restore != nil && call.Restore.To != "" && !filepath.IsAbs(call.Restore.To):
		return problem.New(problem.Invalid, "the destination %q is relative; give it from /", call.Restore.To)
	}
	return nil
}

func checkObjects(call *v1alpha1.Action) error {
	to := ptr.Deref(call.Restore, v1alpha1.Restore{}).To
	switch destination, valid := v1alpha1.ParseReference(to); {
	case call.Object.KnownKind() == v1alpha1.KindPath && !call.Drill:
		return problem.New(problem.Invalid, "a %s is a file or folder of one machine; in a cluster name a workload or a claim", v1alpha1.KindPath)
	case to != "" && (!valid || destination.Kind != v1alpha1.KindClaim || !blueprint.ValidName(destination.Name)):
		return problem.New(problem.Invalid, "the destination %q is not a claim; write it as pvc/NAME", to)
	case call.Object.KnownKind() == v1alpha1.KindNamespace && call.Blueprint == blueprint.Volumes && call.Restores():
		return problem.New(problem.Invalid, "a namespace is restored by one action for each of its backups; `belay restore --source %s` makes those", call.Object)
	}
	return nil
}

func layOutAction(call *v1alpha1.Action, defined v1alpha1.BlueprintAction) v1alpha1.ActionStatus {
	status := v1alpha1.ActionStatus{Name: call.Name, Blueprint: call.Blueprint, Object: call.Object, State: v1alpha1.StatePending}
	var weight int32
	for i, phase := range defined.Phases {
		status.Phases = append(status.Phases, *pendingPhase(&phase))
		status.Phases[i].Origin, weight = int32(i), weight+status.Phases[i].Weight
	}
	if defined.DeferPhase != nil {
		status.DeferPhase = pendingPhase(defined.DeferPhase)
	}
	// A lone RestoreFiles reads before it writes. Any other phase might stop or overwrite something.
	first, _ := function.Lookup(defined.Phases[0].Func)
	if call.ReadBack && call.Repository != "" {
		status.ReadBack = pendingStep(v1alpha1.RoleReadBack)
		status.ReadBack.Weight = weight
	}
	if call.Reads() && (len(defined.Phases) > 1 || !first.Restores) {
		if call.Restore != nil && call.Restore.SkipVerify || first.Drills {
			weight = 0
		}
		status.Verify = pendingStep(v1alpha1.RoleVerify)
		status.Verify.Weight = weight
	}
	return status
}

func pendingPhase(phase *v1alpha1.BlueprintPhase) *v1alpha1.PhaseStatus {
	called, _ := function.Lookup(phase.Func)
	return &v1alpha1.PhaseStatus{Name: blueprint.PhaseName(phase), Func: phase.Func, State: v1alpha1.StatePending, Weight: ptr.Deref(phase.Weight, called.Weight)}
}

func pendingStep(role v1alpha1.Role) *v1alpha1.PhaseStatus {
	return &v1alpha1.PhaseStatus{Name: "belay-" + string(role), State: v1alpha1.StatePending}
}

// definitionOf reads back the Blueprint that an action was planned with.
func (c controller) definitionOf(ctx context.Context, a action) (definition, error) {
	blueprints := pinned{}
	if a.call.InlineBlueprint == nil {
		pin := c.pinOf(a.facts.set)
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(pin), pin); client.IgnoreNotFound(err) != nil {
			return definition{}, err
		}
		_ = json.Unmarshal([]byte(pin.Data[pinKey]), &blueprints) // an empty result is caught below
	}
	defined, err := blueprints.of(a.call)
	if action := defined.Actions[a.Name]; err == nil && (len(action.Phases) != a.plannedPhases() || (action.DeferPhase == nil) != (a.DeferPhase == nil)) {
		err = problem.New(problem.NotFound, "the run's copy of its Blueprint was changed or deleted; start again with `belay retry`")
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
	pins := []client.Object{c.pinOf(f.set)}
	for _, a := range f.actions() {
		if f.cluster && a.Object != nil && a.StartTime != nil {
			pins = append(pins, c.targetPinOf(a))
		}
	}
	if err := account.Delete(ctx, c.Client, pins...); err != nil {
		return rules.Outcome{}, err
	}
	if local := f.set.Spec.Local; local != nil {
		if err := c.DeleteOwnedSecret(ctx, f.owner(), local.EnvSecret); err != nil {
			return rules.Outcome{}, err
		}
	}
	return c.Unguard(ctx, f.set)
}
