package overview

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"k8s.io/apimachinery/pkg/util/duration"

	"belay.dev/belay/api/v1alpha1"
)

// Size formats a number of bytes.
func Size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// Relative formats a time as "3h ago" or "in 5m". The zero time is the empty string.
func Relative(t, now time.Time) string {
	switch ahead := t.Sub(now); {
	case t.IsZero():
		return ""
	case ahead >= time.Second:
		return "in " + duration.HumanDuration(ahead)
	default:
		return duration.HumanDuration(max(-ahead, 0)) + " ago"
	}
}

// Detail describes the step that an action is at.
func Detail(action *v1alpha1.ActionStatus) string {
	for _, step := range action.Steps() {
		switch {
		case step.State != v1alpha1.StateRunning:
		case step.RetryTime != nil && step.Error != nil:
			return fmt.Sprintf("%s: attempt %d failed, trying again (%s)", step.Name, step.Attempts, step.Error.Message)
		case step.Waiting != nil:
			return step.Name + ": " + step.Waiting.Message
		default:
			return strings.TrimSpace(step.Name + "  " + Figures(step.Progress))
		}
	}
	if action.State == v1alpha1.StateRunning {
		return ""
	}
	return string(action.State)
}

// Figures says how much a phase has moved, how fast, and how long it has left.
func Figures(figures v1alpha1.Progress) string {
	stats := figures.ExtraStats
	about := ""
	if figures.Estimated {
		about = "~"
	}
	var parts []string
	switch done := cmp.Or(stats.ProcessedBytes, stats.TransferredBytes); {
	case done == 0 && stats.ReadBytes > 0:
		parts = append(parts, Size(stats.ReadBytes)+" read back")
	case done > 0 && stats.TotalBytes > 0:
		parts = append(parts, Size(done)+" of "+about+Size(stats.TotalBytes))
	case done > 0:
		parts = append(parts, Size(done))
	}
	if figures.BytesPerSecond > 0 {
		parts = append(parts, Size(figures.BytesPerSecond)+"/s")
	}
	if figures.TimeLeft != "" {
		parts = append(parts, about+figures.TimeLeft+" left")
	}
	return strings.Join(parts, "  ")
}
