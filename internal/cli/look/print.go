package look

import (
	"bufio"
	"cmp"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/cli/env"
)

// printer prints the lines of an answer as they come, as text or in the user's format.
type printer[T any] struct {
	out *bufio.Writer
	// list is nil for text.
	list   *env.ListPrinter[*T]
	asText func(io.Writer, *T) error
	count  int
}

func newPrinter[T any](e *env.Env, format cmdline.Format, asText func(io.Writer, *T) error) *printer[T] {
	p := &printer[T]{out: bufio.NewWriter(e.Out), asText: asText}
	if format.Structured() {
		p.list = &env.ListPrinter[*T]{Out: p.out, Format: format}
	}
	return p
}

func (p *printer[T]) print(line *T) error {
	if line == nil {
		return nil // a newer worker may have more to say
	}
	p.count++
	if p.list != nil {
		return p.list.Print(line)
	}
	return p.asText(p.out, line)
}

// end takes the error of the answer. A list stays open unless that is nil.
func (p *printer[T]) end(err error) error {
	if err == nil && p.list != nil {
		err = p.list.End()
	}
	return cmp.Or(err, p.out.Flush())
}

// quoted puts text into quotes, with escapes, if it has anything that could control a terminal, break a line or hide.
func quoted(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return strconv.Quote(text)
}
