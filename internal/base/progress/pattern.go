package progress

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// presets are patterns that a Blueprint can ask for by name.
var presets = map[string]string{
	"kopia": `hashed \((?P<processed>[^)]+)\), \d+ cached \([^)]+\), uploaded (?P<transferred>[\d.]+ \w+)` +
		`(?:.*estimated (?P<total>[\d.]+ \w+) \((?P<percent>[\d.]+)%\) (?P<left>\S+) left)?`,
}

var groupNames = []string{"percent", "done", "of", "processed", "transferred", "read", "total", "left"}

type patternTracker struct {
	pattern *regexp.Regexp
	last    Sample
}

func newPatternTracker(expression string) (Tracker, error) {
	if preset, ok := presets[expression]; ok {
		expression = preset
	}
	pattern, err := compile(expression)
	if err != nil {
		return nil, err
	}
	named := slices.DeleteFunc(slices.Clone(pattern.SubexpNames()), func(name string) bool { return name == "" })
	if len(named) == 0 {
		return nil, fmt.Errorf(`%q needs a named group, as in '(?P<percent>[\d.]+)%%'`, expression)
	}
	for _, name := range named {
		if !slices.Contains(groupNames, name) {
			return nil, fmt.Errorf("the group %q has no meaning; use %s", name, strings.Join(groupNames, ", "))
		}
	}
	return &patternTracker{pattern: pattern}, nil
}

func (t *patternTracker) Observe(lines []byte) {
	groups := lastMatch(t.pattern, lines)
	if groups == nil {
		return
	}
	text := func(name string) string {
		if i := t.pattern.SubexpIndex(name); i >= 0 {
			return string(groups[i])
		}
		return ""
	}
	// What does not parse is left out: a log line must never fail the work.
	size := func(name string) int64 { n, _ := ParseSize(text(name)); return n }
	number := func(name string) float64 { n, _ := strconv.ParseFloat(text(name), 64); return n }

	sample := Sample{
		ProcessedBytes: size("processed"), TransferredBytes: size("transferred"),
		ReadBytes: size("read"), TotalBytes: size("total"),
	}
	if left, err := time.ParseDuration(text("left")); err == nil {
		sample.Left = max(left, 0)
	}
	switch {
	case text("percent") != "":
		sample.Fraction = clamp(number("percent") / 100)
	case number("of") > 0:
		sample.Fraction = clamp(number("done") / number("of"))
	default:
		done := max(sample.ProcessedBytes, sample.TransferredBytes, sample.ReadBytes)
		sample.Fraction = OfBytes(done, sample.TotalBytes).Fraction
	}
	t.last = sample
}

func (t *patternTracker) Sample(Reading) Sample { return t.last }
