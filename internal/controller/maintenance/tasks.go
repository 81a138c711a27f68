package maintenance

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/reconcile/rules"
)

const (
	firstRetry   = time.Minute
	longestRetry = 4 * time.Hour
	// immediateRetries is how many other hosts are tried without a pause. If they all fail, the store is probably at fault.
	immediateRetries = 3
)

const noHostMessage = "no Repository that a Schedule uses can be opened; the condition Ready of each Repository says why"

var tasks = []repostate.Task{repostate.Check, repostate.Prune}

// scheduledTask is the prune or the check of one physical repository.
type scheduledTask struct {
	repostate.ScheduledTask
	task      repostate.Task
	endpoint  string
	timetable cron.Timetable
}

// scheduledTasks lists the tasks of all physical repositories. Each check comes before its prune, so that if both are overdue, damage is
// found before anything is pruned.
func (f *facts) scheduledTasks() []scheduledTask {
	var all []scheduledTask
	seen := map[string]bool{}
	for _, endpoint := range f.state.Endpoints {
		if endpoint.Tasks.Seed == "" || seen[endpoint.Physical] {
			continue
		}
		seen[endpoint.Physical] = true
		for _, task := range tasks {
			timetable := f.timetable(task, endpoint.Tasks.Seed)
			all = append(all, scheduledTask{ScheduledTask: *endpoint.Tasks.Of(task), task: task, endpoint: endpoint.Key, timetable: timetable})
		}
	}
	return all
}

func (f *facts) timetable(task repostate.Task, seed string) cron.Timetable {
	timetable, _ := f.settings.Timetable(task, seed) // the settings were checked at the start
	return timetable
}

func (f *facts) storeTask(endpoint string, task repostate.Task, changed repostate.ScheduledTask) {
	f.state.Amend(endpoint, func(e *repostate.Endpoint) { *e.Tasks.Of(task) = changed })
}

// unusedEndpoint returns the index of an endpoint that has tasks although no Schedule uses it, or -1.
func (f *facts) unusedEndpoint() int {
	scheduled := f.scheduledRepositories()
	return slices.IndexFunc(f.state.Endpoints, func(e repostate.Endpoint) bool { return e.Tasks.Seed != "" && !scheduled[e.Physical] })
}

// unscheduledEndpoint returns the index of an endpoint that a Schedule uses and that has no tasks yet, or -1.
func (f *facts) unscheduledEndpoint() int {
	scheduled := f.scheduledRepositories()
	return slices.IndexFunc(f.state.Endpoints, func(e repostate.Endpoint) bool { return e.Tasks.Seed == "" && scheduled[e.Physical] })
}

func (f *facts) hasUnusedTasks() bool { return f.unusedEndpoint() >= 0 }

func (f *facts) lacksTasks() bool { return f.unscheduledEndpoint() >= 0 }

func dropTasks(f *facts) {
	f.state.Amend(f.state.Endpoints[f.unusedEndpoint()].Key, func(e *repostate.Endpoint) { e.Tasks = repostate.ScheduledTasks{} })
}

// assignTasks gives an endpoint its prune and check. Their random times are seeded by the repository id, and for a replica also by the
// endpoint.
func assignTasks(f *facts) {
	key := f.state.Endpoints[f.unscheduledEndpoint()].Key
	assigned := repostate.ScheduledTasks{Seed: f.id}
	if slices.ContainsFunc(f.state.Endpoints, func(e repostate.Endpoint) bool { return e.Tasks.Seed == f.id }) {
		assigned.Seed += "/" + key
	}
	for _, task := range tasks {
		*assigned.Of(task) = f.newSchedule(f.timetable(task, assigned.Seed))
	}
	f.state.Amend(key, func(e *repostate.Endpoint) { e.Tasks = assigned })
}

func (f *facts) newSchedule(timetable cron.Timetable) repostate.ScheduledTask {
	return repostate.ScheduledTask{Line: timetable.Line, Zone: timetable.Zone.String(), Next: timetable.Next(f.now).UTC()}
}

func (f *facts) scheduleChanged(t scheduledTask) bool {
	return !f.dormant && (t.Line != t.timetable.Line || t.Zone != t.timetable.Zone.String())
}

func (f *facts) lacksHost(t scheduledTask) bool {
	_, found := f.hostFor(t)
	return !found && !f.now.Before(t.Next) && t.Failure == nil
}

// startTime returns when a task may start, or zero if it waits for something other than a time.
func (f *facts) startTime(t scheduledTask) time.Time {
	_, damaged := f.state.DamageAt(t.endpoint)
	_, hosted := f.hostFor(t)
	switch {
	case f.dormant || !hosted || damaged && t.task == repostate.Prune:
		return time.Time{}
	case t.Next.After(f.now):
		return t.Next
	}
	return t.timetable.Opens(f.now)
}

func (f *facts) due(t scheduledTask) bool {
	return budget.Budget{Deadline: f.startTime(t)}.Expired(f.now)
}

// hostFor chooses the host for a task. It prefers the host that succeeded last, and then a host that has not failed yet.
func (f *facts) hostFor(t scheduledTask) (best host, found bool) {
	here := f.state.At(t.endpoint)
	bestRank := 0
	for _, h := range f.hosts {
		rank := slices.Index(t.Tried, h.key())
		if rank < 0 && h.key() == here.Tasks.Host {
			rank = -2
		}
		if h.schedule != nil && usable(h.repository) && (!found || rank < bestRank) && f.state.At(h.endpoint()).Physical == here.Physical {
			best, bestRank, found = h, rank, true
		}
	}
	return best, found
}

func applyScheduleChange(f *facts, t scheduledTask) {
	f.storeTask(t.endpoint, t.task, f.newSchedule(t.timetable))
}

func recordNoHost(f *facts, t scheduledTask) {
	t.Failure = &v1alpha1.Failure{Reason: string(errs.Unreachable), Message: noHostMessage}
	f.storeTask(t.endpoint, t.task, t.ScheduledTask)
}

func nameRun(f *facts, t scheduledTask) {
	h, _ := f.hostFor(t)
	f.nameChild(t.task, h, t.Next)
}

// recordResult stores how the run of a task ended, and when the task is next due. The run covers all the due times that have passed.
func (f *facts) recordResult(run *repostate.Run, failure *v1alpha1.Failure) {
	stored := f.state.At(run.Endpoint).Tasks
	t := scheduledTask{ScheduledTask: *stored.Of(run.Task), task: run.Task, endpoint: run.Endpoint}
	timetable, err := cron.Parse(cron.Spec{Schedule: t.Line, TimeZone: t.Zone})
	if err != nil {
		return // the repository's last Schedule was deleted during the run
	}
	next := f.newSchedule(timetable)
	next.Failure = failure
	switch {
	case failure == nil:
		f.state.Amend(run.Endpoint, func(e *repostate.Endpoint) { e.Tasks.Host = run.Host })
	case failure.Reason == string(errs.Suspect) || failure.Reason == string(errs.Damaged):
		next.Failure = nil // the condition Damaged reports this
		if run.Task == repostate.Prune {
			next.Next = f.now.Add(firstRetry)
		}
	case failure.Reason == string(errs.DeadlineExceeded):
		// Another attempt would keep the backups waiting as long again.
	default:
		next.Failures = t.Failures + 1
		next.Tried = slices.DeleteFunc(slices.Clone(t.Tried), func(key string) bool { return key == run.Host })
		next.Tried = append(next.Tried, run.Host)
		t.Tried = next.Tried
		pause := loop.Backoff(firstRetry, t.Failures, longestRetry)
		other, found := f.hostFor(t)
		if found && !slices.Contains(t.Tried, other.key()) && t.Failures < immediateRetries && failure.Reason != string(errs.Locked) {
			pause = 0
		}
		next.Next = rules.Sooner(next.Next, f.now.Add(pause))
	}
	f.storeTask(run.Endpoint, run.Task, next)
}

func awaitDueTime(_ context.Context, f *facts) (rules.Outcome, error) {
	var first time.Time
	for _, t := range f.scheduledTasks() {
		if at := f.startTime(t); !at.IsZero() {
			first = rules.Sooner(first, at)
		} else if t.Next.After(f.now) {
			first = rules.Sooner(first, t.Next) // a missing host has to be recorded by then
		}
	}
	for _, endpoint := range f.state.Endpoints {
		if endpoint.RestUntil.After(f.now) {
			first = rules.Sooner(first, endpoint.RestUntil)
		}
	}
	return rules.Wait("Scheduled", "waiting for the next run", first)
}
