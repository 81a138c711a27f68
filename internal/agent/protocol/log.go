package protocol

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"
)

// A log is files named by the offset of their first byte. The first and the
// last two are kept, so it is bounded and a reader can tell what is missing.
const (
	logPrefix   = "log."
	segmentSize = 2 << 20
	tailLines   = 10
	tailWidth   = 400
)

// Log writes a worker's log. A full disk loses log lines, and never fails the work.
type Log struct {
	dir             Dir
	file            *os.File
	previous, start int64
	end             int64
}

// NewLog begins the log.
func (d Dir) NewLog() *Log { return &Log{dir: d} }

func (d Dir) segment(start int64) string { return d.Path(fmt.Sprintf("%s%016d", logPrefix, start)) }

func (l *Log) Write(data []byte) (int, error) {
	if l.file == nil || l.end-l.start >= segmentSize {
		_ = l.Close()
		if l.previous > 0 {
			_ = os.Remove(l.dir.segment(l.previous))
		}
		l.previous, l.start = l.start, l.end
		l.file, _ = os.OpenFile(l.dir.segment(l.start), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	}
	written, _ := l.file.Write(data)
	l.end += int64(written)
	return len(data), nil
}

// Close ends the log.
func (l *Log) Close() error { return l.file.Close() }

// CopyLog writes the log from offset on, and returns the offset to go on from.
func (d Dir) CopyLog(out io.Writer, offset int64) (int64, error) {
	starts, err := d.segments()
	if err != nil {
		return offset, err
	}
	for _, start := range starts {
		if info, err := os.Stat(d.segment(start)); err == nil && start+info.Size() <= offset {
			continue
		}
		data, err := os.ReadFile(d.segment(start))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return offset, err
		}
		if start > offset {
			_, _ = out.Write(DroppedNotice(start - offset))
		}
		if _, err := out.Write(data[max(offset-start, 0):]); err != nil {
			return offset, err
		}
		offset = start + int64(len(data))
	}
	return offset, nil
}

func (d Dir) segments() ([]int64, error) {
	entries, err := os.ReadDir(string(d))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var starts []int64
	for _, entry := range entries {
		digits, isLog := strings.CutPrefix(entry.Name(), logPrefix)
		if start, err := strconv.ParseInt(digits, 10, 64); isLog && err == nil {
			starts = append(starts, start)
		}
	}
	return starts, nil
}

// LastLines returns the end of the log, made fit for status.
func (d Dir) LastLines() []string {
	starts, _ := d.segments()
	var text []byte
	for _, start := range starts[max(len(starts)-2, 0):] {
		data, _ := os.ReadFile(d.segment(start))
		text = append(text, data...)
	}
	return lastLines(text)
}

// DroppedNotice is the line that stands for a gap in a log.
func DroppedNotice(count int64) []byte {
	return fmt.Appendf(nil, "[%d bytes of the log were dropped]\n", count)
}

func lastLines(text []byte) []string {
	var lines []string
	for len(text) > 0 && len(lines) < tailLines {
		start := bytes.LastIndexAny(text, "\r\n")
		line := bytes.TrimRight(text[start+1:], " \t")
		if len(line) > 0 && !bytes.HasPrefix(line, []byte(OutputMarker)) { // Status has the outputs elsewhere.
			lines = append([]string{Printable(string(line), tailWidth)}, lines...)
		}
		text = text[:max(start, 0)]
	}
	return lines
}

// Printable cuts text to about width bytes, and takes out what could control a terminal.
func Printable(text string, width int) string {
	if len(text) > width {
		text = strings.ToValidUTF8(text[:width], "") + "…"
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}
