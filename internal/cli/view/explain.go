package view

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/report/explain"
	"belay.dev/belay/internal/report/overview"
)

// NewExplainCommand returns `belay explain`.
func NewExplainCommand(e *env.Env) *cobra.Command {
	var format cmdline.Format
	cmd := &cobra.Command{
		Use:   "explain [KIND/]NAME",
		Short: "Say why an object is where it is, and what to try next",
		Long: `Show the facts as last seen and their ages, what the object is waiting for and until when, the
budget that each step has spent, and the next thing to try. It reads only stored status and listings,
so it also works while the operator is down. A bare name is that of an ActionSet or a Restore.`,
		Example: "  belay explain module/shop -n shop\n  belay --local explain monday -o json",
		Args:    cmdline.OneObject, ValidArgsFunction: e.CompleteObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			named, err := cmdline.ParseName(args)
			if err != nil {
				return err
			}
			object := named.Kind.New()
			err = e.Get(cmd.Context(), named.Name, object)
			if restore := (&v1alpha1.Restore{}); errs.Is(err, errs.NotFound) && named.Name == args[0] && e.Get(cmd.Context(), named.Name, restore) == nil {
				named.Kind, object, err = cmdline.KindOf(restore), restore, nil // The Restore has no ActionSet yet.
			}
			if err != nil {
				return err
			}
			now := time.Now()
			report := explain.Of(named.Kind.Kind, object, overview.States(cmd.Context(), e.API, object, now), now, e.Suggestion)
			if format.Structured() {
				return env.PrintAs(e, format, report)
			}
			return printExplanation(e, report)
		},
	}
	format.Bind(cmd)
	return cmd
}

func printExplanation(e *env.Env, report *explain.Explanation) error {
	heading := report.Object()
	if report.State != "" && report.Kind == cmdline.KindModule {
		heading += " has the manifest state " + report.State
	} else if report.State != "" {
		heading += " is " + report.State
	}
	if report.Reason != "" && !strings.EqualFold(report.Reason, report.State) {
		heading += " (" + report.Reason + ")"
	}
	e.Printf("%s: %s", heading, report.Message)
	if report.ModuleState+report.ModuleMessage != "" {
		e.Printf("Its module state is %s: %s", cmp.Or(report.ModuleState, "not known"), report.ModuleMessage)
	}
	for _, line := range report.LastLines {
		e.Printf("  | %s", line)
	}
	e.Printf("")
	switch waiting := report.Waiting; {
	case waiting == nil:
		e.Printf("Waiting for:  nothing")
	case waiting.Until.IsZero():
		e.Printf("Waiting for:  %s, with %s", waiting.For, cmp.Or(waiting.Limit, "no time limit"))
	default:
		e.Printf("Waiting for:  %s", waiting.For)
		e.Printf("Until:        %s (%s), when %s", waiting.Until.Local().Format(time.DateTime+" MST"),
			overview.Relative(waiting.Until, report.Time), waiting.Then)
	}

	var rows [][]string
	if b := report.Budget; b != nil {
		e.Printf("Budget:       %s of %s spent", b.Spent, b.Total)
		rows = [][]string{nil, {"STEP", "STATE", "SPENT", "OF BUDGET", "DETAIL"}}
		for _, step := range b.Steps {
			row := []string{step.Name, overview.StepState(step.State, v1alpha1.State(report.State)), "", "", step.Detail}
			if step.Spent > 0 {
				row[2], row[3] = step.Spent.String(), b.Share(step)
			}
			rows = append(rows, row)
		}
	}
	rows = append(rows, nil, []string{"FACT", "WHEN", "VALUE"})
	for _, fact := range report.Facts {
		rows = append(rows, []string{fact.Name, overview.Relative(fact.Time, report.Time), fact.Value})
	}
	err := e.PrintTable(rows)
	e.Printf("")
	e.Printf("NEXT")
	for _, advice := range report.Next {
		e.Printf("%s", advice.Text)
		if advice.Command != "" {
			e.Printf("  %s", advice.Command)
		}
	}
	return err
}
