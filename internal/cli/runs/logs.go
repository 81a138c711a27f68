package runs

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/cli/follow"
	"belay.dev/belay/internal/worker"
)

// A pod's log is read from its start each time, so it is polled less often than a local one.
const (
	logPoll    = 200 * time.Millisecond
	podLogPoll = time.Second
)

// NewLogsCommand returns `belay logs`.
func NewLogsCommand(e *env.Env) *cobra.Command {
	var follow bool
	printer := &logPrinter{env: e, offsets: map[worker.ID]int64{}, finished: map[worker.ID]bool{}}
	cmd := &cobra.Command{
		Use:   "logs ACTIONSET",
		Short: "Print what a run's phases printed",
		Long: `Print what a run's phases printed, with secrets masked. Of a long log, the start and the
end are kept until the ActionSet is deleted. Headings go to standard error.

A terminal shows control characters spelled out, such as \x1b. A file or a pipe gets them as they are.`,
		Example: `  belay --local logs monday
  belay --local logs monday --phase dump --follow`,
		Args: cmdline.OneObject, ValidArgsFunction: e.CompleteActionSets(),
		RunE: func(cmd *cobra.Command, args []string) error {
			for ctx := cmd.Context(); ; {
				set, err := env.ActionSetFromArgs(ctx, e, args...)
				if err != nil {
					return err
				}
				if history := set.Spec.History; history != nil {
					e.Infof("%s ran under %s, so Belay has no log of it.", set.Name, history.Operator)
					return nil
				}
				if err := printer.print(ctx, set); err != nil || !follow || set.Status.State.Finished() {
					return err
				}
				poll := logPoll
				if e.InCluster() {
					poll = podLogPoll
				}
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(poll):
				}
			}
		},
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run ends")
	cmd.Flags().StringVar(&printer.phase, "phase", "", "print only the phase of this `NAME`")
	return cmd
}

type logPrinter struct {
	env      *env.Env
	phase    string
	offsets  map[worker.ID]int64
	finished map[worker.ID]bool

	// heading is due before the next output, unless that continues the log last printed.
	heading, lastHeading string
}

func (p *logPrinter) print(ctx context.Context, set *v1alpha1.ActionSet) error {
	workers := env.Workers(p.env)
	var phases []string
	for i := range set.Status.Actions {
		action := &set.Status.Actions[i]
		for _, step := range action.Steps() {
			phases = append(phases, step.Name)
			for attempt := int32(1); attempt <= step.LastWorker() && (p.phase == "" || p.phase == step.Name); attempt++ {
				p.heading = fmt.Sprintf("==> %s: %s", follow.ActionLabel(action), step.Name)
				if attempt > 1 && step.Stages == nil {
					p.heading += fmt.Sprintf(", attempt %d", attempt)
				}
				id := worker.StepID(set, i, step, attempt)
				if p.finished[id] {
					continue
				}
				offset, err := workers.Logs(ctx, id, p, p.offsets[id])
				if err != nil {
					return err
				}
				p.offsets[id] = offset
				p.finished[id] = step.State.Finished()
			}
		}
	}
	if p.phase != "" && len(phases) > 0 && !slices.Contains(phases, p.phase) {
		return fmt.Errorf("%s has no phase %q; %s", set.Name, p.phase, errs.Suggest(p.phase, phases))
	}
	return nil
}

func (p *logPrinter) Write(data []byte) (int, error) {
	if p.heading != p.lastHeading {
		p.lastHeading = p.heading
		p.env.Infof("%s", p.heading)
	}
	return p.env.Out.Write(data)
}
