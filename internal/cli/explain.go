package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/internal/report/explain"
	"belay.dev/belay/internal/report/overview"
)

func (a *app) newExplainCommand() *cobra.Command {
	var format formatFlag
	cmd := &cobra.Command{
		Use:   "explain [KIND/]NAME",
		Short: "Say why an object is where it is, and what to try next",
		Long: `Show the facts as last seen and their ages, the rule that fired last, what the object is waiting
for and until when, the budget that each step has spent, and the next thing to try. It reads only
stored status and listings, so it also works while the operator is down. A bare name is an ActionSet's.`,
		Example: "  belay explain module/shop -n shop\n  belay --local explain monday -o json",
		Args:    oneObject, ValidArgsFunction: a.completeObjects,
		RunE: func(cmd *cobra.Command, args []string) error {
			named, err := parseName(args)
			if err != nil {
				return err
			}
			object := named.kind.New()
			if err := a.get(cmd.Context(), named.name, object); err != nil {
				return err
			}
			now := time.Now()
			report := explain.Of(named.kind.Kind, object, overview.States(cmd.Context(), a.api, object, now), now, a.suggestion)
			if format.structured() {
				return printAs(a, format, report)
			}
			return a.printExplanation(report)
		},
	}
	format.bind(cmd)
	return cmd
}

func (a *app) printExplanation(report *explain.Explanation) error {
	heading := report.Object()
	if report.State != "" && report.Kind == kindModule {
		heading += " has the manifest state " + report.State
	} else if report.State != "" {
		heading += " is " + report.State
	}
	if report.Reason != "" && !strings.EqualFold(report.Reason, report.State) {
		heading += " (" + report.Reason + ")"
	}
	a.printf("%s: %s", heading, report.Message)
	if report.ModuleState+report.ModuleMessage != "" {
		a.printf("Its module state is %s: %s", cmp.Or(report.ModuleState, "not known"), report.ModuleMessage)
	}
	for _, line := range report.LastLines {
		a.printf("  | %s", line)
	}
	a.printf("")
	a.printf("Last rule:    %s", cmp.Or(report.LastRule, "none"))
	switch waiting := cmp.Or(report.Waiting, &explain.Waiting{For: "nothing"}); {
	case !waiting.Until.IsZero():
		a.printf("Waiting for:  %s", waiting.For)
		a.printf("Until:        %s (%s), when %s", waiting.Until.Local().Format(time.DateTime+" MST"), overview.Relative(waiting.Until, report.Time), waiting.Then)
	case report.Waiting != nil:
		a.printf("Waiting for:  %s, with %s", waiting.For, cmp.Or(waiting.Limit, "no time limit"))
	default:
		a.printf("Waiting for:  %s", waiting.For)
	}

	var rows [][]string
	if b := report.Budget; b != nil {
		a.printf("Budget:       %s of %s spent", b.Spent, b.Total)
		rows = [][]string{nil, {"STEP", "STATE", "SPENT", "OF BUDGET", "DETAIL"}}
		for _, step := range b.Steps {
			row := []string{step.Name, string(step.State), "", "", step.Detail}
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
	err := a.printTable(rows)
	a.printf("")
	a.printf("NEXT")
	for _, advice := range report.Next {
		a.printf("%s", advice.Text)
		if advice.Command != "" {
			a.printf("  %s", advice.Command)
		}
	}
	return err
}
