package schedule

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/kube/lock"
	"belay.dev/belay/internal/kube/metatime"
	"belay.dev/belay/internal/protect/drill"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/childrun"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	firstRetry   = 10 * time.Second
	longestRetry = 15 * time.Minute
	// afterSuccess stands for the schedule of forgetting, which has none.
	afterSuccess = "after each good run"
)

// tasks has one for each lane. The empty one is the Schedule's action.
var tasks = []repostate.Task{repostate.Forget, "", repostate.Prune, repostate.Check, drill.Label}

// lane is one kind of a Schedule's runs. All follow the same rules, and none waits for another.
type lane struct {
	*facts
	*v1alpha1.Runs
	task repostate.Task
	// line is the schedule that the spec means, and effective that which status counts by. No line is no runs.
	line      string
	effective *string
	table     cron.Timetable
	timeout   v1alpha1.Duration
	// last is the ActionSet of LastRun, if that exists and has not been seen to end.
	last    *v1alpha1.ActionSet
	outcome rules.Outcome
}

func (f *facts) newLane(task repostate.Task) (*lane, error) {
	spec, status := &f.schedule.Spec, f.status
	l, own := &lane{facts: f, task: task}, &v1alpha1.Maintenance{Schedule: spec.Schedule}
	switch task {
	case repostate.Forget:
		l.Runs, l.effective = &status.Forget, &status.EffectiveSchedules.Forget
		if spec.Retention.HasRule() && spec.Action.Repository != "" {
			l.line = afterSuccess
		}
		_, err := repostate.RuleOf(f.schedule, "")
		return l, err
	case repostate.Prune:
		l.Runs, l.effective, own = &status.Prune, &status.EffectiveSchedules.Prune, spec.Prune
	case repostate.Check:
		l.Runs, l.effective, own = &status.Check, &status.EffectiveSchedules.Check, spec.Check
	case drill.Label:
		if l.Runs, l.effective, own = &status.Drill.Runs, &status.EffectiveSchedules.Drill, nil; spec.Drill != nil {
			own = &spec.Drill.Maintenance
		}
	default:
		l.Runs, l.effective = &status.Runs, &status.EffectiveSchedules.Action
	}
	if own == nil {
		return l, nil
	}
	var err error
	if l.table, err = cron.Parse(repostate.Timing(f.schedule, task, own.Schedule)); err != nil && task != "" {
		err = fmt.Errorf("%s: %w", task, err)
	}
	l.line, l.timeout = l.table.Line, own.Timeout
	return l, err
}

func (l *lane) owns(set *v1alpha1.ActionSet) bool {
	return set.Labels[v1alpha1.LabelMaintenance] == string(l.task)
}

func (l *lane) retimed() bool {
	return l.invalid == nil && (*l.effective != l.line || l.table.Valid() && l.status.EffectiveSchedules.TimeZone != l.table.Zone.String())
}

func (f *facts) retimed() bool { return slices.ContainsFunc(f.lanes, (*lane).retimed) }

// childOf returns what status says about a run. A finished run is no longer followed.
func childOf(schedule *v1alpha1.Schedule, run *v1alpha1.ScheduledRun) childrun.Run {
	if run == nil || run.State.Finished() {
		return childrun.Run{}
	}
	return childrun.Run{Key: client.ObjectKey{Namespace: schedule.Namespace, Name: run.Name}, Created: run.UID != ""}
}

func (l *lane) child() childrun.Run {
	run := childOf(l.schedule, l.LastRun)
	run.Set = l.last
	return run
}

func (l *lane) lastChanged() bool {
	return l.child().Unrecorded() || l.last != nil && cmp.Or(l.last.Status.State, v1alpha1.StatePending) != l.LastRun.State
}

func (l *lane) lastDeleted() bool { return l.child().Deleted() }

func (l *lane) needsCreate() bool { return l.child().NeedsCreate() }

// newestSuccess counts a run that a person has retried, too.
func (l *lane) newestSuccess() time.Time {
	newest := metatime.Time(l.LastSuccess)
	for i, set := range l.sets {
		if began := set.Status.StartTime; l.owns(&l.sets[i]) && set.Status.State == v1alpha1.StateComplete && began != nil && began.After(newest) {
			newest = began.Truncate(time.Second)
		}
	}
	return newest
}

func (l *lane) unnotedSuccess() bool { return l.newestSuccess().After(metatime.Time(l.LastSuccess)) }

// heldByDamage means that it would remove data from a damaged repository.
func (l *lane) heldByDamage() bool {
	return l.line != "" && l.damage != "" && (l.task == repostate.Forget || l.task == repostate.Prune)
}

func (l *lane) halted() bool {
	return l.line == "" || l.invalid != nil || l.suspended() || l.dormant || l.heldByDamage()
}

// underWay names a run that has not ended, be it one that a person has retried.
func (l *lane) underWay() string {
	if l.last != nil {
		return l.last.Name
	}
	for i := range l.sets {
		if set := &l.sets[i]; l.owns(set) && !set.Status.State.Finished() {
			return set.Name
		}
	}
	return ""
}

func (l *lane) busy() bool { return l.underWay() != "" }

// dueTime is zero if nothing will be due by itself.
func (l *lane) dueTime() time.Time {
	if l.task != repostate.Forget {
		return l.table.Next(metatime.Time(l.CoveredUntil))
	}
	if good := metatime.Time(l.status.LastSuccess); good.After(metatime.Time(l.CoveredUntil)) {
		return good
	}
	return time.Time{}
}

// covered is how far a run that starts now makes up for what is due.
func (l *lane) covered() *metav1.Time {
	if l.task == repostate.Forget {
		return l.status.LastSuccess.DeepCopy()
	}
	return metatime.Second(l.now)
}

// opens is the first moment from now at which a run may start. Forgetting follows its backup, window or not.
func (l *lane) opens() time.Time {
	if l.task == repostate.Forget {
		return l.now
	}
	return l.table.Opens(l.now)
}

func (l *lane) tooLate() bool { return l.needsCreate() && l.opens().After(l.now) }

// givesWay keeps forgetting, which holds the gate alone, from making others wait: until a second run is good,
// and then still for a run that has proved to be long.
func (l *lane) givesWay() bool {
	const long = 5 * time.Minute
	return l.task == repostate.Forget && l.needsCreate() && slices.ContainsFunc(l.claims, func(claim lock.Request) bool {
		return l.dueTime().IsZero() || l.now.Sub(claim.Since) > long
	})
}

// nextRun is the due time or, if that was missed, when the window allows it.
func (l *lane) nextRun() time.Time {
	due := l.dueTime()
	if opens := l.opens(); due.Before(l.now) && opens.After(l.now) {
		return opens
	}
	return due
}

func (l *lane) due() bool { next := l.nextRun(); return !next.IsZero() && !l.now.Before(next) }

// retryTime is zero if the last run is not to be tried again.
func (l *lane) retryTime() time.Time {
	run := l.LastRun
	if !l.LastFailed() || run.Attempt > l.schedule.Spec.Retries || run.Error.Reason == reasonStopped || (budget.Budget{Deadline: l.dueTime()}).Expired(l.now) {
		return time.Time{}
	}
	return metatime.Time(run.EndTime).Add(loop.Backoff(firstRetry, int(run.Attempt)-1, longestRetry))
}

func (l *lane) retryDue() bool { at := l.retryTime(); return !at.IsZero() && !l.now.Before(at) }

func (l *lane) surplus() *v1alpha1.ActionSet {
	if l.task != "" {
		return nil // the action's lane sees to all
	}
	return loop.OverHistoryLimit(l.sets, func(set *v1alpha1.ActionSet) int32 {
		if l.sweep.restsOn(set) {
			return math.MaxInt32
		}
		if set.Labels[v1alpha1.LabelMaintenance] == string(repostate.Forget) {
			return 1
		}
		return cmp.Or(l.schedule.Spec.HistoryLimit, loop.DefaultHistory)
	})
}
