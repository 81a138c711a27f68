// Package retention decides which backups stay. It is pure, so `belay retention` and the run that forgets backups come to the same answer.
package retention

import (
	"slices"
	"time"

	"belay.dev/belay/internal/base/budget"
)

// Policy has the rules of `restic forget`. A count of -1 means no limit.
type Policy struct {
	Last    int           `json:"last,omitempty"`
	Hourly  int           `json:"hourly,omitempty"`
	Daily   int           `json:"daily,omitempty"`
	Weekly  int           `json:"weekly,omitempty"`
	Monthly int           `json:"monthly,omitempty"`
	Yearly  int           `json:"yearly,omitempty"`
	Within  time.Duration `json:"within,omitempty"`
}

type period struct{ year, within int }

// Keeps takes the times of good backups, newest first, and returns why each stays. One with no reason is forgotten.
// The newest time that is not in the future always stays.
func (p Policy) Keeps(times []time.Time, now time.Time) [][]string {
	reasons := p.reasons(times, now)
	if i := slices.IndexFunc(times, func(t time.Time) bool { return !t.After(now) }); i >= 0 && len(reasons[i]) == 0 {
		reasons[i] = []string{"newest good"}
	}
	return reasons
}

// reasons says for each of the times, newest first, which rules keep it. Days begin in the times' own zone.
func (p Policy) reasons(times []time.Time, now time.Time) [][]string {
	reasons := make([][]string, len(times))
	for _, rule := range []struct {
		name   string
		left   int
		period func(time.Time) period
	}{
		{"last", p.Last, nil},
		{"hourly", p.Hourly, func(t time.Time) period { return period{t.Year(), t.YearDay()*24 + t.Hour()} }},
		{"daily", p.Daily, func(t time.Time) period { return period{t.Year(), t.YearDay()} }},
		{"weekly", p.Weekly, func(t time.Time) period { year, week := t.ISOWeek(); return period{year, week} }},
		{"monthly", p.Monthly, func(t time.Time) period { return period{t.Year(), int(t.Month())} }},
		{"yearly", p.Yearly, func(t time.Time) period { return period{year: t.Year()} }},
	} {
		for i := 0; i < len(times) && rule.left != 0; i++ {
			switch {
			case i == 0 || rule.period == nil || rule.period(times[i]) != rule.period(times[i-1]):
				reasons[i] = append(reasons[i], rule.name)
				rule.left--
			case i == len(times)-1: // if the count is not used up, the oldest backup stays too
				reasons[i] = append(reasons[i], "oldest "+rule.name)
			}
		}
	}
	for i, recent := range within(times, p.Within, now) {
		if recent {
			reasons[i] = append(reasons[i], "within "+budget.Format(p.Within))
		}
	}
	return reasons
}
