package env

import (
	"fmt"
	"io"
	"sync"
	"unicode"
	"unicode/utf8"
)

// EscapeOnTerminal wraps a terminal, so that text from users' programs and data cannot control it. Every command writes through it.
// A file or a pipe gets the bytes as they are.
func EscapeOnTerminal(stream io.Writer) io.Writer {
	if !IsTerminal(stream) {
		return stream
	}
	return &escapingWriter{out: stream}
}

// escapingWriter spells out control characters, such as \x1b, and bytes that are not UTF-8. Tabs and line breaks pass.
type escapingWriter struct {
	out io.Writer

	mu sync.Mutex
	// partial is the start of a character that the next write completes.
	partial []byte
	// afterReturn means that the last character was a carriage return, which has ended the line already.
	afterReturn bool
}

func (w *escapingWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	text := make([]byte, 0, len(data))
	w.partial = append(w.partial, data...)
	for utf8.FullRune(w.partial) {
		r, size := utf8.DecodeRune(w.partial)
		switch {
		case r == '\n' && w.afterReturn:
		case r == '\n' || r == '\r': // a carriage return would let a line overwrite the one before
			text = append(text, '\n')
		case r == utf8.RuneError && size == 1:
			text = fmt.Appendf(text, `\x%02x`, w.partial[0])
		case unicode.IsControl(r) && r != '\t':
			text = fmt.Appendf(text, `\x%02x`, r)
		default:
			text = append(text, w.partial[:size]...)
		}
		w.partial = w.partial[size:]
		w.afterReturn = r == '\r'
	}
	if _, err := w.out.Write(text); err != nil {
		return 0, err
	}
	return len(data), nil
}
