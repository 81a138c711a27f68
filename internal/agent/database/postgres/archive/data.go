package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

const (
	tableBlock        = 1
	largeObjectsBlock = 3
	offsetIsSet       = 2
	// endOfCopy follows the last row of a table.
	endOfCopy = "\\.\n\n\n"
)

// Scan reads the rest of the dump, and sets Rows in each table's data. It fails unless the data of every entry is there.
// If visit is not nil it is called for each table, and may read its rows in the text format of COPY.
func (r *Reader) Scan(visit func(data *Entry, rows io.Reader) error) error {
	awaited := map[int]*Entry{}
	for _, entry := range r.Entries {
		if entry.HasData {
			awaited[entry.ID] = entry
		}
	}
	for r.err == nil {
		if _, err := r.in.Peek(1); errors.Is(err, io.EOF) && len(awaited) == 0 {
			return nil
		}
		start := r.position
		kind, entry := r.byte(), awaited[r.int()]
		if entry == nil || kind != tableBlock && kind != largeObjectsBlock {
			r.fail(ErrFormat)
			break
		}
		delete(awaited, entry.ID)
		if entry.offset = start; kind == largeObjectsBlock {
			if err := r.scanLargeObjects(); err != nil {
				return err
			}
			continue
		}
		rows := &block{from: r}
		if visit != nil {
			if err := visit(entry, rows); err != nil && r.err == nil {
				return err
			}
		}
		rows.skip()
		entry.Rows = rows.lines - int64(bytes.Count([]byte(endOfCopy), newline))
	}
	return r.err
}

func (r *Reader) scanLargeObjects() error {
	for oid := r.int(); oid != 0; oid = r.int() {
		data := &block{from: r}
		if r.VisitLargeObject != nil {
			// pg_dump writes the oid as a signed number.
			if err := r.VisitLargeObject(uint32(oid), data); err != nil && r.err == nil {
				return err
			}
		}
		data.skip()
	}
	return nil
}

var newline = []byte{'\n'}

// block is a series of chunks, each after its length. pg_dump writes one for each row, and one for endOfCopy.
type block struct {
	from  *Reader
	left  int
	lines int64
	ended bool
}

// next returns up to limit bytes, or nothing at the end of the block or after a failure.
func (b *block) next(limit int) []byte {
	if b.left == 0 && !b.ended {
		b.left = b.from.int()
	}
	if b.ended = b.left <= 0; b.ended {
		return nil
	}
	data := b.from.peek(min(b.left, limit, bufferSize))
	b.left -= len(data)
	b.lines += int64(bytes.Count(data, newline))
	return data
}

func (b *block) skip() {
	for more := true; more; {
		more = len(b.next(bufferSize)) > 0
	}
}

// Read includes endOfCopy, which the server takes as the end of its input.
func (b *block) Read(into []byte) (n int, err error) {
	for n < len(into) {
		data := b.next(len(into) - n)
		if b.from.err != nil {
			return n, b.from.err
		}
		if len(data) == 0 {
			return n, io.EOF
		}
		n += copy(into[n:], data)
	}
	return n, nil
}

// WriteOffsets completes a copy of a dump that Scan has read. pg_dump cannot note where each table begins when it writes
// to a pipe, and each job of pg_restore would then read through the whole file to find its tables.
func (r *Reader) WriteOffsets(file io.WriterAt) error {
	for _, entry := range r.Entries {
		if !entry.HasData {
			continue
		}
		field := binary.LittleEndian.AppendUint64([]byte{offsetIsSet}, uint64(entry.offset))
		if _, err := file.WriteAt(field[:1+r.offsetSize], entry.offsetField); err != nil {
			return fmt.Errorf("indexing the dump: %w", err)
		}
	}
	return nil
}
