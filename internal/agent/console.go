package agent

import (
	"bytes"
	"io"
	"sync"

	"belay.dev/belay/internal/base/redact"
)

const (
	longestLine = 64 << 10
	cutNotice   = " [line cut]\n"
)

// console turns what a job prints into whole, redacted lines of the log. It never holds more than one line.
type console struct {
	mu       sync.Mutex
	log      io.WriteCloser
	redactor redact.Redactor
	observe  func(lines []byte)

	pending  []byte
	skipping bool
	closed   bool
}

func newConsole(log io.WriteCloser, redactor redact.Redactor) *console {
	return &console{log: log, redactor: redactor}
}

// setObserver passes the same lines to observe, without redaction. observe must not keep them.
func (c *console) setObserver(observe func(lines []byte)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.observe = observe
}

func (c *console) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rest := data
	if c.skipping {
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			return len(data), nil
		}
		rest = rest[end+1:]
		c.skipping = false
	}
	if end := bytes.LastIndexAny(rest, "\r\n"); end >= 0 {
		c.pending = append(c.pending, rest[:end+1]...)
		c.emit(c.redactor.Bytes(c.pending))
		rest = rest[end+1:]
	}
	c.pending = append(c.pending, rest...)
	if len(c.pending) > longestLine {
		c.emit(append(bytes.Clone(c.redactor.Cut(c.pending)), cutNotice...))
		c.skipping = true
	}
	return len(data), nil
}

// unfinished is the line that has no end yet, such as a status line that waits to be redrawn.
func (c *console) unfinished() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Clone(c.pending)
}

func (c *console) emit(redacted []byte) {
	if !c.closed {
		_, _ = c.log.Write(redacted)
		if c.observe != nil {
			c.observe(c.pending)
		}
	}
	c.pending = c.pending[:0]
}

// Close writes out an unfinished line, and drops whatever comes later.
func (c *console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) > 0 {
		c.emit(append(bytes.Clone(c.redactor.Bytes(c.pending)), '\n'))
	}
	c.closed = true
	_ = c.log.Close()
}
