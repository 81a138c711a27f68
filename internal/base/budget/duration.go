package budget

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var days = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)d`)

const maxDuration = 100 * 365 * 24 * time.Hour

// Parse reads a positive duration in Go's syntax, which may begin with days: 90s, 1h30m, 7d.
func Parse(text string) (time.Duration, error) {
	rest := strings.TrimSpace(text)
	total := 0.0
	if match := days.FindStringSubmatch(rest); match != nil {
		count, _ := strconv.ParseFloat(match[1], 64)
		rest = rest[len(match[0]):]
		total = count * float64(24*time.Hour)
	}
	if rest != "" {
		part, err := time.ParseDuration(rest)
		if err != nil || part < 0 {
			return 0, fmt.Errorf("%q is not a duration; write it like 90s, 1h30m or 7d", text)
		}
		total += float64(part)
	}
	if total < 1 || total > float64(maxDuration) {
		return 0, fmt.Errorf("the duration %q is out of range; give more than 0s and at most 100 years", text)
	}
	return time.Duration(total), nil
}

// ParseOr is Parse with a default for an empty text.
func ParseOr(text string, fallback time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	return Parse(text)
}

// Format rounds a duration for display: 340ms, 2.1s, 3m38s, 24h.
func Format(d time.Duration) string {
	switch {
	case d < time.Second:
		d = d.Round(time.Millisecond)
	case d < 10*time.Second:
		d = d.Round(100 * time.Millisecond)
	default:
		d = d.Round(time.Second)
	}
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
