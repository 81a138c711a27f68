package cron

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	minutesPerDay = 24 * 60
	randomSuffix  = "-random"
)

// Random reports whether a schedule is meant as one of the random forms.
func Random(schedule string) bool {
	return strings.HasSuffix(strings.ToLower(strings.TrimSpace(schedule)), randomSuffix)
}

// window is a daily span of minutes. It may run past midnight.
type window struct{ start, length int }

var windowForm = regexp.MustCompile(`^([01]?\d|2[0-4]):([0-5]\d) ?[-–] ?([01]?\d|2[0-4]):([0-5]\d)$`)

func parseWindow(text string) (window, error) {
	if text == "" {
		return window{0, minutesPerDay}, nil
	}
	match := windowForm.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return window{}, fieldError("window", "the window %q is not valid; write it like 22:00-05:00", text)
	}
	minute := func(hours, minutes string) int {
		h, _ := strconv.Atoi(hours)
		m, _ := strconv.Atoi(minutes)
		return h*60 + m
	}
	start, end := minute(match[1], match[2]), minute(match[3], match[4])
	if start >= minutesPerDay || end > minutesPerDay || start == end {
		return window{}, fieldError("window", "the window %q is empty, or past the end of the day; write it like 22:00-05:00", text)
	}
	if end < start {
		end += minutesPerDay
	}
	return window{start, end - start}, nil
}

func (w window) holds(minute int) bool {
	return (minute-w.start+minutesPerDay)%minutesPerDay < w.length
}

// randomLine returns a cron line for a period, or "" for a period that has no random form.
// The day and the minute come from different bits, so that every minute of the period can be chosen.
func randomLine(period, seed string, within window) string {
	sum := sha256.Sum256([]byte(seed))
	day := int(binary.BigEndian.Uint32(sum[:]) >> 1)
	at := (within.start + int(binary.BigEndian.Uint32(sum[4:])>>1)%within.length) % minutesPerDay
	hour, minute := at/60, at%60
	switch period {
	case "@hourly":
		var hours []string
		for h := range 24 {
			if within.holds(h*60 + minute) {
				hours = append(hours, strconv.Itoa(h))
			}
		}
		if len(hours) == 24 {
			hours = []string{"*"}
		}
		return fmt.Sprintf("%d %s * * *", minute, strings.Join(hours, ","))
	case "@daily":
		return fmt.Sprintf("%d %d * * *", minute, hour)
	case "@weekly":
		return fmt.Sprintf("%d %d * * %d", minute, hour, day%7)
	case "@monthly":
		return fmt.Sprintf("%d %d %d * *", minute, hour, day%28+1) // every month has these days
	case "@yearly", "@annually":
		date := time.Date(2025, time.January, 1+day%365, 0, 0, 0, 0, time.UTC)
		return fmt.Sprintf("%d %d %d %d *", minute, hour, date.Day(), date.Month())
	}
	return ""
}
