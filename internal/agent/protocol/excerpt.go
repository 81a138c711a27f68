package protocol

import (
	"bytes"
	"io"
	"slices"
)

// An excerpt fits into a ConfigMap beside the largest outputs.
const (
	excerptHead = 128 << 10
	excerptTail = 384 << 10
)

// Excerpt is the start and the end of a log.
type Excerpt struct {
	Head []byte `json:"head"`
	Tail []byte `json:"tail"`
	// Size is the size of the whole log.
	Size int64 `json:"size"`
}

func (e *Excerpt) add(text []byte) {
	if e.Size == int64(len(e.Head)) {
		n := min(len(text), excerptHead-len(e.Head))
		e.Head = append(e.Head, text[:n]...)
		e.Size += int64(n)
		text = text[n:]
	}
	e.Tail = append(e.Tail, text...)
	e.Size += int64(len(text))
	e.Tail = e.Tail[max(len(e.Tail)-excerptTail, 0):]
}

// moveTo treats what has been read so far as the end of a log of the given size.
func (e *Excerpt) moveTo(size int64) {
	if e.Size == int64(len(e.Head)+len(e.Tail)) {
		e.Tail = slices.Concat(e.Head, e.Tail)
	}
	e.Head, e.Size = nil, size
}

// Copy writes the log from offset on, and returns the offset to go on from.
func (e Excerpt) Copy(out io.Writer, offset int64) (int64, error) {
	var text bytes.Buffer
	if head := int64(len(e.Head)); offset < head {
		text.Write(e.Head[offset:])
		offset = head
	}
	tailStart := e.Size - int64(len(e.Tail))
	if offset < tailStart {
		text.Write(DroppedNotice(tailStart - offset))
		offset = tailStart
	}
	if offset < e.Size {
		text.Write(e.Tail[offset-tailStart:])
		offset = e.Size
	}
	_, err := text.WriteTo(out)
	return offset, err
}

// LastLines returns the end of the log, made fit for status.
func (e Excerpt) LastLines() []string { return lastLines(slices.Concat(e.Head, e.Tail)) }
