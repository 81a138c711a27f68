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
	// quickMoves is how many other hosts are tried at once. If all those fail, it is probably the store.
	quickMoves = 3
)

var tasks = []repostate.Task{repostate.Check, repostate.Prune}

// duty is the prune or the check of one site.
type duty struct {
	repostate.ScheduledTask
	task  repostate.Task
	place string
	table cron.Timetable
}

// duties has each check before its prune, so that of two that were missed, the one that finds damage comes first.
func (f *facts) duties() []duty {
	var duties []duty
	seen := map[string]bool{}
	for _, place := range f.ledger.Endpoints {
		if place.Tasks.Seed == "" || seen[place.Physical] {
			continue
		}
		seen[place.Physical] = true
		for _, task := range tasks {
			duties = append(duties, duty{ScheduledTask: *place.Tasks.Of(task), task: task, place: place.Key, table: f.timetable(task, place.Tasks.Seed)})
		}
	}
	return duties
}

func (f *facts) timetable(task repostate.Task, seed string) cron.Timetable {
	table, _ := f.settings.Timetable(task, seed) // the settings were checked at the start
	return table
}

func (f *facts) amend(place string, task repostate.Task, changed repostate.ScheduledTask) {
	f.ledger.Amend(place, func(p *repostate.Endpoint) { *p.Tasks.Of(task) = changed })
}

// spare finds a place with duties that no Schedule uses, and unserved one the other way round.
func (f *facts) spare() int {
	scheduled := f.scheduledSites()
	return slices.IndexFunc(f.ledger.Endpoints, func(p repostate.Endpoint) bool { return p.Tasks.Seed != "" && !scheduled[p.Physical] })
}

func (f *facts) unserved() int {
	scheduled := f.scheduledSites()
	return slices.IndexFunc(f.ledger.Endpoints, func(p repostate.Endpoint) bool { return p.Tasks.Seed == "" && scheduled[p.Physical] })
}

func (f *facts) hasSpare() bool { return f.spare() >= 0 }

func (f *facts) hasUnserved() bool { return f.unserved() >= 0 }

func dropDuties(_ context.Context, f *facts) (rules.Outcome, error) {
	f.ledger.Amend(f.ledger.Endpoints[f.spare()].Key, func(p *repostate.Endpoint) { p.Tasks = repostate.ScheduledTasks{} })
	return rules.Acted()
}

// assignDuties seeds them by the id, and those of a replica by its place too.
func assignDuties(_ context.Context, f *facts) (rules.Outcome, error) {
	key, duties := f.ledger.Endpoints[f.unserved()].Key, repostate.ScheduledTasks{Seed: f.id}
	if slices.ContainsFunc(f.ledger.Endpoints, func(p repostate.Endpoint) bool { return p.Tasks.Seed == f.id }) {
		duties.Seed += "/" + key
	}
	for _, task := range tasks {
		*duties.Of(task) = f.fresh(f.timetable(task, duties.Seed))
	}
	f.ledger.Amend(key, func(p *repostate.Endpoint) { p.Tasks = duties })
	return rules.Acted()
}

func (f *facts) fresh(table cron.Timetable) repostate.ScheduledTask {
	return repostate.ScheduledTask{Line: table.Line, Zone: table.Zone.String(), Next: table.Next(f.now).UTC()}
}

func (f *facts) mistimed(d duty) bool {
	return !f.dormant && (d.Line != d.table.Line || d.Zone != d.table.Zone.String())
}

func (f *facts) hostless(d duty) bool {
	_, found := f.hostFor(d)
	return !found && !f.now.Before(d.Next) && d.Failure == nil
}

// startTime is when a duty may begin, or zero if that is not a matter of time.
func (f *facts) startTime(d duty) time.Time {
	_, damaged := f.ledger.DamageAt(d.place)
	switch _, hosted := f.hostFor(d); {
	case f.dormant || !hosted || damaged && d.task == repostate.Prune:
		return time.Time{}
	case d.Next.After(f.now):
		return d.Next
	}
	return d.table.Opens(f.now)
}

func (f *facts) due(d duty) bool { return budget.Budget{Deadline: f.startTime(d)}.Expired(f.now) }

// hostFor prefers the host that worked last, and then one that has not failed yet.
func (f *facts) hostFor(d duty) (best host, found bool) {
	here, bestRank := f.ledger.At(d.place), 0
	for _, h := range f.hosts {
		rank := slices.Index(d.Tried, h.key())
		if rank < 0 && h.key() == here.Tasks.Host {
			rank = -2
		}
		if h.schedule != nil && opens(h.repository) && (!found || rank < bestRank) && f.ledger.At(h.place()).Physical == here.Physical {
			best, bestRank, found = h, rank, true
		}
	}
	return best, found
}

func retime(f *facts, d duty) { f.amend(d.place, d.task, f.fresh(d.table)) }

func noteHostless(f *facts, d duty) {
	d.Failure = &v1alpha1.Failure{Reason: string(errs.Unreachable), Message: "no Schedule has a Repository that opens it; `belay get repositories` says why"}
	f.amend(d.place, d.task, d.ScheduledTask)
}

func nameDuty(f *facts, d duty) {
	h, _ := f.hostFor(d)
	f.name(d.task, h, d.Next)
}

// settle notes how the run of a duty has ended. However many due times have passed, that run stands for them all.
func (f *facts) settle(run *repostate.Run, failure *v1alpha1.Failure) {
	duties := f.ledger.At(run.Endpoint).Tasks
	d := duty{ScheduledTask: *duties.Of(run.Task), task: run.Task, place: run.Endpoint}
	table, err := cron.Parse(cron.Spec{Schedule: d.Line, TimeZone: d.Zone})
	if err != nil {
		return // its last Schedule has gone meanwhile
	}
	next := f.fresh(table)
	switch next.Failure = failure; {
	case failure == nil:
		f.ledger.Amend(run.Endpoint, func(p *repostate.Endpoint) { p.Tasks.Host = run.Host })
	case failure.Reason == string(errs.Suspect) || failure.Reason == string(errs.Damaged):
		next.Failure = nil // the condition Damaged says it all
		if run.Task == repostate.Prune {
			next.Next = f.now.Add(firstRetry)
		}
	case failure.Reason == string(errs.DeadlineExceeded):
		// Another attempt would keep the backups waiting as long again.
	default:
		next.Failures, next.Tried = d.Failures+1, append(slices.DeleteFunc(slices.Clone(d.Tried), func(key string) bool { return key == run.Host }), run.Host)
		d.Tried = next.Tried
		pause := loop.Backoff(firstRetry, d.Failures, longestRetry)
		if other, found := f.hostFor(d); found && !slices.Contains(d.Tried, other.key()) && d.Failures < quickMoves && failure.Reason != string(errs.Locked) {
			pause = 0
		}
		next.Next = rules.Sooner(next.Next, f.now.Add(pause))
	}
	f.amend(run.Endpoint, run.Task, next)
}

func awaitDueTime(_ context.Context, f *facts) (rules.Outcome, error) {
	var first time.Time
	for _, d := range f.duties() {
		if at := f.startTime(d); !at.IsZero() {
			first = rules.Sooner(first, at)
		} else if d.Next.After(f.now) {
			first = rules.Sooner(first, d.Next) // by then it may have to be noted that there is no host
		}
	}
	for _, place := range f.ledger.Endpoints {
		if place.RestUntil.After(f.now) {
			first = rules.Sooner(first, place.RestUntil)
		}
	}
	return rules.Wait("Scheduled", "waiting for the next run", first)
}
