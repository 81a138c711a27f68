package dashboard

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"time"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/cron"
	"belay.dev/belay/internal/report/overview"
)

const (
	planned = "planned"
	// mostPlanned bounds the work for a Schedule that runs every few seconds.
	mostPlanned = 7 * 24 * 60
	mostEntries = 12
)

type calendarView struct {
	past
	Zone, Range    string
	Earlier, Later string
	Current        bool
	Calendars      []*calendar
}

// calendar is that of one repository, however many objects name it.
type calendar struct {
	overview.Repository
	// Others are those further objects.
	Others []overview.Repository
	Days   []*day
}

type day struct {
	Date    time.Time
	Today   bool
	Entries []*entry
	// More counts the entries that have no room.
	More int
}

// entry stands for a day's runs of one task and source that have one state.
type entry struct {
	Time          time.Time
	Task          overview.Task
	Source, State string
	Count         int
	// Namespace and Run name the latest that is on record.
	Namespace, Run string
}

// calendarPage has today in the middle: three days that were, and three to come.
func (s *server) calendarPage(r *http.Request) (view calendarView, err error) {
	if view.past, err = s.readPast(r.Context()); err != nil {
		return view, err
	}
	week, _ := strconv.Atoi(r.FormValue("week"))
	week = min(max(week, -520), 52)
	now := time.Now()
	first := time.Date(now.Year(), now.Month(), now.Day()-3+7*week, 0, 0, 0, 0, time.Local)
	view.Zone, view.Range = now.Format("MST"), first.Format("2 Jan")+" – "+first.AddDate(0, 0, 6).Format("2 Jan 2006")
	view.Earlier, view.Later, view.Current = strconv.Itoa(week-1), strconv.Itoa(week+1), week == 0

	named := view.lay(first, week == 0)
	for _, made := range view.attempts {
		e := entry{Time: made.Time, Task: overview.TaskBackup, Source: made.Source, State: made.Result(), Namespace: made.Namespace}
		if made.OnRecord {
			e.Run = made.ActionSet
		}
		named[[2]string{made.Namespace, made.Repository}].add(e)
	}
	for _, run := range view.runs {
		for _, action := range run.Actions {
			if action.Task != overview.TaskOther && (action.Task != overview.TaskBackup || !run.State.Finished() && !action.State.Finished()) {
				named[[2]string{run.Namespace, action.Repository}].add(entry{Time: run.Time(), Task: action.Task, Source: action.Source, State: string(action.State), Namespace: run.Namespace, Run: run.Name})
			}
		}
	}
	for i := range view.objects.Schedules.Items {
		schedule := &view.objects.Schedules.Items[i]
		named[[2]string{schedule.Namespace, schedule.Spec.Action.Repository}].plan(schedule, now)
	}
	for _, c := range view.Calendars {
		c.finish()
	}
	return view, nil
}

// lay makes the calendars, and returns them by the namespace and name of each Repository.
func (view *calendarView) lay(first time.Time, current bool) map[[2]string]*calendar {
	named, places := map[[2]string]*calendar{}, map[string]*calendar{}
	for i := range view.objects.Repositories.Items {
		repository := &view.objects.Repositories.Items[i]
		place := cmp.Or(repository.Status.ID+repository.Status.Place, string(repository.UID))
		if c := places[place]; c != nil {
			c.Others = append(c.Others, overview.RepositoryOf(repository))
		} else {
			c = &calendar{Repository: overview.RepositoryOf(repository)}
			for offset := range 7 {
				c.Days = append(c.Days, &day{Date: first.AddDate(0, 0, offset), Today: current && offset == 3})
			}
			places[place], view.Calendars = c, append(view.Calendars, c)
		}
		named[[2]string{repository.Namespace, repository.Name}] = places[place]
	}
	return named
}

func (c *calendar) end() time.Time { return c.Days[len(c.Days)-1].Date.AddDate(0, 0, 1) }

// add passes over what is outside the week, or of no repository.
func (c *calendar) add(e entry) {
	if c == nil || e.Time.Before(c.Days[0].Date) || !e.Time.Before(c.end()) {
		return
	}
	if e.Task == overview.TaskPrune || e.Task == overview.TaskCheck || e.Task == overview.TaskForget {
		e.Source = ""
	}
	on := c.Days[0]
	for _, d := range c.Days {
		if !e.Time.Before(d.Date) {
			on = d
		}
	}
	i := slices.IndexFunc(on.Entries, func(o *entry) bool {
		return o.Task == e.Task && o.Source == e.Source && o.State == e.State && (e.Source == "" || o.Namespace == e.Namespace)
	})
	if e.Count = 1; i < 0 {
		on.Entries = append(on.Entries, &e)
		return
	}
	// Of those that were it shows the last, and of those to come the first.
	same := on.Entries[i]
	if e.Count = same.Count + 1; e.Time.After(same.Time) != (e.State == planned) {
		*same = e
	}
	same.Count = e.Count
}

func (c *calendar) plan(schedule *v1alpha1.Schedule, now time.Time) {
	status, lines := &schedule.Status, schedule.Status.EffectiveSchedules
	for _, lane := range []struct {
		task overview.Task
		line string
		runs *v1alpha1.Runs
	}{
		{overview.TaskOf(&schedule.Spec.Action), lines.Action, &status.Runs}, {overview.TaskDrill, lines.Drill, &status.Drill.Runs},
		{overview.TaskPrune, lines.Prune, &status.Prune}, {overview.TaskCheck, lines.Check, &status.Check},
	} {
		table, err := cron.Parse(cron.Spec{Schedule: lane.line, TimeZone: lines.TimeZone})
		if c == nil || err != nil || lane.runs.NextRun == nil {
			continue
		}
		e := entry{Time: lane.runs.NextRun.Time, Task: lane.task, Source: overview.SourceOf(&schedule.Spec.Action, schedule.Namespace), State: planned, Namespace: schedule.Namespace}
		if from := slices.MaxFunc([]time.Time{now, c.Days[0].Date.Add(-time.Second)}, time.Time.Compare); e.Time.Before(from) {
			e.Time = table.Next(from)
		}
		for n := 0; n < mostPlanned && !e.Time.IsZero() && e.Time.Before(c.end()); n, e.Time = n+1, table.Next(e.Time) {
			c.add(e)
		}
	}
}

func (c *calendar) finish() {
	c.add(entry{Time: c.NextPrune, Task: overview.TaskPrune, State: planned})
	c.add(entry{Time: c.NextCheck, Task: overview.TaskCheck, State: planned})
	rank := func(e *entry) int {
		if e.State == string(v1alpha1.StateFailed) || e.Source == "" {
			return 0
		}
		return 1
	}
	for _, d := range c.Days {
		byTime := func(a, b *entry) int {
			return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Source, b.Source), cmp.Compare(a.Task, b.Task))
		}
		// Failures and maintenance are the last to give up their room.
		slices.SortFunc(d.Entries, func(a, b *entry) int { return cmp.Or(rank(a)-rank(b), byTime(a, b)) })
		d.More = max(len(d.Entries)-mostEntries, 0)
		d.Entries = d.Entries[:len(d.Entries)-d.More]
		slices.SortFunc(d.Entries, byTime)
	}
}
