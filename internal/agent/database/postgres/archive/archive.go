// Package archive reads pg_dump's custom format, as PostgreSQL's pg_backup_archiver.c and pg_backup_custom.c write it.
// That spares a run of pg_restore for each question about a dump, and gives the dump's row counts with no second scan of the tables.
package archive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// The versions of the format that changed what is read here.
const (
	oldest          = 1<<8 | 12
	withAccess      = 1<<8 | 14 // entries name their table access method
	withCompression = 1<<8 | 15 // the header names an algorithm, not a level
	withKind        = 1<<8 | 16 // entries have a relkind
)

const (
	customFormat  = 1
	longestString = 1 << 30
	bufferSize    = 256 << 10
)

// ErrFormat means that a stream is no uncompressed dump in a known version of the custom format.
var ErrFormat = errors.New("it is not in a form of pg_dump's custom format that this version of Belay knows")

// Reader reads a dump from its start to its end.
type Reader struct {
	// VisitLargeObject, if it is set, is called by Scan for each large object, and may read its bytes.
	VisitLargeObject func(oid uint32, data io.Reader) error

	// DumpedBy is the version of the pg_dump that wrote it.
	DumpedBy string
	Entries  Entries

	in                           *bufio.Reader
	position                     int64
	version, intSize, offsetSize int
	// err is the first failure. After it, all reads return zero.
	err error
}

// Open reads the header and the table of contents. It may read ahead.
func Open(in io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(in, bufferSize)}
	r.readHeader()
	section := PreData
	for count := r.int(); count > 0 && r.err == nil; count-- {
		entry := r.readEntry()
		if entry.Section < PreData { // a comment or the like, which goes with what it follows
			entry.Section = section
		}
		if section = entry.Section; entry.IsGrant() {
			entry.Section = PostData
		}
		r.Entries = append(r.Entries, entry)
	}
	return r, r.err
}

func (r *Reader) readHeader() {
	head := r.bytes(len("PGDMP") + 6)
	if r.err != nil {
		return
	}
	r.version, r.intSize, r.offsetSize = int(head[5])<<8|int(head[6]), int(head[8]), int(head[9])
	if string(head[:5]) != "PGDMP" || r.version < oldest || r.intSize != 4 || r.offsetSize > 8 || head[10] != customFormat {
		r.fail(ErrFormat)
	}
	if r.version >= withCompression && r.byte() != 0 || r.version < withCompression && r.int() != 0 {
		r.fail(ErrFormat)
	}
	for range 7 { // the time
		r.int()
	}
	r.text() // the database
	r.text() // the server's version
	r.DumpedBy = r.text()
}

func (r *Reader) readEntry() *Entry {
	e := &Entry{ID: r.int(), HasData: r.int() != 0}
	r.text() // the catalog's oid
	r.text() // the object's oid
	e.Name, e.Kind, e.Section, e.SQL = r.text(), r.text(), Section(r.int()), r.text()
	r.text() // the statement that drops it
	e.Copy, e.Schema, e.Tablespace = r.text(), r.text(), r.text()
	if r.version >= withAccess {
		r.text()
	}
	if r.version >= withKind {
		r.int()
	}
	e.Owner = r.text()
	r.text() // WITH OIDS
	for need := r.text(); need != ""; need = r.text() {
		id, err := strconv.Atoi(need)
		if err != nil {
			r.fail(ErrFormat)
		}
		e.Needs = append(e.Needs, id)
	}
	e.offsetField = r.position
	r.bytes(1 + r.offsetSize)
	return e
}

func (r *Reader) fail(err error) {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = fmt.Errorf("it is cut short after %d bytes", r.position)
	}
	if r.err == nil {
		r.err = err
	}
}

// peek consumes up to bufferSize bytes. They are valid until the next read.
func (r *Reader) peek(size int) []byte {
	if r.err != nil {
		return nil
	}
	data, err := r.in.Peek(size)
	if err != nil {
		r.fail(err)
		return nil
	}
	_, _ = r.in.Discard(size) // they are buffered
	r.position += int64(size)
	return data
}

func (r *Reader) bytes(size int) (data []byte) {
	for len(data) < size && r.err == nil {
		data = append(data, r.peek(min(size-len(data), bufferSize))...)
	}
	return data
}

func (r *Reader) byte() byte {
	if data := r.peek(1); data != nil {
		return data[0]
	}
	return 0
}

// int reads a sign, and four bytes with the lowest first.
func (r *Reader) int() int {
	data := r.peek(5)
	if data == nil {
		return 0
	}
	value := int(data[1]) | int(data[2])<<8 | int(data[3])<<16 | int(data[4])<<24
	if data[0] != 0 {
		return -value
	}
	return value
}

// text returns "" for NULL, whose length is -1.
func (r *Reader) text() string {
	size := r.int()
	if size > longestString {
		r.fail(ErrFormat)
	}
	return string(r.bytes(size))
}
