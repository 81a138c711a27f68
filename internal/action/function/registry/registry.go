// Package registry lists the functions of all families.
package registry

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"belay.dev/belay/internal/action/function"
	"belay.dev/belay/internal/action/function/amazon"
	"belay.dev/belay/internal/action/function/commands"
	"belay.dev/belay/internal/action/function/kanister"
	"belay.dev/belay/internal/action/function/objects"
	"belay.dev/belay/internal/action/function/repository"
	"belay.dev/belay/internal/action/function/storage"
	"belay.dev/belay/internal/base/errs"
)

var functions = map[string]function.Function{}

func init() {
	Add(slices.Concat(commands.Functions, storage.Functions, repository.Functions, objects.Functions, kanister.Functions, amazon.Functions)...)
}

// Add registers functions. It may only be called while the program is initialised.
func Add(more ...function.Function) {
	for _, each := range more {
		functions[each.Name] = each
	}
}

// Get returns the function with a name. It is empty for an unknown name, and for Belay's own steps, which name none.
func Get(name string) function.Function { return functions[name] }

// Lookup finds a function by its exact name.
func Lookup(name string) (function.Function, error) {
	named, found := functions[name]
	if !found || named.Internal {
		var names []string
		for _, each := range All() {
			names = append(names, each.Name)
		}
		return function.Function{}, fmt.Errorf("unknown function %q; %s", name, errs.Suggest(name, names))
	}
	return named, nil
}

// All lists by name the functions that a Blueprint can call.
func All() []function.Function {
	all := slices.SortedFunc(maps.Values(functions), func(a, b function.Function) int { return cmp.Compare(a.Name, b.Name) })
	return slices.DeleteFunc(all, func(f function.Function) bool { return f.Internal })
}
