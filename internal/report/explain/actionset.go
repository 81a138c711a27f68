package explain

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/report/overview"
)

func (e *Explanation) actionSet(set *v1alpha1.ActionSet) *v1alpha1.CommonStatus {
	status, run := &set.Status, overview.RunOf(set)
	e.summarize(&status.CommonStatus, v1alpha1.ConditionSucceeded)
	e.State = string(run.State)
	e.fact("work", run.Title(), time.Time{})
	for _, owner := range [][2]string{{"schedule/", v1alpha1.LabelSchedule}, {"module/", v1alpha1.LabelModule}} {
		if name := set.Labels[owner[1]]; name != "" {
			e.fact("started by", owner[0]+name, time.Time{})
		}
	}
	e.fact("picked up", "", run.Start)
	if percent := status.Progress.PercentCompleted; percent != "" {
		e.fact("progress", percent+"%", metatime.Time(status.Progress.LastTransitionTime))
	}
	e.fact("ended", "", run.End)
	e.fact("gates", strings.Join(status.Gates, ", "), time.Time{})
	if deadline := metatime.Time(status.Deadline); !run.Start.IsZero() && !deadline.IsZero() {
		e.Budget = &Budget{Total: between(run.Start, deadline), Spent: between(run.Start, cmp.Or(run.End, e.Time)), Deadline: deadline}
	}
	for i := range status.Actions {
		e.action(&status.Actions[i], run, len(status.Actions) > 1)
	}

	switch run.State {
	case v1alpha1.StatePending:
		e.queued(metatime.Time(status.QueuedTime), set.Spec.PickupTimeout)
		e.adviseWaiting(set)
	case v1alpha1.StateRunning:
		if e.Waiting == nil {
			e.working(e.Message, run.Deadline)
		}
		e.cure(e.Reason)
		e.try("See what it prints.", "logs "+e.Name+" --follow")
		e.try("To stop it; its deferPhase still runs.", "interrupt "+e.Name)
	case v1alpha1.StateFailed:
		e.adviseFailed(set, run)
	}
	return &status.CommonStatus
}

func (e *Explanation) action(action *v1alpha1.ActionStatus, run overview.Run, several bool) {
	prefix := ""
	if several {
		if prefix = action.Name + ": "; action.Object != nil {
			prefix = action.Object.String() + ": "
		}
	}
	if made := action.Backup; made != nil {
		e.fact(prefix+"backup made", made.ID+", "+overview.Size(made.Bytes)+e.stateOf(made.ID), metatime.Time(action.StartTime))
		if e.lost(made.ID) {
			e.cure(string(errs.BackupLost))
		}
	}
	if read := action.Restored; read != nil {
		e.fact(prefix+"backup read", read.ID+", "+overview.Size(read.Bytes), time.Time{})
	}
	for _, step := range action.Steps() {
		spent := Step{Name: prefix + step.Name, State: step.State, Detail: overview.Figures(step.Progress)}
		if step.StartTime != nil {
			spent.Spent = between(step.StartTime.Time, cmp.Or(metatime.Time(step.EndTime), run.End, e.Time))
		}
		if step.Attempts > 1 {
			spent.Detail = strings.TrimSpace(fmt.Sprintf("attempt %d  %s", step.Attempts, spent.Detail))
		}
		if spent.apart = step.Role == v1alpha1.RoleDefer; spent.apart {
			spent.Detail = strings.TrimSpace("under cleanupTimeout  " + spent.Detail)
		}
		if e.Budget != nil {
			e.Budget.Steps = append(e.Budget.Steps, spent)
		}
		for _, warning := range step.Warnings {
			e.fact("warning of "+spent.Name, warning, metatime.Time(step.EndTime))
		}
		if step.State == v1alpha1.StateRunning && (e.Waiting == nil || step.Waiting != nil) {
			e.awaitStep(spent.Name, step, action, run)
		}
	}
}

func (e *Explanation) awaitStep(name string, step v1alpha1.Step, action *v1alpha1.ActionStatus, run overview.Run) {
	deadline := run.Deadline
	if step.Role == v1alpha1.RoleDefer && action.CleanupDeadline != nil {
		deadline = action.CleanupDeadline.Time
	}
	switch {
	case step.RetryTime != nil && step.Error != nil:
		e.fact(fmt.Sprintf("attempt %d of %s", step.Attempts, name), step.Error.Message, time.Time{})
		e.Waiting, e.LastLines = &Waiting{For: "the next attempt at the phase " + name, Until: step.RetryTime.Time, Then: "that begins"}, step.Error.LastLines
	case step.Waiting != nil:
		e.working("the phase "+name+": "+step.Waiting.Message, deadline)
	default:
		e.working("the phase "+name+" to end", deadline)
	}
}

func (e *Explanation) adviseWaiting(set *v1alpha1.ActionSet) {
	switch repository := set.Spec.Actions[0].Repository; {
	case e.Reason == "WaitingForRepository" && repository != "":
		e.try("See why its repository has not opened yet.", "explain repository/"+repository)
	case !e.cure(e.Reason):
		e.try("Provide what it waits for, or see the work that is ahead of it. Waiting costs none of its budget.", "status")
	}
	e.try("To give it up.", "interrupt "+e.Name)
}

func (e *Explanation) adviseFailed(set *v1alpha1.ActionSet, run overview.Run) {
	failure := cmp.Or(set.Status.Error, &v1alpha1.Failure{})
	if e.LastLines = failure.LastLines; set.Spec.History != nil {
		e.try("It is the record of a run under "+set.Spec.History.Operator+". Start a new run in its place.", "")
		return
	}
	e.cure(failure.Reason)
	if failure.Phase != "" {
		e.try("Read the log of the phase that failed.", "logs "+e.Name+" --phase "+failure.Phase)
	}
	switch module := set.Labels[v1alpha1.LabelModule]; {
	case module != "":
		e.try("It is a step of a Module, which says how to go on.", "explain module/"+module)
	case run.Holds:
		e.try("Its target may be half written, and stays held. Once the cause is gone, restore again.", "retry "+e.Name)
		e.try("Or take the target as it is.", "release "+e.Name)
	case failure.Reason == string(errs.DeadlineExceeded) && e.Budget != nil:
		e.try("Run it again with more time.", "retry "+e.Name+" --timeout "+(2*e.Budget.Total).String())
	default:
		e.try("Once the cause is gone, run it again.", "retry "+e.Name)
	}
}
