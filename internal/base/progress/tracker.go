package progress

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"

	"belay.dev/belay/internal/base/budget"
)

// Spec chooses a tracker. At most one field is set; with none, only streams are measured.
type Spec struct {
	Bytes      *BytesSpec  `json:"bytes,omitempty"`
	Duration   string      `json:"duration,omitempty"`
	Milestones []Milestone `json:"milestones,omitempty"`
	Pattern    string      `json:"pattern,omitempty"`
}

// BytesSpec counts bytes against a total: from the log, from a file, or else from streams.
type BytesSpec struct {
	Total string `json:"total,omitempty"`
	Match string `json:"match,omitempty"`
	File  string `json:"file,omitempty"`
}

// Milestone is a log line that marks a percentage.
type Milestone struct {
	Match   string `json:"match"`
	Percent int32  `json:"percent"`
}

// Reading is what the agent measures for a tracker, besides the log.
type Reading struct {
	Elapsed time.Duration
	// Streamed is the progress of the phase's kando streams.
	Streamed Sample
	// FileSize is the size of BytesSpec.File.
	FileSize int64
	// LastSize is how many bytes the phase counted in its last successful run.
	LastSize int64
}

// Tracker follows one phase.
type Tracker interface {
	// Observe reads whole lines of output.
	Observe(lines []byte)
	Sample(Reading) Sample
}

// NewTracker builds the tracker that spec describes.
func NewTracker(spec Spec) (Tracker, error) {
	chosen := 0
	for _, set := range []bool{spec.Bytes != nil, spec.Duration != "", spec.Milestones != nil, spec.Pattern != ""} {
		if set {
			chosen++
		}
	}
	switch {
	case chosen > 1:
		return nil, errors.New("set only one of bytes, duration, milestones and pattern")
	case spec.Bytes != nil:
		return newBytesTracker(*spec.Bytes)
	case spec.Duration != "":
		expected, err := budget.Parse(spec.Duration)
		return durationTracker{expected}, err
	case spec.Milestones != nil:
		return newMilestoneTracker(spec.Milestones)
	case spec.Pattern != "":
		return newPatternTracker(spec.Pattern)
	default:
		return &bytesTracker{}, nil
	}
}

type durationTracker struct{ expected time.Duration }

func (durationTracker) Observe([]byte) {}

func (t durationTracker) Sample(reading Reading) Sample {
	return Sample{
		Fraction:       clamp(float64(reading.Elapsed) / float64(t.expected)),
		Left:           max(t.expected-reading.Elapsed, 0),
		Estimated:      true,
		ProcessedBytes: reading.Streamed.ProcessedBytes,
	}
}

type milestoneTracker struct {
	matches  []*regexp.Regexp
	percents []int32
	reached  int32
}

func newMilestoneTracker(milestones []Milestone) (Tracker, error) {
	tracker := &milestoneTracker{}
	for _, milestone := range milestones {
		if milestone.Match == "" || milestone.Percent < 1 || milestone.Percent > 100 {
			return nil, fmt.Errorf("the milestone %q needs a match and a percent from 1 to 100", milestone.Match)
		}
		match, err := compile(milestone.Match)
		if err != nil {
			return nil, err
		}
		tracker.matches = append(tracker.matches, match)
		tracker.percents = append(tracker.percents, milestone.Percent)
	}
	return tracker, nil
}

func (t *milestoneTracker) Observe(lines []byte) {
	for line := range bytes.FieldsFuncSeq(lines, endsLine) {
		for i, match := range t.matches {
			if t.percents[i] > t.reached && match.Match(line) {
				t.reached = t.percents[i]
			}
		}
	}
}

func (t *milestoneTracker) Sample(reading Reading) Sample {
	return Sample{Fraction: float64(t.reached) / 100, ProcessedBytes: reading.Streamed.ProcessedBytes}
}

type bytesTracker struct {
	total    int64
	match    *regexp.Regexp
	fromFile bool
	logged   int64
}

func newBytesTracker(spec BytesSpec) (Tracker, error) {
	tracker := &bytesTracker{fromFile: spec.File != ""}
	var err error
	if spec.Total != "" {
		if tracker.total, err = ParseSize(spec.Total); err != nil {
			return nil, err
		}
	}
	if spec.Match == "" {
		return tracker, nil
	}
	if tracker.fromFile {
		return nil, errors.New("set only one of bytes.match and bytes.file")
	}
	if tracker.match, err = compile(spec.Match); err != nil {
		return nil, err
	}
	if tracker.match.NumSubexp() == 0 {
		return nil, fmt.Errorf(`%q needs a group around the byte count, as in 'copied (\d+)'`, spec.Match)
	}
	return tracker, nil
}

func (t *bytesTracker) Observe(lines []byte) {
	if t.match == nil {
		return
	}
	if groups := lastMatch(t.match, lines); groups != nil {
		if size, err := ParseSize(string(groups[1])); err == nil {
			t.logged = size
		}
	}
}

func (t *bytesTracker) Sample(reading Reading) Sample {
	done, total := reading.Streamed.ProcessedBytes, t.total
	switch {
	case t.match != nil:
		done = t.logged
	case t.fromFile:
		done = reading.FileSize
	case total == 0:
		total = reading.Streamed.TotalBytes
	}
	switch {
	case total > 0:
		return OfBytes(done, total)
	case done > 0:
		return ofStream(done, reading.LastSize)
	default:
		return Sample{}
	}
}

// endsLine reports whether r ends a line. A carriage return does, because tools redraw their status line with it.
func endsLine(r rune) bool { return r == '\n' || r == '\r' }

func lastMatch(pattern *regexp.Regexp, lines []byte) [][]byte {
	for len(lines) > 0 {
		start := bytes.LastIndexFunc(lines, endsLine)
		if groups := pattern.FindSubmatch(lines[start+1:]); groups != nil {
			return groups
		}
		lines = lines[:max(start, 0)]
	}
	return nil
}

func compile(expression string) (*regexp.Regexp, error) {
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return nil, fmt.Errorf("%q is not a regular expression: %w", expression, err)
	}
	return pattern, nil
}

// ParseSize reads a size such as 4096 or 1.5 GiB.
func ParseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > 1<<62 {
		return 0, fmt.Errorf("%q is not a size; write it like 4096, 20KiB or 1.5GB", text)
	}
	return int64(size), nil
}
