package env

import (
	"bytes"
	"slices"
	"testing"
)

func TestEscapingWriter(t *testing.T) {
	for text, want := range map[string]string{
		"plain\ttext, größer \ufffd\n": "plain\ttext, größer \ufffd\n",
		"\x1b]0;title\a\x1b[2J\b":      `\x1b]0;title\x07\x1b[2J\x08`,
		"\u009b2J and \x9b2J":          `\x9b2J and \x9b2J`,
		"10%\r20%\r\nend\n\n":          "10%\n20%\nend\n\n",
	} {
		// A character may be divided between two writes.
		for _, size := range []int{1, len(text)} {
			var got bytes.Buffer
			writer := &escapingWriter{out: &got}
			for piece := range slices.Chunk([]byte(text), size) {
				_, _ = writer.Write(piece)
			}
			if got.String() != want {
				t.Errorf("%q in pieces of %d gives %q, want %q", text, size, got.String(), want)
			}
		}
	}
}
