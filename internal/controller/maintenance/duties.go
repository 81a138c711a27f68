package upkeep

import (
	"context"
	"slices"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/budget"
	"belay.dev/belay/internal/reconcile/loop"
	"belay.dev/belay/internal/protect/repostate"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/reconcile/rules"
	"belay.dev/belay/internal/base/cron"
)

const (
	firstRetry   = time.Minute
	longestRetry = 4 * time.Hour
	// quickMoves is how many other hosts are tried at once. If all those fail, it is probably the store.
	quickMoves = 3
)

var tasks = []maintenance.Task{maintenance.Check, maintenance.Prune}

// duty is the prune or the check of one site.
type duty struct {
	maintenance.Duty
	task  maintenance.Task
	place string
	table timetable.Timetable
}

// duties has each check before its prune, so that of two that were missed, the one that finds damage comes first.
func (f *facts) duties() []duty {
	var duties []duty
	seen := map[string]bool{}
	for _, place := range f.ledger.Places {
		if place.Duties.Seed == "" || seen[place.Site] {
			continue
		}
		seen[place.Site] = true
		for _, task := range tasks {
			duties = append(duties, duty{Duty: *place.Duties.Of(task), task: task, place: place.Key, table: f.timetable(task, place.Duties.Seed)})
		}
	}
	return duties
}

func (f *facts) timetable(task maintenance.Task, seed string) timetable.Timetable {
	table, _ := f.settings.Timetable(task, seed) // the settings were checked at the start
	return table
}

func (f *facts) amend(place string, task maintenance.Task, changed maintenance.Duty) {
	f.ledger.Amend(place, func(p *maintenance.Place) { *p.Duties.Of(task) = changed })
}

// spare finds a place with duties that no Schedule uses, and unserved one the other way round.
func (f *facts) spare() int {
	scheduled := f.scheduledSites()
	return slices.IndexFunc(f.ledger.Places, func(p maintenance.Place) bool { return p.Duties.Seed != "" && !scheduled[p.Site] })
}

func (f *facts) unserved() int {
	scheduled := f.scheduledSites()
	return slices.IndexFunc(f.ledger.Places, func(p maintenance.Place) bool { return p.Duties.Seed == "" && scheduled[p.Site] })
}

func (f *facts) hasSpare() bool { return f.spare() >= 0 }

func (f *facts) hasUnserved() bool { return f.unserved() >= 0 }

func dropDuties(_ context.Context, f *facts) (rules.Outcome, error) {
	f.ledger.Amend(f.ledger.Places[f.spare()].Key, func(p *maintenance.Place) { p.Duties = maintenance.Duties{} })
	return rules.Acted()
}

// assignDuties seeds them by the id, and those of a replica by its place too.
func assignDuties(_ context.Context, f *facts) (rules.Outcome, error) {
	key, duties := f.ledger.Places[f.unserved()].Key, maintenance.Duties{Seed: f.id}
	if slices.ContainsFunc(f.ledger.Places, func(p maintenance.Place) bool { return p.Duties.Seed == f.id }) {
		duties.Seed += "/" + key
	}
	for _, task := range tasks {
		*duties.Of(task) = f.fresh(f.timetable(task, duties.Seed))
	}
	f.ledger.Amend(key, func(p *maintenance.Place) { p.Duties = duties })
	return rules.Acted()
}

func (f *facts) fresh(table timetable.Timetable) maintenance.Duty {
	return maintenance.Duty{Line: table.Line, Zone: table.Zone.String(), Next: table.Next(f.now).UTC()}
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
	case f.dormant || !hosted || damaged && d.task == maintenance.Prune:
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
		if rank < 0 && h.key() == here.Duties.Host {
			rank = -2
		}
		if h.schedule != nil && opens(h.repository) && (!found || rank < bestRank) && f.ledger.At(h.place()).Site == here.Site {
			best, bestRank, found = h, rank, true
		}
	}
	return best, found
}

func retime(f *facts, d duty) { f.amend(d.place, d.task, f.fresh(d.table)) }

func noteHostless(f *facts, d duty) {
	d.Failure = &v1alpha1.Failure{Reason: string(problem.Unreachable), Message: "no Schedule has a Repository that opens it; `belay get repositories` says why"}
	f.amend(d.place, d.task, d.Duty)
}

func nameDuty(f *facts, d duty) {
	h, _ := f.hostFor(d)
	f.name(d.task, h, d.Next)
}

// settle notes how the run of a duty has ended. However many due times have passed, that run stands for them all.
func (f *facts) settle(run *maintenance.Run, failure *v1alpha1.Failure) {
	duties := f.ledger.At(run.Place).Duties
	d := duty{Duty: *duties.Of(run.Task), task: run.Task, place: run.Place}
	table, err := timetable.Parse(timetable.Spec{Schedule: d.Line, TimeZone: d.Zone})
	if err != nil {
		return // its last Schedule has gone meanwhile
	}
	next := f.fresh(table)
	switch next.Failure = failure; {
	case failure == nil:
		f.ledger.Amend(run.Place, func(p *maintenance.Place) { p.Duties.Host = run.Host })
	case failure.Reason == string(problem.Suspect) || failure.Reason == string(problem.Damaged):
		next.Failure = nil // the condition Damaged says it all
		if run.Task == maintenance.Prune {
			next.Next = f.now.Add(firstRetry)
		}
	case failure.Reason == string(problem.DeadlineExceeded):
		// Another attempt would keep the backups waiting as long again.
	default:
		next.Failures, next.Tried = d.Failures+1, append(slices.DeleteFunc(slices.Clone(d.Tried), func(key string) bool { return key == run.Host }), run.Host)
		d.Tried = next.Tried
		pause := pass.Backoff(firstRetry, d.Failures, longestRetry)
		if other, found := f.hostFor(d); found && !slices.Contains(d.Tried, other.key()) && d.Failures < quickMoves && failure.Reason != string(problem.Locked) {
			pause = 0
		}
		next.Next = rules.Sooner(next.Next, f.now.Add(pause))
	}
	f.amend(run.Place, run.Task, next)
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
	for _, place := range f.ledger.Places {
		if place.RestUntil.After(f.now) {
			first = rules.Sooner(first, place.RestUntil)
		}
	}
	return rules.Wait("Scheduled", "waiting for the next run", first)
}
