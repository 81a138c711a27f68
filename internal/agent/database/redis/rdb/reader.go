// Package rdb reads the snapshots of Redis and Valkey as a stream, in constant memory.
// It finds where each key begins and ends, and passes values on byte for byte in the form that RESTORE takes.
package rdb

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
)

// ErrUnknown means that a snapshot has something that this package cannot follow, though its checksum fits. A newer server may have written it.
var ErrUnknown = errors.New("the snapshot has a format that Belay does not know")

// These opcodes appear in the position that otherwise holds the type of a value.
const (
	opSlotInfo     = 244
	opFunction     = 245
	opModuleData   = 247
	opIdle         = 248
	opFrequency    = 249
	opAux          = 250
	opResize       = 251
	opExpiryMillis = 252
	opSelect       = 254
	opEnd          = 255
)

// Format is what the header of a snapshot says.
type Format struct {
	// Valkey means Valkey's own format, which it writes from version 9 on.
	Valkey  bool
	Version uint16
}

const headerSize = 9

var header = regexp.MustCompile(`^(?:REDIS(\d{4})|VALKEY(\d{3}))$`)

// Key describes one key. The reader reuses it for the next.
type Key struct {
	Database int
	Name     []byte
	// Expiry is in milliseconds since 1970, or 0 for none.
	Expiry int64
	// Idle, in seconds, and Frequency are what eviction goes by. They are -1 if the snapshot lacks them.
	Idle, Frequency int64
	// ExpiringFields means a hash that is gone once all of its fields have expired.
	ExpiringFields bool
	// OfModule means that only a module can load the value.
	OfModule bool
}

// Size is that of a key's value.
type Size struct {
	// Payload is the length of what Reader.Value writes.
	Payload int64
	// Weight is a rough estimate of the memory that a server needs for the key.
	Weight int64
}

// Reader goes through the keys of a snapshot.
type Reader struct {
	Format Format

	in        input
	key       Key
	kind      byte
	unread    bool
	functions bytes.Buffer
	// tapFor, if it is set, says where the bytes of a database go, or for -1 all others.
	tapFor func(database int) io.Writer
}

// NewReader returns a Reader for a snapshot. It reads nothing yet.
func NewReader(from io.Reader) *Reader {
	return &Reader{in: input{from: &body{in: bufio.NewReaderSize(from, bufferSize)}, buffer: make([]byte, 0, bufferSize)}}
}

// Next moves to the next key. It returns io.EOF after the last, and only if the snapshot is whole.
func (r *Reader) Next() (*Key, error) {
	if r.in.consumed() == 0 {
		r.readHeader()
	}
	if r.unread {
		r.in.skipValue(r.Format, r.kind)
	}
	r.unread, r.key = false, Key{Database: r.key.Database, Name: r.key.Name[:0], Idle: -1, Frequency: -1}
	for r.in.err == nil && !r.unread {
		r.readItem()
	}
	if r.in.err != nil {
		return nil, r.failure()
	}
	return &r.key, nil
}

func (r *Reader) readHeader() {
	r.route(-1)
	match := header.FindSubmatch(r.in.bytes(nil, headerSize))
	if match == nil {
		r.in.fail(errors.New("this is not a snapshot of Redis or Valkey"))
		return
	}
	version, _ := strconv.Atoi(string(match[1]) + string(match[2])) // they are digits
	r.Format = Format{Valkey: match[2] != nil, Version: uint16(version)}
}

func (r *Reader) route(database int) {
	if r.tapFor != nil {
		r.in.setTap(r.tapFor(database))
	}
}

func (r *Reader) readItem() {
	in := &r.in
	op := in.peek()
	if op == opSelect || op == opAux || op == opModuleData || op == opFunction || op == opEnd {
		r.route(-1)
	} else {
		r.route(r.key.Database)
	}
	if op == opFunction && r.tapFor == nil {
		in.setTap(&r.functions)
		defer in.setTap(nil)
	}
	in.byte()
	switch op {
	case opSelect:
		r.key.Database = int(int32(in.length()))
	case opExpiryMillis:
		r.key.Expiry = max(int64(in.littleEndian(timeSize)), 1)
	case opIdle:
		r.key.Idle = int64(in.length())
	case opFrequency:
		r.key.Frequency = int64(in.byte())
	case opAux:
		in.skipPair()
	case opResize:
		in.skipLengths(2)
	case opSlotInfo:
		in.skipLengths(3)
	case opModuleData:
		in.skipModuleData()
	case opFunction:
		in.skipString()
	case opEnd:
		r.readEnd()
	default:
		r.readName(op)
	}
}

func (r *Reader) readName(kind byte) {
	if kind > redisStream5 {
		r.in.unknown("the type %d", kind)
	}
	r.kind, r.unread, r.key.Name = kind, true, r.in.string(r.key.Name)
	r.key.ExpiringFields, r.key.OfModule = r.Format.hasExpiringFields(kind), kind == typeModule
}

func (r *Reader) readEnd() {
	r.in.setTap(nil)
	more, err := io.Copy(io.Discard, r.in.from)
	r.in.fail(err)
	if more > 0 || r.in.position < len(r.in.buffer) {
		r.in.unknown("data after the end")
	}
	r.in.fail(io.EOF)
}

// failure distinguishes an unknown format from a damaged snapshot, by reading on to the checksum.
func (r *Reader) failure() error {
	if errors.Is(r.in.err, ErrUnknown) {
		if _, err := io.Copy(io.Discard, r.in.from); err != nil {
			r.in.err = err
		}
	}
	return r.in.err
}

// Value writes the value of the current key as DUMP would give it. With a nil writer it only measures it.
func (r *Reader) Value(out io.Writer) (Size, error) {
	start, weight := r.in.consumed(), r.in.weight
	var payload *summer
	if out != nil {
		payload = &summer{out: out}
		_, r.in.err = payload.Write([]byte{r.kind})
		r.in.setTap(payload)
	}
	r.in.skipValue(r.Format, r.kind)
	r.unread = false
	if out != nil {
		r.in.setTap(nil)
		if r.in.err == nil {
			r.in.err = r.Format.endPayload(payload)
		}
	}
	return Size{Payload: r.in.consumed() - start + payloadFrame, Weight: r.in.weight - weight + int64(len(r.key.Name)) + stringOverhead}, r.failure()
}

// payloadFrame is the type before a value, and the version and checksum after it.
const payloadFrame = 1 + 2 + checksumSize

func (f Format) endPayload(payload *summer) error {
	if _, err := payload.Write(binary.LittleEndian.AppendUint16(nil, f.Version)); err != nil {
		return err
	}
	return payload.writeChecksum()
}

// Functions returns the libraries that were passed so far, as FUNCTION DUMP would give them, or nil if there are none.
func (r *Reader) Functions() []byte {
	if r.functions.Len() == 0 {
		return nil
	}
	var out bytes.Buffer
	payload := &summer{out: &out}
	_, _ = payload.Write(r.functions.Bytes()) // a Buffer does not fail
	_ = r.Format.endPayload(payload)
	return out.Bytes()
}

// Filter copies a snapshot without the keys of some databases, and gives it a new checksum.
func Filter(out io.Writer, from io.Reader, keep func(database int) bool) error {
	buffered := bufio.NewWriterSize(out, bufferSize)
	copied, reader := &summer{out: buffered}, NewReader(from)
	reader.tapFor = func(database int) io.Writer {
		if database < 0 || keep(database) {
			return copied
		}
		return nil
	}
	for {
		if _, err := reader.Next(); errors.Is(err, io.EOF) {
			return errors.Join(copied.writeChecksum(), buffered.Flush())
		} else if err != nil {
			return fmt.Errorf("leaving out databases: %w", err)
		}
	}
}
