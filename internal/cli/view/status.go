// Package view has the commands that show the state of things: status, explain and dashboard.
package view

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/report/overview"
)

// NewStatusCommand returns `belay status`.
func NewStatusCommand(e *env.Env) *cobra.Command {
	var all, check, strict bool
	var format cmdline.Format
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what is protected, what is running, and what needs a person",
		Long: `Show the problems; each application with its two states, last good backup, last drill and next
run; the work under way; the repositories; and the PVCs that no Schedule covers.

An application is a Module, or anything that has been backed up or scheduled. Its manifest state
is whether its objects are applied and running, and its module state what its own operator reports.`,
		Example: "  belay status -n shop\n  belay status -A --check\n  belay --local status -o json",
		Args:    cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			scope, err := overviewScope(cmd.Context(), e, all)
			if err != nil {
				return err
			}
			inputs, err := overview.Read(cmd.Context(), e.API, scope)
			if err != nil {
				return err
			}
			seen := overview.Build(inputs, time.Now())
			if format.Structured() {
				err = env.PrintAs(e, format, seen)
			} else {
				err = overviewPrinter{e, seen, all}.print()
			}
			if err != nil || !check && !strict {
				return err
			}
			return checkOverview(seen, strict)
		},
	}
	cmd.Flags().BoolVarP(&all, "all-namespaces", "A", false, "show all namespaces")
	cmd.Flags().BoolVar(&check, "check", false, "exit with 1 if something needs a person")
	cmd.Flags().BoolVar(&strict, "strict", false, "as --check, and count a PVC that no Schedule covers too")
	format.Bind(cmd)
	return cmd
}

// overviewScope connects to the API, and returns which namespaces the overview covers.
func overviewScope(ctx context.Context, e *env.Env, all bool) (overview.Scope, error) {
	err := e.Connect(ctx)
	if all {
		return overview.Scope{Cluster: e.InCluster()}, err
	}
	return overview.Scope{Namespace: e.Namespace, Cluster: e.InCluster()}, err
}

// checkOverview returns the error with which `belay status --check` fails, or nil.
func checkOverview(seen overview.Overview, strict bool) error {
	switch {
	case len(seen.Problems) > 0:
		return fmt.Errorf("problems that need a person: %d", len(seen.Problems))
	case strict && seen.PVCsError != "":
		return fmt.Errorf("the PVCs could not be read: %s", seen.PVCsError)
	case strict && seen.Unprotected() > 0:
		return fmt.Errorf("PVCs that no Schedule covers: %d", seen.Unprotected())
	}
	return nil
}
