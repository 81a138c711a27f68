package plan

import (
	"path/filepath"

	"k8s.io/utils/ptr"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/function/registry"
	"belay.dev/belay/internal/action/function/storage"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
)

// Definition is a Blueprint as it was when the set was planned.
type Definition struct {
	Actions blueprint.Actions `json:"actions"`
	Builtin bool              `json:"builtin,omitempty"`
}

// Blueprints holds a set's named Blueprints, so that an edit cannot change a run half way.
type Blueprints map[string]Definition

// Of returns the Blueprint that a call carries or names.
func (p Blueprints) Of(call *v1alpha1.Action) (Definition, error) {
	if call.InlineBlueprint == nil {
		return p[call.Blueprint], nil
	}
	actions, err := blueprint.ParseInline(call.InlineBlueprint.Raw)
	if err != nil {
		return Definition{}, errs.New(errs.Invalid, "Blueprint %s: %v", call.Blueprint, err)
	}
	return Definition{Actions: actions}, nil
}

// loadsBeforeReplacing reports whether a call only runs a database engine, which replaces nothing before it has loaded the replacement.
func (d Definition) loadsBeforeReplacing(call *v1alpha1.Action) bool {
	phases := d.Actions[call.Name].Phases
	return d.Builtin && len(phases) == 1 && commands.RunsEngine(&phases[0])
}

// MaxSteps keeps status within what the API stores.
const MaxSteps = 1000

// LayOut validates the calls, and returns their actions with all steps pending.
func (d *Dependencies) LayOut() ([]v1alpha1.ActionStatus, error) {
	var actions []v1alpha1.ActionStatus
	steps := 0
	for i := range d.run.Set.Spec.Actions {
		call := &d.run.Set.Spec.Actions[i]
		whole, err := d.layOutCall(call)
		shares := []v1alpha1.ActionStatus{whole}
		if members, divided := d.members[i]; divided && err == nil {
			shares, err = d.layOutMembers(call, members)
		}
		if err != nil {
			return nil, err
		}
		for _, action := range shares {
			action.Call = int32(i)
			actions = append(actions, action)
			steps += len(action.Steps())
		}
	}
	if steps > MaxSteps {
		return nil, errs.New(errs.Invalid, "the actions have more than %d phases in all; split them over several ActionSets", MaxSteps)
	}
	return actions, nil
}

func (d *Dependencies) layOutCall(call *v1alpha1.Action) (v1alpha1.ActionStatus, error) {
	defined, err := d.Blueprints.Of(call)
	if err != nil {
		return v1alpha1.ActionStatus{}, err
	}
	if flaws := blueprint.ValidateCall(defined.Actions, call, blueprint.SettingOf(&d.run.Set.Spec, d.run.Cluster)); len(flaws) > 0 {
		return v1alpha1.ActionStatus{}, errs.New(errs.Invalid, "Blueprint %s: %s", call.Blueprint, fieldpath.Summary(flaws))
	}
	if d.run.Cluster {
		err = checkObjects(call)
	} else {
		err = checkPaths(call, new(defined.Actions[call.Name]))
	}
	status := layOutAction(call, defined.Actions[call.Name])
	if status.Verify != nil && defined.loadsBeforeReplacing(call) {
		status.Verify.Weight = 0
	}
	if err == nil && defined.Builtin {
		err = storage.ChooseBaseFunction(call, d.run.Cluster, &status.Phases[0])
	}
	if err == nil && defined.Builtin {
		status.Server, err = d.run.serverOf(call, d.env)
	}
	return status, err
}

func checkPaths(call *v1alpha1.Action, action *v1alpha1.BlueprintAction) error {
	switch {
	case call.Object != nil && call.Object.Kind != v1alpha1.KindPath && (call.Repository == "" || call.Drill) && !blueprint.ReadsTarget(action):
		// An imported ActionSet may name an object even where nothing looks at it.
	case call.Object != nil && call.Object.Kind != v1alpha1.KindPath:
		return errs.New(errs.Invalid, "the object is of the kind %q, but without a cluster it can only be a %s", call.Object.Kind, v1alpha1.KindPath)
	case call.Object != nil && !filepath.IsAbs(call.Object.Name):
		return errs.New(errs.Invalid, "the path %q is relative; give it from /", call.Object.Name)
	case call.Restore != nil && call.Restore.To != "" && !filepath.IsAbs(call.Restore.To):
		return errs.New(errs.Invalid, "the destination %q is relative; give it from /", call.Restore.To)
	}
	return nil
}

func checkObjects(call *v1alpha1.Action) error {
	to := ptr.Deref(call.Restore, v1alpha1.RestoreOptions{}).To
	switch destination, valid := v1alpha1.ParseReference(to); {
	case call.Object.KnownKind() == v1alpha1.KindPath && !call.Drill:
		return errs.New(errs.Invalid, "a %s is a file or directory of one machine; in a cluster name a workload or a PVC", v1alpha1.KindPath)
	case to != "" && (!valid || destination.Kind != v1alpha1.KindPVC || !blueprint.ValidName(destination.Name)):
		return errs.New(errs.Invalid, "the destination %q is not a PVC; write it as pvc/NAME", to)
	case call.Object.KnownKind() == v1alpha1.KindNamespace && call.Blueprint == v1alpha1.BlueprintVolumes && call.Restores():
		return errs.New(errs.Invalid, "a namespace is restored by one action for each of its backups; a Restore with the source %s makes those", call.Object)
	}
	return nil
}

func layOutAction(call *v1alpha1.Action, defined v1alpha1.BlueprintAction) v1alpha1.ActionStatus {
	status := v1alpha1.ActionStatus{Name: call.Name, Blueprint: call.Blueprint, Object: call.Object, State: v1alpha1.StatePending}
	var weight int32
	for i, phase := range defined.Phases {
		status.Phases = append(status.Phases, *pendingPhase(&phase))
		status.Phases[i].Origin = int32(i)
		weight += status.Phases[i].Weight
	}
	if defined.DeferPhase != nil {
		status.DeferPhase = pendingPhase(defined.DeferPhase)
	}
	// A lone RestoreFiles reads before it writes. Any other phase might stop or overwrite something.
	first := registry.Get(defined.Phases[0].Func)
	if call.ReadBack && call.Repository != "" {
		status.ReadBack = PendingStep(v1alpha1.RoleReadBack)
		status.ReadBack.Weight = weight
	}
	if call.Reads() && (len(defined.Phases) > 1 || !first.Restores) {
		if call.Restore != nil && call.Restore.SkipVerify || first.Drills {
			weight = 0
		}
		status.Verify = PendingStep(v1alpha1.RoleVerify)
		status.Verify.Weight = weight
	}
	return status
}

func pendingPhase(phase *v1alpha1.BlueprintPhase) *v1alpha1.PhaseStatus {
	called := registry.Get(phase.Func)
	return &v1alpha1.PhaseStatus{
		Name: blueprint.PhaseName(phase), Func: phase.Func, State: v1alpha1.StatePending, Weight: ptr.Deref(phase.Weight, called.Weight),
	}
}

// PendingStep returns a step of Belay's own that has not begun.
func PendingStep(role v1alpha1.Role) *v1alpha1.PhaseStatus {
	return &v1alpha1.PhaseStatus{Name: "belay-" + string(role), State: v1alpha1.StatePending}
}
