// Package progress turns what work reports into figures. It is pure: callers supply the time.
package progress

import (
	"math"
	"strconv"
	"time"
)

// State is the state of a phase, an action or an ActionSet, reduced to what its percentage depends on.
type State int

// The states.
const (
	NotStarted State = iota
	Running
	Succeeded
	Frozen
)

const (
	floor   = 10
	ceiling = 99
)

// Part is one phase's share of an action or a set.
type Part struct {
	Weight   int32
	Fraction float64
}

// Mean is the weighted mean of raw fractions.
func Mean(parts []Part) float64 {
	var done, total float64
	for _, part := range parts {
		done += float64(part.Weight) * clamp(part.Fraction)
		total += float64(part.Weight)
	}
	if total == 0 {
		return 0
	}
	return done / total
}

// Show is the percentage to display: it never falls, starts at 10 and is 100 only on success.
func Show(state State, before, fraction float64) float64 {
	switch state {
	case Succeeded:
		return 100
	case Running:
		return max(before, floor, min(ceiling, 100*clamp(fraction)))
	default:
		return before
	}
}

// FormatPercent writes a percentage as status holds it.
func FormatPercent(percent float64) string { return strconv.FormatFloat(percent, 'f', 2, 64) }

// ParsePercent reads a percentage from status. Anything else counts as zero.
func ParsePercent(text string) float64 {
	percent, _ := strconv.ParseFloat(text, 64)
	return 100 * clamp(percent/100)
}

// Interval is the least time between two progress writes for a phase of this age.
func Interval(age time.Duration) time.Duration {
	return min(max(age/60, time.Second), 15*time.Second)
}

func clamp(fraction float64) float64 {
	if math.IsNaN(fraction) {
		return 0
	}
	return min(max(fraction, 0), 1)
}
