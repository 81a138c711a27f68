package env

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/kube/scheme"
)

// CompleteNames returns a shell completion that offers the names of the objects of a kind.
func (e *Env) CompleteNames(kindName string, directive cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		kind, found := scheme.Lookup(kindName)
		if !found || strings.Contains(typed, "/") && directive == cobra.ShellCompDirectiveDefault {
			return nil, directive
		}
		e.ErrOut = io.Discard
		names, _ := e.ListNames(cmd.Context(), kind) // Shell completion cannot show an error.
		if kind.Kind == "Blueprint" && directive == cobra.ShellCompDirectiveDefault {
			names = append(names, blueprint.BuiltinNames()...)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), directive
	}
}

// CompleteActionSets returns a shell completion that offers the names of ActionSets.
func (e *Env) CompleteActionSets() cobra.CompletionFunc {
	return e.CompleteNames("actionset", cobra.ShellCompDirectiveNoFileComp)
}

// CompleteObjects offers KIND, then NAME, or KIND/NAME.
func (e *Env) CompleteObjects(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if kind, name, slashed := strings.Cut(typed, "/"); slashed {
		names, directive := e.CompleteNames(kind, cobra.ShellCompDirectiveNoFileComp)(cmd, args, name)
		for i := range names {
			names[i] = kind + "/" + names[i]
		}
		return names, directive
	}
	if len(args) == 0 {
		return cmdline.Plurals(), cobra.ShellCompDirectiveNoFileComp
	}
	return e.CompleteNames(args[0], cobra.ShellCompDirectiveNoFileComp)(cmd, args, typed)
}
