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

// console turns what a job prints into whole, masked lines of the log. It never holds more than one line.
type console struct {
	mu      sync.Mutex
	log     io.WriteCloser
	masker  redact.Redactor
	observe func(lines []byte)

	pending  []byte
	skipping bool
	closed   bool
}

func newConsole(log io.WriteCloser, masker redact.Redactor) *console {
	return &console{log: log, masker: masker}
}

// share shows observe the same lines, unmasked. It must not keep them.
func (c *console) share(observe func(lines []byte)) {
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
		rest, c.skipping = rest[end+1:], false
	}
	if end := bytes.LastIndexAny(rest, "\r\n"); end >= 0 {
		c.pending = append(c.pending, rest[:end+1]...)
		c.emit(c.masker.Bytes(c.pending))
		rest = rest[end+1:]
	}
	if c.pending = append(c.pending, rest...); len(c.pending) > longestLine {
		c.emit(append(bytes.Clone(c.masker.Cut(c.pending)), cutNotice...))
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

func (c *console) emit(masked []byte) {
	if !c.closed {
		_, _ = c.log.Write(masked)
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
		c.emit(append(bytes.Clone(c.masker.Bytes(c.pending)), '\n'))
	}
	c.closed = true
	_ = c.log.Close()
}
