package cli

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/action/blueprint"
	"belay.dev/belay/internal/kube/scheme"
)

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
}

// completeNames offers the objects of a kind.
func (a *app) completeNames(kindName string, directive cobra.ShellCompDirective) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		kind, found := scheme.Lookup(kindName)
		if !found || strings.Contains(typed, "/") && directive == cobra.ShellCompDirectiveDefault {
			return nil, directive
		}
		a.err = io.Discard
		names, _ := a.names(cmd.Context(), kind) // Shell completion cannot show an error.
		if kind.Kind == "Blueprint" && directive == cobra.ShellCompDirectiveDefault {
			names = append(names, blueprint.BuiltinNames()...)
		}
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), directive
	}
}

func (a *app) completeActionSets() cobra.CompletionFunc {
	return a.completeNames("actionset", cobra.ShellCompDirectiveNoFileComp)
}

// completeTargets offers KIND, then NAME, or KIND/NAME.
func (a *app) completeTargets(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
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
