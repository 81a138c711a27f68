package resources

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
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/manifest"
	"belay.dev/belay/internal/cli/submit"
)

// renderOptions are the flags of `belay validate --render`.
type renderOptions struct {
	wanted  bool
	actions []string
	from    string
	targets submit.TargetFlags
	call    submit.CallFlags
}

func (o *renderOptions) bind(e *env.Env, cmd *cobra.Command) {
	cmd.Flags().BoolVar(&o.wanted, "render", false, "show what the phases would run, with secrets masked")
	cmd.Flags().StringArrayVar(&o.actions, "action", nil, "render only the action of this `NAME` (repeatable)")
	cmd.Flags().StringVar(&o.from, "from", "", "render with the artifacts, target and inputs of an earlier `ACTIONSET`")
	o.targets.Bind(cmd)
	o.call.BindInputs(e, cmd)
}

func (o *renderOptions) check(cmd *cobra.Command) error {
	for _, name := range []string{"action", "from", "target", "target-namespace", "profile", "option", "secret", "config-map"} {
		if !o.wanted && cmd.Flags().Changed(name) {
			return cmdline.Usagef("--%s is for --render; add that", name)
		}
	}
	return cmdline.RefuseEmpty(cmd, "from", "profile", "target-namespace")
}

// renderCall is a call to render, with its Blueprint.
type renderCall struct {
	*manifest.Blueprint
	call      v1alpha1.Action
	namespace string
}

func runRender(ctx context.Context, e *env.Env, paths []string, o *renderOptions, format cmdline.Format) error {
	profileFile := cmdline.IsFile(o.call.Profile)
	if profileFile {
		paths = append(paths, o.call.Profile)
		o.call.Profile = ""
	}
	source, err := readSource(e, paths)
	if err != nil {
		return err
	}
	profiles := manifest.OfKind(source.documents, "Profile")
	if profileFile && len(profiles) != 1 {
		return cmdline.Usagef("the files hold %d Profiles; give them with -f, and the name of one with --profile", len(profiles))
	}
	calls, err := callsToRender(ctx, e, source, o)
	if err != nil {
		return err
	}
	var previews []blueprint.Preview
	for _, r := range calls {
		o.call.ApplyInputs(&r.call, r.Blueprint)
		if len(profiles) == 1 && (profileFile || r.call.Profile == nil) {
			r.call.Profile = &v1alpha1.ObjectReference{Namespace: profiles[0].Object.GetNamespace(), Name: profiles[0].Object.GetName()}
		}
		preview, flaws := blueprint.PreviewOf(ctx, new(r.Actions[r.call.Name]), &r.call, r.namespace, source)
		previews = append(previews, preview)
		err = errors.Join(err, r.Explain(flaws))
	}
	if format.Structured() {
		return errors.Join(err, env.PrintAs(e, format, previews))
	}
	printPreviews(e, previews)
	return err
}

// callsToRender returns the calls of the files' ActionSets and Schedules or, with none, one call of each action of their Blueprints.
func callsToRender(ctx context.Context, e *env.Env, source *renderSource, o *renderOptions) ([]renderCall, error) {
	all, err := writtenCalls(ctx, e, source)
	if err == nil && (len(all) == 0 || o.from != "" || len(o.targets.Names) > 0) {
		all, err = possibleCalls(ctx, e, source, o)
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

func writtenCalls(ctx context.Context, e *env.Env, source *renderSource) ([]renderCall, error) {
	var all []renderCall
	for _, document := range source.documents {
		var calls []v1alpha1.Action
		switch object := document.Object.(type) {
		case *v1alpha1.ActionSet:
			calls = object.Spec.Actions
		case *v1alpha1.Schedule:
			calls = append(calls, object.Spec.Action)
		}
		namespace := cmp.Or(document.Object.GetNamespace(), e.Namespace)
		for _, call := range calls {
			chosen, err := source.blueprint(ctx, &call, namespace)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", document.File, err)
			}
			if _, found := chosen.Actions[call.Name]; !found {
				return nil, chosen.Check(&call, blueprint.Setting{})
			}
			all = append(all, renderCall{chosen, call, namespace})
		}
	}
	return all, nil
}

func possibleCalls(ctx context.Context, e *env.Env, source *renderSource, o *renderOptions) ([]renderCall, error) {
	objects, err := renderTargets(e, &o.targets)
	if err != nil {
		return nil, err
	}
	bases, err := submit.BaseCalls(ctx, e, o.from, objects, &submit.Submission{})
	if err != nil {
		return nil, err
	}
	var all []renderCall
	for _, document := range manifest.OfKind(source.documents, "Blueprint") {
		chosen := manifest.BlueprintIn(document)
		for _, name := range slices.Sorted(maps.Keys(chosen.Actions)) {
			for _, call := range bases {
				call.Name, call.Blueprint = name, chosen.Name
				all = append(all, renderCall{chosen, call, e.Namespace})
			}
		}
	}
	return all, nil
}

// renderTargets parses --target without a cluster. It takes for a path only what looks like one, or what comes with --local.
func renderTargets(e *env.Env, t *submit.TargetFlags) ([]*v1alpha1.ObjectReference, error) {
	objects, err := submit.PathObjects(t.Names)
	if err != nil {
		return nil, err
	}
	for i, name := range t.Names {
		ref, valid := v1alpha1.ParseReference(name)
		if valid && !strings.ContainsAny(name[:1], ".~") && (!e.Local || ref.KnownKind() != "") {
			ref.Namespace = t.Namespace
			objects[i] = ref
		}
	}
	return objects, nil
}
