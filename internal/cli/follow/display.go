package follow

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"k8s.io/apimachinery/pkg/api/meta"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/cli/env"
	"belay.dev/belay/internal/report/overview"
)

// waitingFor returns why an ActionSet is pending, and whether that is worth printing. Opening the repository and queueing are routine.
func waitingFor(set *v1alpha1.ActionSet) (message string, notable bool) {
	condition := meta.FindStatusCondition(set.Status.Conditions, v1alpha1.ConditionSucceeded)
	if condition == nil || set.Status.State != v1alpha1.StatePending {
		return "", false
	}
	return condition.Message, condition.Reason != "WaitingForRepository" && condition.Reason != "Queued"
}

// ActionLabel returns an action's name and target, for progress and log headings.
func ActionLabel(action *v1alpha1.ActionStatus) string {
	if action.Object == nil {
		return action.Name
	}
	if action.Object.Kind != v1alpha1.KindPath {
		return action.Name + " " + action.Object.String()
	}
	return action.Name + " " + filepath.Base(action.Object.Name)
}

// lineDisplay prints a line for each change, for logs and pipes.
type lineDisplay struct {
	env     *env.Env
	started bool
	last    map[int]string
}

func (l *lineDisplay) update(set *v1alpha1.ActionSet) {
	const wholeSet = -1
	report := func(about int, line string) {
		if l.last[about] != line {
			l.last[about] = line
			l.env.Infof("%s", line)
		}
	}
	if message, notable := waitingFor(set); notable {
		report(wholeSet, "actionset/"+set.Name+" is "+message)
	}
	if set.Status.StartTime == nil || set.Status.State.Finished() && !l.started {
		return
	}
	l.started = true
	report(wholeSet, "actionset/"+set.Name+" is running")
	for i := range set.Status.Actions {
		if action := &set.Status.Actions[i]; action.StartTime != nil && overview.Detail(action) != "" {
			report(i, fmt.Sprintf("%s: %6s%%  %s", ActionLabel(action), action.Progress.PercentCompleted, overview.Detail(action)))
		}
	}
}

func (l *lineDisplay) printLine(line string) { l.env.Infof("%s", line) }

func (*lineDisplay) close() {}

const (
	barTotal = 10000
	maxBars  = 20
)

// barDisplay draws a bar for each action, on a terminal.
type barDisplay struct {
	out      io.Writer
	progress *mpb.Progress
	rows     []*barRow
}

// barRow is the progress bar of one action.
type barRow struct {
	bar             *mpb.Bar
	percent, detail atomic.Pointer[string]
}

// canDrawBars reports whether standard error is a terminal that can show progress bars.
func canDrawBars(e *env.Env) bool { return env.IsTerminal(e.RawErrOut) && os.Getenv("TERM") != "dumb" }

// begin draws a bar for each name, unless the bars are drawn already.
func (b *barDisplay) begin(names ...string) {
	if b.progress != nil {
		return
	}
	b.progress = mpb.New(mpb.WithOutput(b.out), mpb.WithRefreshRate(100*time.Millisecond))
	for _, name := range names {
		b.add(name)
	}
}

func (b *barDisplay) add(name string) {
	r := &barRow{}
	r.percent.Store(new(""))
	r.detail.Store(new(""))
	if runes := []rune(env.Printable(name)); len(runes) > 28 {
		name = string(runes[:27]) + "…"
	}
	r.bar = b.progress.New(0, mpb.BarStyle(), mpb.BarWidth(22),
		mpb.PrependDecorators(decor.Name(env.Printable(name), decor.WCSyncWidthR)),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *r.percent.Load() + *r.detail.Load() })),
	)
	r.bar.SetTotal(barTotal, false)
	b.rows = append(b.rows, r)
}

// show sets the progress of the first bar.
func (b *barDisplay) show(percent, detail string) { b.rows[0].set(percent, detail) }

func (r *barRow) set(percent, detail string) {
	r.percent.Store(new(fmt.Sprintf("%3.0f%%  ", math.Floor(progress.ParsePercent(percent)))))
	r.detail.Store(new(env.Printable(detail)))
	r.bar.SetCurrent(int64(progress.ParsePercent(percent) * barTotal / 100))
}

func (b *barDisplay) update(set *v1alpha1.ActionSet) {
	actions := set.Status.Actions
	if b.progress == nil {
		if len(actions) == 0 || set.Status.State.Finished() {
			return
		}
		names := make([]string, len(actions))
		for i := range actions {
			names[i] = ActionLabel(&actions[i])
		}
		if len(actions) > maxBars {
			names = []string{fmt.Sprintf("%d actions", len(actions))}
		}
		b.begin(names...)
	}
	waiting, _ := waitingFor(set)
	if len(actions) > maxBars {
		b.show(set.Status.Progress.PercentCompleted, cmp.Or(waiting, set.Status.Progress.RunningPhase, string(set.Status.State)))
		return
	}
	for i, r := range b.rows {
		if set.Status.State == v1alpha1.StateFailed && actions[i].State == v1alpha1.StatePending {
			waiting = "not started"
		}
		r.set(actions[i].Progress.PercentCompleted, cmp.Or(waiting, overview.Detail(&actions[i])))
	}
}

func (b *barDisplay) printLine(line string) {
	out := b.out
	if b.progress != nil {
		out = b.progress // This writer puts the line above the bars.
	}
	fmt.Fprintln(out, env.Printable(line))
}

// close stops updating the bars, and leaves them on the screen.
func (b *barDisplay) close() {
	if b.progress == nil {
		return
	}
	for _, r := range b.rows {
		r.bar.Abort(false) // This leaves the bar on the screen as it stands.
	}
	b.progress.Wait()
}
