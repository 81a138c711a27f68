package cmdline

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/action/blueprint"
)

// usageError is a mistake in the command line.
type usageError struct{ error }

// AsUsageError marks an error as a mistake in the command line.
func AsUsageError(err error) error { return usageError{err} }

// IsUsageError reports whether an error is a mistake in the command line.
func IsUsageError(err error) bool {
	_, found := errors.AsType[usageError](err)
	return found
}

// Usagef returns an error that reports a mistake in the command line.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// ShowHelp prints a command's help. As the RunE of a group of commands, it makes cobra refuse an unknown subcommand.
func ShowHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

// RefuseEmpty fails if one of the flags was given an empty value. This catches --to "$UNSET", which would otherwise mean the default.
func RefuseEmpty(cmd *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return Usagef("--%s is empty; is a variable unset?", name)
		}
	}
	return nil
}

// RefuseBudgets fails if a flag that only an ActionSet takes was given for another kind.
func RefuseBudgets(cmd *cobra.Command, kind string) error {
	for _, name := range []string{"name", "timeout", "cleanup-timeout", "pickup-timeout"} {
		if cmd.Flags().Changed(name) {
			return Usagef("--%s is for an ActionSet; a %s has its budgets in its spec", name, kind)
		}
	}
	return nil
}

// CheckName returns a usage error unless name is valid for an object. The noun comes with its article, as in "a Profile".
func CheckName(noun, name string) error {
	if !blueprint.ValidName(name) {
		return Usagef("%q cannot name %s; use lower-case letters, digits and -", name, noun)
	}
	return nil
}
