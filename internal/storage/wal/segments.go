// Package wal keeps PostgreSQL's write-ahead log in restic repositories, and finds the moments that it can recover.
// docs/architecture.md states the format.
package wal

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Position is a byte's place in the WAL, which PostgreSQL calls an LSN.
type Position uint64

func (p Position) String() string { return fmt.Sprintf("%X/%X", uint64(p>>32), uint32(p)) }

// ParsePosition reads the form of String.
func ParsePosition(text string) (Position, error) {
	var high, low uint32
	_, err := fmt.Sscanf(text, "%X/%X", &high, &low)
	return Position(high)<<32 | Position(low), err
}

// Layout says in which files a server has the WAL of one timeline.
type Layout struct {
	Timeline    uint32   `json:"timeline"`
	SegmentSize Position `json:"segmentSize"`
}

// Segment returns the name of the file that has a position.
func (l Layout) Segment(p Position) string {
	return fmt.Sprintf("%08X%08X%08X", l.Timeline, uint64(p>>32), uint64(Position(uint32(p))/l.SegmentSize))
}

// Offset returns a position's place in its file.
func (l Layout) Offset(p Position) int64 { return int64(p % l.SegmentSize) }

// Start returns where the segment of a position begins.
func (l Layout) Start(p Position) Position { return p - p%l.SegmentSize }

// Next returns where the segment after that of a position begins.
func (l Layout) Next(p Position) Position { return l.Start(p) + l.SegmentSize }

// History returns the name of the file that says where a timeline has branched off.
func History(timeline uint32) string { return fmt.Sprintf("%08X.history", timeline) }

// piece returns the name under which the archive has bytes of one segment, from a position on.
func (l Layout) piece(p Position) string { return fmt.Sprintf("%s.%08X", l.Segment(p), l.Offset(p)) }

func (l Layout) parsePiece(name string) (_ Position, isPiece bool) {
	var timeline, high, segment, offset uint32
	_, err := fmt.Sscanf(name, "%08X%08X%08X.%08X", &timeline, &high, &segment, &offset)
	return Position(high)<<32 + Position(segment)*l.SegmentSize + Position(offset), err == nil && timeline == l.Timeline
}

// Segments is a directory of segment files.
type Segments struct {
	Layout
	Dir string
	// Branches are the later timelines that a recovery follows. The segment in which one begins has all earlier bytes too.
	Branches []Chain
}

// fileAt returns the name of the file that a recovery reads a position from.
func (s Segments) fileAt(p Position) string {
	layout := s.Layout
	for _, branch := range s.Branches {
		if s.Start(branch.Branch) <= p {
			layout = branch.Layout
		}
	}
	return layout.Segment(p)
}

// WriteHistory adds the history files of the branches, and returns the last timeline.
func (s Segments) WriteHistory() (timeline uint32, _ error) {
	timeline = s.Timeline
	history, _ := os.ReadFile(filepath.Join(s.Dir, History(timeline))) // the first timeline has none
	for _, branch := range s.Branches {
		timeline, history = branch.Timeline, fmt.Appendf(history, "%d\t%s\tno reason recorded\n", branch.Parent, branch.Branch)
		if err := os.WriteFile(filepath.Join(s.Dir, History(timeline)), history, 0o600); err != nil {
			return 0, err
		}
	}
	return timeline, nil
}

// ParseHistory returns the timeline that a history file's own has branched off, and where. Both are 0 if it names none.
func ParseHistory(content []byte) (parent uint32, branch Position) {
	lines := strings.Split(strings.TrimSpace(string(content)), "\n")
	var position string
	_, _ = fmt.Sscan(lines[len(lines)-1], &parent, &position)
	branch, _ = ParsePosition(position)
	return parent, branch
}

// write puts bytes into their segment, which gets its full size, since the server takes no other.
func (s Segments) write(at Position, data io.Reader) error {
	file, err := os.OpenFile(filepath.Join(s.Dir, s.Segment(at)), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.NewOffsetWriter(file, s.Offset(at)), data)
	return errors.Join(err, file.Truncate(int64(s.SegmentSize)), file.Close())
}
