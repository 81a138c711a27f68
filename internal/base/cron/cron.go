// Package cron says when a schedule is next due. It is pure, so the answer is the same after any restart.
package cron

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // the operator's image has no zone files

	"github.com/robfig/cron/v3"

	"belay.dev/belay/internal/base/budget"
)

// Spec is a schedule as a user writes it.
type Spec struct {
	Schedule, TimeZone, Window string
	// Seed fixes the choice of a random form.
	Seed string
}

// Timetable is a schedule that is known to be valid.
type Timetable struct {
	// Line is the schedule in effect: the given one, or the cron line chosen for a random form.
	Line   string
	Zone   *time.Location
	window window
	times  cron.Schedule
}

// Error names the field of a Spec that is wrong.
type Error struct{ Field, Message string }

func (e *Error) Error() string { return e.Message }

func fieldError(field, format string, args ...any) error {
	return &Error{Field: field, Message: fmt.Sprintf(format, args...)}
}

// Parse checks a Spec. Its error is an *Error.
func Parse(spec Spec) (Timetable, error) {
	t := Timetable{Line: strings.Join(strings.Fields(spec.Schedule), " ")}
	var err error
	if t.Zone, err = Zone(spec.TimeZone); err != nil {
		return t, err
	}
	if t.window, err = parseWindow(spec.Window); err != nil {
		return t, err
	}
	if Random(t.Line) {
		t.Line = randomLine(strings.TrimSuffix(strings.ToLower(t.Line), randomSuffix), spec.Seed, t.window)
		if t.Line == "" {
			return t, fieldError("schedule",
				"%q is no random form; those are @hourly-random, @daily-random, @weekly-random, @monthly-random and @yearly-random",
				spec.Schedule)
		}
	} else if spec.Window != "" {
		return t, fieldError("window", "a window goes with a random form, such as @daily-random, and %q names its own times; drop one of the two",
			spec.Schedule)
	}
	if t.times, err = parseLine(t.Line); err != nil {
		return t, err
	}
	// The library looks five years ahead, which from here takes in a 29 February.
	if t.times.Next(time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return Timetable{}, fieldError("schedule", "the schedule %q names a date that never comes; check its day and month", spec.Schedule)
	}
	return t, nil
}

// Valid is false for a Timetable that Parse returned with an error.
func (t Timetable) Valid() bool { return t.times != nil }

var zones sync.Map // name → *time.Location

// Zone finds a time zone by its name. The default is UTC.
func Zone(name string) (*time.Location, error) {
	cached, _ := zones.Load(name)
	if zone, ok := cached.(*time.Location); ok {
		return zone, nil
	}
	zone, err := time.LoadLocation(cmp.Or(name, "UTC"))
	if err != nil || name == "Local" { // "Local" differs between machines
		return nil, fieldError("timeZone", "the time zone %q is unknown; write it like Europe/Zurich or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}

// sunday matches 7 as a weekday, alone or at the end of a range. cron allows it for Sunday, but the library does not.
var sunday = regexp.MustCompile(`(^|,)(?:([0-6])-)?7($|,)`)

func parseLine(line string) (cron.Schedule, error) {
	const forms = "write five fields such as '30 2 * * *', or @daily, @daily-random or '@every 6h'"
	fields := strings.Fields(strings.ToLower(line))
	if len(fields) > 0 && strings.Contains(fields[0], "tz=") {
		return nil, fieldError("schedule", "the schedule %q holds a time zone; put that into timeZone", line)
	}
	if len(fields) == 2 && fields[0] == "@every" {
		if delay, err := budget.Parse(fields[1]); err == nil {
			fields[1] = delay.String() // the library knows no days
		}
	}
	if len(fields) == 5 {
		fields[4] = sunday.ReplaceAllStringFunc(fields[4], func(match string) string {
			parts := sunday.FindStringSubmatch(match)
			if parts[2] == "" {
				return parts[1] + "0" + parts[3]
			}
			return parts[1] + parts[2] + "-6,0" + parts[3]
		})
	}
	times, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, fieldError("schedule", "the schedule %q is not valid (%v); %s", line, err, forms)
	}
	if _, every := times.(cron.ConstantDelaySchedule); every {
		if delay, _ := time.ParseDuration(fields[1]); delay < time.Second {
			return nil, fieldError("schedule", "the schedule %q is shorter than a second; %s", line, forms)
		}
	}
	return times, nil
}

// Next is the first due time after a moment.
//
// A schedule with fixed hours goes by the wall clock, and each of its times is due once: one that a
// change to summer time skips is due just after the change. One for every hour goes by real time.
func (t Timetable) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	fields, fixed := t.times.(*cron.SpecSchedule)
	if !fixed || fields.Hour&everyHour == everyHour {
		return t.times.Next(after.In(t.Zone))
	}
	const longestChange = 2 * time.Hour
	for wall := wallOf(after.In(t.Zone)).Add(-longestChange); ; {
		if wall = fields.Next(wall); wall.IsZero() {
			return wall
		}
		if due := t.momentOf(wall); due.After(after) {
			return due
		}
	}
}

// Last returns the last due time that is not after a moment. For @every, due times are counted from a fixed point.
func (t Timetable) Last(moment time.Time) time.Time {
	if every, constant := t.times.(cron.ConstantDelaySchedule); constant {
		return moment.Truncate(every.Delay)
	}
	back := time.Minute
	for t.Next(moment.Add(-back)).After(moment) {
		back *= 2
	}
	last := t.Next(moment.Add(-back))
	for next := t.Next(last); !next.IsZero() && !next.After(moment); next = t.Next(last) {
		last = next
	}
	return last
}

// wallOf returns the wall-clock reading of a moment, as a time in UTC.
func wallOf(moment time.Time) time.Time {
	_, offset := moment.Zone()
	return moment.UTC().Add(time.Duration(offset) * time.Second)
}

// momentOf is the first moment at which the zone's clocks show a time, or have passed it.
func (t Timetable) momentOf(wall time.Time) time.Time {
	at := func(when time.Time) time.Time {
		_, offset := when.In(t.Zone).Zone()
		return wall.Add(-time.Duration(offset) * time.Second).In(t.Zone)
	}
	early, late := at(wall.Add(-24*time.Hour)), at(wall.Add(24*time.Hour))
	switch {
	case wallOf(early).Equal(wall):
		return early
	case wallOf(late).Equal(wall):
		return late
	}
	change, _ := early.ZoneBounds()
	return change
}

// Opens returns the first moment from now on that is inside the window. A missed run waits until then.
// It allows a minute's delay, since a due time may be the window's last.
func (t Timetable) Opens(now time.Time) time.Time {
	local := now.In(t.Zone)
	if minute := local.Hour()*60 + local.Minute(); t.window.holds(minute) || t.window.holds(minute-1) {
		return now
	}
	opening := wallOf(local).Truncate(24 * time.Hour).Add(time.Duration(t.window.start) * time.Minute)
	if moment := t.momentOf(opening); moment.After(now) {
		return moment
	}
	return t.momentOf(opening.Add(24 * time.Hour))
}
