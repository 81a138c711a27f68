package repostate

import (
	"cmp"
	"fmt"

	"belay.dev/belay/api/v1alpha1"
	"belay.dev/belay/internal/base/cron"
)

// DefaultSchedule is the default schedule of both the global prune and the global check.
const DefaultSchedule = "@weekly-random"

// Settings say when each repository is pruned and checked.
type Settings struct {
	Prune, Check     string
	Window, TimeZone string
	Timeout          v1alpha1.Duration
}

// Timetable returns the timetable of Prune or Check for one repository.
func (s Settings) Timetable(task Task, seed string) (cron.Timetable, error) {
	line := cmp.Or(map[Task]string{Prune: s.Prune, Check: s.Check}[task], DefaultSchedule)
	if !cron.Random(line) {
		return cron.Timetable{}, fmt.Errorf("--%s-schedule is %q, which would have all repositories begin at once; "+
			"give a random form, such as %s, and for certain hours --maintenance-window",
			task, line, DefaultSchedule)
	}
	return cron.Parse(cron.Spec{Schedule: line, TimeZone: s.TimeZone, Window: s.Window, Seed: seed + "/" + string(task)})
}

// Validate returns an error if the settings are invalid.
func (s Settings) Validate() error {
	_, prune := s.Timetable(Prune, "")
	_, check := s.Timetable(Check, "")
	return cmp.Or(prune, check)
}
