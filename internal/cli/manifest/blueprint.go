package manifest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/fieldpath"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/kube/yamlfile"
	"belay.dev/belay/internal/migrate"
	"belay.dev/belay/internal/protect/restore"
)

// Blueprint is a Blueprint together with where it came from, so that an error can point at a line of its file.
type Blueprint struct {
	restore.Blueprint
	document *yamlfile.Document
}

// BlueprintIn returns the Blueprint that a document holds.
func BlueprintIn(document yamlfile.Document) *Blueprint {
	object, _ := document.Object.(*v1alpha1.Blueprint)
	return &Blueprint{Blueprint: restore.Blueprint{Name: object.Name, Actions: object.Actions}, document: &document}
}

// Check validates a call against the Blueprint.
func (b *Blueprint) Check(call *v1alpha1.Action, setting blueprint.Setting) error {
	return b.Explain(blueprint.ValidateCall(b.Actions, call, setting))
}

// Explain turns flaws into an error that says where in the Blueprint each one is.
func (b *Blueprint) Explain(flaws []fieldpath.Flaw) error {
	if b.document != nil {
		return b.document.Explain(flaws)
	}
	failures := make([]error, len(flaws))
	for i, flaw := range flaws {
		failures[i] = errs.New(errs.Invalid, "Blueprint %s: %v", b.Name, flaw)
	}
	return errors.Join(failures...)
}

// ChooseBlueprint loads a Blueprint from a file or by name.
// Only an argument that looks like a path is read as a file, so a stray file never replaces a named Blueprint.
func ChooseBlueprint(ctx context.Context, e *env.Env, given string) (*Blueprint, error) {
	if cmdline.IsFile(given) || strings.Contains(given, "/") {
		return blueprintFile(e, cmdline.ExpandHome(given))
	}
	return NamedBlueprint(ctx, e, given)
}

// NamedBlueprint returns the stored or built-in Blueprint with a name.
func NamedBlueprint(ctx context.Context, e *env.Env, given string) (*Blueprint, error) {
	if err := e.Connect(ctx); err != nil {
		return nil, err
	}
	actions, builtin, err := blueprint.Find(ctx, e.API, e.Namespace, given)
	if err != nil || actions != nil {
		return &Blueprint{Blueprint: restore.Blueprint{Name: given, Actions: actions, Builtin: builtin}}, err
	}
	kind, _ := scheme.Lookup("Blueprint")
	names, _ := e.ListNames(ctx, kind)
	return nil, errs.New(errs.NotFound, "there is no Blueprint %q (for a file, write ./%[1]s); %s", given,
		errs.Suggest(given, append(names, blueprint.BuiltinNames()...)))
}

func blueprintFile(e *env.Env, path string) (*Blueprint, error) {
	documents, err := migrate.Decode(yamlfile.ReadNodes(path, e.In))
	if err != nil {
		return nil, err
	}
	var found []*Blueprint
	for i, document := range documents {
		if object, ok := document.Object.(*v1alpha1.Blueprint); ok {
			name := cmp.Or(object.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
			found = append(found, &Blueprint{Blueprint: restore.Blueprint{Name: name, Actions: object.Actions, Inline: true}, document: &documents[i]})
		}
	}
	if len(found) != 1 {
		return nil, fmt.Errorf("%s holds %d Blueprints, and --blueprint needs one; store several with `belay apply -f`, and then name one", path, len(found))
	}
	return found[0], nil
}

// BlueprintOf returns the Blueprint that a call names or holds.
func BlueprintOf(ctx context.Context, e *env.Env, call *v1alpha1.Action) (*Blueprint, error) {
	if call.InlineBlueprint == nil {
		return NamedBlueprint(ctx, e, call.Blueprint)
	}
	actions, err := blueprint.ParseInline(call.InlineBlueprint.Raw)
	return &Blueprint{Blueprint: restore.Blueprint{Name: call.Blueprint, Actions: actions, Inline: true}}, err
}
