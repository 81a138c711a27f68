// Package blueprint validates Blueprints, renders their templates, and holds the built-in ones.
package blueprint

import (
	"bytes"
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"belay.dev/belay/api/v1alpha1"
)

// Files names the default Blueprint for a path.
const Files = "files"

// Actions is the content of a Blueprint.
type Actions = map[string]v1alpha1.BlueprintAction

//go:embed builtin
var builtins embed.FS

// Builtin returns a built-in Blueprint, or nil.
func Builtin(name string) Actions {
	data, err := builtins.ReadFile("builtin/" + name + ".yaml")
	if err != nil {
		return nil
	}
	var blueprint v1alpha1.Blueprint
	if err := yaml.UnmarshalStrict(data, &blueprint); err != nil {
		panic(fmt.Sprintf("the built-in Blueprint %s: %v", name, err))
	}
	return blueprint.Actions
}

// BuiltinNames lists the built-in Blueprints.
func BuiltinNames() []string {
	names, _ := fs.Glob(builtins, "builtin/*.yaml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".yaml")
	}
	return names
}

// Inline packs actions for an ActionSet.
func Inline(actions Actions) (*apiextensionsv1.JSON, error) {
	raw, err := json.Marshal(actions)
	return &apiextensionsv1.JSON{Raw: raw}, err
}

// ParseInline unpacks actions, and refuses unknown fields.
func ParseInline(raw []byte) (Actions, error) {
	var actions Actions
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&actions); err != nil {
		return nil, fmt.Errorf("the Blueprint's actions are not valid: %w", err)
	}
	return actions, nil
}

// Same reports whether two Blueprints say the same.
func Same(a, b Actions) bool {
	// Through YAML, since that orders the keys inside arguments.
	first, errA := yaml.Marshal(a)
	second, errB := yaml.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// PhaseName is the name under which a phase shows. A deferPhase may have none of its own.
func PhaseName(phase *v1alpha1.BlueprintPhase) string { return cmp.Or(phase.Name, "deferPhase") }

// Accepted picks, of options that were meant for another action, those that this one takes.
func Accepted(action v1alpha1.BlueprintAction, options map[string]string) map[string]string {
	accepted := map[string]string{}
	for name, value := range options {
		if action.OptionNames == nil || slices.Contains(action.OptionNames, name) {
			accepted[name] = value
		}
	}
	return accepted
}

// KeepAll has the backup of a failed state exclude nothing of a volume, since the restore that follows removes all that its own backup lacks.
func KeepAll(call *v1alpha1.Action) {
	if call.Purpose == v1alpha1.PurposeFailedState && call.Blueprint == v1alpha1.BlueprintVolumes {
		delete(call.Options, "exclude")
	}
}
