package protocol

import (
	"bytes"
	"io"
)

// Lines keeps streams that share a log from cutting into each other's outputs and secrets.
type Lines struct {
	out     io.Writer
	pending []byte
}

// NewLines writes to out, which has to take each write in one piece.
func NewLines(out io.Writer) *Lines { return &Lines{out: out} }

func (w *Lines) Write(data []byte) (int, error) {
	const longestLine = 2 << 20 // above that of the largest output
	w.pending = append(w.pending, data...)
	end := bytes.LastIndexAny(w.pending, "\r\n") + 1
	if len(w.pending) > longestLine {
		end = len(w.pending)
	}
	_, err := w.out.Write(w.pending[:end])
	w.pending = append(w.pending[:0], w.pending[end:]...)
	return len(data), err
}

// Finish ends the last line.
func (w *Lines) Finish() {
	if len(w.pending) > 0 {
		_, _ = w.Write([]byte("\n"))
	}
}
