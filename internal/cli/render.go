package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
)

// renderOptions are the flags of `belay validate --render`.
type renderOptions struct {
	wanted  bool
	actions []string
	from    string
	targets targetFlags
	call    callFlags
}

func (o *renderOptions) bind(a *app, cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.wanted, "render", false, "show what the phases would run, with secrets masked")
	cmd.Flags().StringArrayVar(&o.actions, "action", nil, "render only the action of this `NAME` (repeatable)")
	cmd.Flags().StringVar(&o.from, "from", "", "render with the artifacts, target and inputs of an earlier `ACTIONSET`")
	o.targets.bind(cmd)
	o.call.bindInputs(a, cmd)
}

func (o *renderOptions) check(cmd *cobra.Command) error {
	for _, name := range []string{"action", "from", "target", "target-namespace", "profile", "option", "secret", "config-map"} {
		if !o.wanted && cmd.Flags().Changed(name) {
			return usagef("--%s is for --render; add that", name)
		}
	}
	return refuseEmpty(cmd, "from", "profile", "target-namespace")
}

// renderCall is a call to render, with its Blueprint.
type renderCall struct {
	*chosenBlueprint
	call      v1alpha1.Action
	namespace string
}

func (a *app) render(ctx context.Context, paths []string, o *renderOptions, format formatFlag) error {
	profileFile := isFile(o.call.profile)
	if profileFile {
		paths = append(paths, o.call.profile)
		o.call.profile = ""
	}
	source, err := a.readSource(paths)
	if err != nil {
		return err
	}
	profiles := ofKind(source.documents, "Profile")
	if profileFile && len(profiles) != 1 {
		return usagef("the files hold %d Profiles; give them with -f, and the name of one with --profile", len(profiles))
	}
	calls, err := a.callsToRender(ctx, source, o)
	if err != nil {
		return err
	}
	var previews []blueprint.Preview
	for _, r := range calls {
		o.call.applyInputs(&r.call)
		if len(profiles) == 1 && (profileFile || r.call.Profile == nil) {
			r.call.Profile = &v1alpha1.ObjectReference{Namespace: profiles[0].Object.GetNamespace(), Name: profiles[0].Object.GetName()}
		}
		preview, flaws := blueprint.PreviewOf(ctx, new(r.actions[r.call.Name]), &r.call, r.namespace, source)
		previews = append(previews, preview)
		err = errors.Join(err, r.explain(flaws))
	}
	if format.structured() {
		return errors.Join(err, printAs(a, format, previews))
	}
	a.printPreviews(previews)
	return err
}

// callsToRender returns the calls of the files' ActionSets and Schedules or, with none, one call of each action of their Blueprints.
func (a *app) callsToRender(ctx context.Context, source *renderSource, o *renderOptions) ([]renderCall, error) {
	all, err := a.writtenCalls(ctx, source)
	if err == nil && (len(all) == 0 || o.from != "" || len(o.targets.names) > 0) {
		all, err = a.possibleCalls(ctx, source, o)
	}
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, errors.New("there is nothing to render; give a file with a Blueprint, an ActionSet or a Schedule")
	}
	names := map[string]bool{}
	for _, r := range all {
		names[r.call.Name] = true
	}
	for _, name := range o.actions {
		if !names[name] {
			return nil, fmt.Errorf("there is no action %q to render; %s", name, errs.Suggest(name, slices.Sorted(maps.Keys(names))))
		}
	}
	return slices.DeleteFunc(all, func(r renderCall) bool { return len(o.actions) > 0 && !slices.Contains(o.actions, r.call.Name) }), nil
}

func (a *app) writtenCalls(ctx context.Context, source *renderSource) ([]renderCall, error) {
	var all []renderCall
	for _, document := range source.documents {
		var calls []v1alpha1.Action
		switch object := document.Object.(type) {
		case *v1alpha1.ActionSet:
			calls = object.Spec.Actions
		case *v1alpha1.Schedule:
			calls = append(calls, object.Spec.Action)
		}
		namespace := cmp.Or(document.Object.GetNamespace(), a.namespace)
		for _, call := range calls {
			chosen, err := source.blueprint(ctx, &call, namespace)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", document.File, err)
			}
			if _, found := chosen.actions[call.Name]; !found {
				return nil, chosen.check(&call, blueprint.Setting{})
			}
			all = append(all, renderCall{chosen, call, namespace})
		}
	}
	return all, nil
}

func (a *app) possibleCalls(ctx context.Context, source *renderSource, o *renderOptions) ([]renderCall, error) {
	objects, err := a.renderTargets(&o.targets)
	if err != nil {
		return nil, err
	}
	bases, err := a.baseCalls(ctx, o.from, objects, &submission{})
	if err != nil {
		return nil, err
	}
	var all []renderCall
	for _, document := range ofKind(source.documents, "Blueprint") {
		chosen := blueprintIn(document)
		for _, name := range slices.Sorted(maps.Keys(chosen.actions)) {
			for _, call := range bases {
				call.Name, call.Blueprint = name, chosen.name
				all = append(all, renderCall{chosen, call, a.namespace})
			}
		}
	}
	return all, nil
}

// renderTargets parses --target without a cluster. It takes for a path only what looks like one, or what comes with --local.
func (a *app) renderTargets(t *targetFlags) ([]*v1alpha1.ObjectReference, error) {
	objects, err := pathObjects(t.names)
	if err != nil {
		return nil, err
	}
	for i, name := range t.names {
		ref, valid := v1alpha1.ParseReference(name)
		if valid && !strings.ContainsAny(name[:1], ".~") && (!a.local || ref.KnownKind() != "") {
			ref.Namespace = t.namespace
			objects[i] = ref
		}
	}
	return objects, nil
}
