package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/scheme"
)

// completeFlag registers the shell completion of a flag.
func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// completeNames returns a shell completion that offers the names of the objects of a kind.
func (a *app) completeNames(kindName string, directive cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		kind, found := scheme.Lookup(kindName)
		if !found || strings.Contains(typed, "/") && directive == cobra.ShellCompDirectiveDefault {
			return nil, directive
		}
		a.errOut = io.Discard
		names, _ := a.listNames(cmd.Context(), kind) // Shell completion cannot show an error.
		if kind.Kind == "Blueprint" && directive == cobra.ShellCompDirectiveDefault {
			names = append(names, blueprint.BuiltinNames()...)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), directive
	}
}

// completeActionSets returns a shell completion that offers the names of ActionSets.
func (a *app) completeActionSets() cobra.CompletionFunc {
	return a.completeNames("actionset", cobra.ShellCompDirectiveNoFileComp)
}

// completeObjects offers KIND, then NAME, or KIND/NAME.
func (a *app) completeObjects(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if kind, name, slashed := strings.Cut(typed, "/"); slashed {
		names, directive := a.completeNames(kind, cobra.ShellCompDirectiveNoFileComp)(cmd, args, name)
		for i := range names {
			names[i] = kind + "/" + names[i]
		}
		return names, directive
	}
	if len(args) == 0 {
		return plurals(), cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeNames(args[0], cobra.ShellCompDirectiveNoFileComp)(cmd, args, typed)
}
