package cron

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func parse(t *testing.T, spec Spec) Timetable {
	t.Helper()
	table, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

var newYear = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestADailyRunIsNeitherSkippedNorDoubled(t *testing.T) {
	// These change at 02:00, at midnight, by half an hour, and in the south's own months.
	for _, zone := range []string{"Europe/Zurich", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe"} {
		for minute := 0; minute < 4*60; minute += 15 {
			table := parse(t, Spec{Schedule: fmt.Sprintf("%d %d * * *", minute%60, minute/60), TimeZone: zone})
			due := table.Next(newYear)
			for range 365 {
				next := table.Next(due)
				// A restart at any moment between two runs finds the same next one.
				for _, after := range []time.Duration{time.Minute, 40 * time.Minute, 70 * time.Minute, next.Sub(due) - time.Second} {
					if again := table.Next(due.Add(after)); !again.Equal(next) {
						t.Fatalf("%s in %s: %s after %s, but %s later it is %s", table.Line, zone, next, due, after, again)
					}
				}
				if want := wallOf(due).AddDate(0, 0, 1).Format(time.DateOnly); next.Format(time.DateOnly) != want {
					t.Fatalf("%s in %s: %s follows %s", table.Line, zone, next, due)
				}
				due = next
			}
		}
	}
}

func TestNext(t *testing.T) {
	for _, c := range []struct{ schedule, after, want string }{
		{"30 2 * * *", "2026-03-29T00:00:00+01:00", "2026-03-29T03:00:00+02:00"},
		{"30 2 * * *", "2026-10-25T00:00:00+02:00", "2026-10-25T02:30:00+02:00"},
		{"@hourly", "2026-10-25T02:00:00+02:00", "2026-10-25T02:00:00+01:00"},
		{"0 1 * * 7", "2026-01-01T00:00:00+01:00", "2026-01-04T01:00:00+01:00"},
		{"0 1 * * 6-7", "2026-01-03T02:00:00+01:00", "2026-01-04T01:00:00+01:00"},
		{" 0  1 * JAN-MAR Mon ", "2026-01-01T00:00:00+01:00", "2026-01-05T01:00:00+01:00"},
		{"0 0 29 2 *", "2026-01-01T00:00:00+01:00", "2028-02-29T00:00:00+01:00"},
		{"@every 7d", "2026-01-01T00:00:00+01:00", "2026-01-08T00:00:00+01:00"},
		{"@every 90m", "2026-01-01T00:00:00+01:00", "2026-01-01T01:30:00+01:00"},
	} {
		after, _ := time.Parse(time.RFC3339, c.after)
		if got := parse(t, Spec{Schedule: c.schedule, TimeZone: "Europe/Zurich"}).Next(after).Format(time.RFC3339); got != c.want {
			t.Errorf("%q after %s: got %s, want %s", c.schedule, c.after, got, c.want)
		}
	}
}

func TestAnErrorNamesWhatIsWrong(t *testing.T) {
	for spec, want := range map[Spec]string{
		{Schedule: "61 2 * * *"}: `schedule: "61 2 * * *"`, {Schedule: "0 0 2 * * *"}: "schedule: found 6", {Schedule: ""}: `schedule: ""`,
		{Schedule: "0 0 30 2 *"}: `schedule: "0 0 30 2 *"`, {Schedule: "@minutely-random"}: "schedule: @minutely-random", {Schedule: "@every 0s"}: `schedule: "@every 0s"`,
		{Schedule: "TZ=UTC"}: "schedule: timeZone", {Schedule: "@daily", TimeZone: "Europe/Zuerich"}: `timeZone: "Europe/Zuerich"`,
		{Schedule: "@daily", TimeZone: "Local"}: `timeZone: "Local"`, {Schedule: "@daily", Window: "22:00-05:00"}: `window: @daily-random`,
		{Schedule: "@daily-random", Window: "10pm-5am"}: `window: "10pm-5am"`, {Schedule: "@daily-random", Window: "03:00-03:00"}: `window: "03:00-03:00"`,
	} {
		field, name, _ := strings.Cut(want, ": ")
		_, err := Parse(spec)
		if found, ok := errors.AsType[*Error](err); !ok || found.Field != field || !strings.Contains(found.Message, name) {
			t.Errorf("%+v: got %v, want %q", spec, err, want)
		}
	}
}

func TestRandomFormsReachEveryMinute(t *testing.T) {
	for _, c := range []struct {
		period, window string
		slots          int
	}{{"@hourly", "", 60}, {"@daily", "", 1440}, {"@weekly", "", 10080}, {"@daily", "22:00-05:00", 420}, {"@monthly", "23:58-24:00", 56}, {"@annually", "04:00-04:01", 365}} {
		within, _ := parseWindow(c.window)
		lines := map[string]bool{}
		for seed := range 20 * c.slots {
			lines[randomLine(c.period, fmt.Sprint(seed), within)] = true
		}
		if len(lines) != c.slots {
			t.Errorf("%s in %q has %d times, want %d", c.period, c.window, len(lines), c.slots)
		}
	}
	// A change of this moves every user's backups.
	if line := parse(t, Spec{Schedule: "@weekly-random", Seed: "shop/nightly"}).Line; line != "51 8 * * 1" {
		t.Error(line)
	}
}

func TestRunsStayInsideTheWindow(t *testing.T) {
	for seed := range 50 {
		table := parse(t, Spec{Schedule: "@hourly-random", Window: "22:30-01:00", TimeZone: "Asia/Kolkata", Seed: fmt.Sprint(seed)})
		for due, n := table.Next(newYear), 0; n < 10; due, n = table.Next(due), n+1 {
			if clock := due.Format("15:04"); clock >= "01:00" && clock < "22:30" || !table.Opens(due).Equal(due) {
				t.Fatal(table.Line, "is due at", due)
			}
		}
		if opens := table.Opens(newYear).Format(time.DateTime); opens != "2026-01-01 22:30:00" {
			t.Fatal("it opens at", opens)
		}
	}
}
