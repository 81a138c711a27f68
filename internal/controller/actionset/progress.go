package actionset

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

// follow copies the workers' progress into status. The older the youngest step is, the less often it does so.
func follow(_ context.Context, f *facts) (rules.Outcome, error) {
	youngest := slices.MaxFunc(f.steps, func(a, b step) int { return metatime.Time(a.StartTime).Compare(metatime.Time(b.StartTime)) })
	interval := progress.Interval(f.Now.Sub(metatime.Time(youngest.StartTime)))
	next := metatime.Time(f.status.Progress.LastTransitionTime).Add(interval)
	// The second test is for a clock that was set back.
	if !f.Now.Before(next) || next.Sub(f.Now) > interval {
		next = f.Now.Add(interval)
		for _, s := range f.steps {
			if s.running() {
				s.recordProgress()
			} else if s.move.Fraction > 0 {
				s.Progress.RawPercent = progress.FormatPercent(100 * s.move.Fraction)
			}
		}
	}
	for _, s := range f.steps {
		s.Waiting = s.waitingFor()
		next = rules.Sooner(s.wake(), next)
	}
	return rules.Wait("Running", "", next)
}

// reasonRoutine is the reason of a wait that is a normal part of the work.
const reasonRoutine = "Waiting"

func (s step) waitingFor() *v1alpha1.Wait {
	switch {
	case s.observeFailed():
		return loop.Wait(s.fault)
	case s.worker.Waiting != nil:
		return loop.Wait(s.worker.Waiting)
	case s.worker.Progress.Blocked != "":
		return loop.Wait(errs.New(errs.NotReady, "%s", s.worker.Progress.Blocked))
	case s.subJobQueued():
		return &v1alpha1.Wait{Reason: "WaitingForGate", Message: s.subJobBlocker()}
	case s.move.Waiting != "":
		return &v1alpha1.Wait{Reason: reasonRoutine, Message: s.move.Waiting}
	}
	return nil
}

// wake is when a rule will next apply to the step even if nothing happens.
func (s step) wake() time.Time {
	if s.RetryTime != nil {
		return s.budget().Cap(s.RetryTime.Time)
	}
	if s.runsInOperator() && !s.move.Wake.IsZero() {
		return s.budget().Cap(s.move.Wake)
	}
	if s.runsInOperator() || s.watched() || s.observeFailed() || s.subJobQueued() {
		return s.now().Add(clusterPoll)
	}
	overdue := budget.Budget{Deadline: s.budget().Deadline.Add(killGrace)}
	if s.stopping() {
		return overdue.Cap(s.worker.StoppedAt.Add(stopGrace))
	}
	return overdue.Deadline
}

// recordProgress stores what the step's worker reports.
func (s step) recordProgress() {
	sample, figures := s.worker.Progress, &s.Progress
	writes := s.action.Overwrites() && s.Role == v1alpha1.RolePhase && (s.Item == nil || !s.Item.Check)
	s.action.TargetWritten = s.action.TargetWritten || s.worker.Overwriting && writes
	if sample == (progress.Sample{}) {
		return // a worker that was cut off, or has just been adopted, keeps its last figures
	}
	figures.RawPercent, figures.TimeLeft = "", ""
	if subJob := s.CurrentSubJob(); subJob != nil {
		sample.Fraction = (float64(subJob.From) + sample.Fraction*float64(subJob.To-subJob.From)) / 100
		if subJob.To < 100 {
			sample.Left = 0 // nothing says how long the rest will take
		}
	}
	if sample.Fraction > 0 {
		figures.RawPercent = progress.FormatPercent(100 * sample.Fraction)
	}
	if sample.Left > 0 {
		figures.TimeLeft = budget.Format(max(sample.Left.Round(time.Second), time.Second))
	}
	figures.Estimated, figures.BytesPerSecond = sample.Estimated, sample.BytesPerSecond
	figures.ExtraStats = v1alpha1.ExtraStats{
		TransferredBytes: sample.TransferredBytes, ProcessedBytes: sample.ProcessedBytes, ReadBytes: sample.ReadBytes,
		TotalBytes: sample.TotalBytes, ProcessedFiles: sample.ProcessedFiles, TotalFiles: sample.TotalFiles,
	}
}

// rollUp derives the figures of every phase, of every action and of the set.
func rollUp(f *facts) {
	var all []v1alpha1.Step
	for _, a := range f.actions() {
		for _, s := range a.Steps() {
			showStep(s.PhaseStatus)
		}
		show(&a.Progress, a.State, a.Error != nil, a.Steps())
		all = append(all, a.Steps()...)
	}
	show(&f.status.Progress, f.status.State, f.status.Error != nil, all)
}

func showStep(phase *v1alpha1.PhaseStatus) {
	figures := &phase.Progress
	if phase.StartTime == nil {
		return
	}
	if phase.State == v1alpha1.StateComplete {
		figures.RawPercent = progress.FormatPercent(100)
		if figures.Estimated {
			figures.Estimated = false
			figures.ExtraStats.TotalBytes = figures.ExtraStats.ProcessedBytes
		}
	}
	if phase.State.Finished() || phase.RetryTime != nil {
		figures.TimeLeft, figures.BytesPerSecond, phase.Waiting = "", 0, nil
	}
	showPercent(figures, phase.State, false, progress.ParsePercent(figures.RawPercent)/100)
}

func showPercent(figures *v1alpha1.Progress, state v1alpha1.State, failed bool, fraction float64) {
	shown := progress.NotStarted
	switch {
	case failed || state == v1alpha1.StateFailed:
		shown = progress.Frozen
	case state == v1alpha1.StateRunning:
		shown = progress.Running
	case state == v1alpha1.StateComplete:
		shown = progress.Succeeded
	}
	figures.PercentCompleted = progress.FormatPercent(progress.Show(shown, progress.ParsePercent(figures.PercentCompleted), fraction))
}

func show(figures *v1alpha1.Progress, state v1alpha1.State, failed bool, steps []v1alpha1.Step) {
	var parts []progress.Part
	var running []string
	var left time.Duration
	leftKnown := true
	figures.Estimated, figures.BytesPerSecond = false, 0
	for _, s := range steps {
		if s.State != v1alpha1.StateSkipped {
			parts = append(parts, progress.Part{Weight: s.Weight, Fraction: progress.ParsePercent(s.Progress.RawPercent) / 100})
		}
		// Nothing says how long a phase that has not begun will take.
		leftKnown = leftKnown && (s.State != v1alpha1.StatePending || s.Role != v1alpha1.RolePhase)
		if s.State != v1alpha1.StateRunning {
			continue
		}
		if !slices.Contains(running, s.Name) {
			running = append(running, s.Name)
		}
		own, err := budget.Parse(s.Progress.TimeLeft)
		left = max(left, own)
		leftKnown = leftKnown && err == nil
		figures.Estimated = figures.Estimated || s.Progress.Estimated
		figures.BytesPerSecond += s.Progress.BytesPerSecond
	}
	figures.RunningPhase = strings.Join(running, ",")
	figures.TimeLeft = ""
	if leftKnown && left > 0 {
		figures.TimeLeft = budget.Format(left)
	}
	showPercent(figures, state, failed, progress.Mean(parts))
}

// stampProgress dates each set of figures by its last change, or that of one below it.
func stampProgress(f *facts, before *v1alpha1.ActionSetStatus) {
	date := func(now, was *v1alpha1.Progress, below bool) bool {
		changed := below || *now != (v1alpha1.Progress{}) && !equality.Semantic.DeepEqual(now, was)
		if changed {
			now.LastTransitionTime = metatime.Micro(f.Now)
		}
		return changed
	}
	anyChanged := false
	for i, a := range f.actions() {
		var was v1alpha1.ActionStatus
		if i < len(before.Actions) {
			was = before.Actions[i]
		}
		changed := false
		for _, s := range a.Steps() {
			changed = date(&s.Progress, &earlier(&was, s).Progress, false) || changed
		}
		anyChanged = date(&a.Progress, &was.Progress, changed) || anyChanged
	}
	date(&f.status.Progress, &before.Progress, anyChanged)
}

// earlier finds a step in an earlier status of its action.
func earlier(was *v1alpha1.ActionStatus, s v1alpha1.Step) *v1alpha1.PhaseStatus {
	if s.Role == v1alpha1.RolePhase && s.Index < len(was.Phases) {
		return &was.Phases[s.Index]
	}
	byRole := map[v1alpha1.Role]*v1alpha1.PhaseStatus{
		v1alpha1.RoleVerify: was.Verify, v1alpha1.RoleTidy: was.Tidy, v1alpha1.RoleDefer: was.DeferPhase,
		v1alpha1.RoleReadBack: was.ReadBack, v1alpha1.RoleRecord: was.Record, v1alpha1.RoleUnlock: was.Unlock,
	}
	return cmp.Or(byRole[s.Role], &v1alpha1.PhaseStatus{})
}
