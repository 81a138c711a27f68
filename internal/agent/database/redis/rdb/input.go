package rdb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// input reads the format's lengths and strings. After its first error it returns zeros, so a caller checks once.
type input struct {
	from     io.Reader
	buffer   []byte
	position int
	// offset is how many bytes came before the buffer.
	offset int64
	// tap is given all that is consumed, from tapped on.
	tap    io.Writer
	tapped int
	// weight adds up the uncompressed size of all strings, and what a server needs to hold each.
	weight int64
	err    error
}

// stringOverhead is roughly what a server needs for one string beside its bytes.
const stringOverhead = 32

func (in *input) fail(err error) {
	if in.err == nil {
		in.err = err
	}
}

func (in *input) unknown(format string, args ...any) {
	in.fail(fmt.Errorf("%w: %s at byte %d", ErrUnknown, fmt.Sprintf(format, args...), in.consumed()))
}

func (in *input) consumed() int64 { return in.offset + int64(in.position) }

// setTap writes the pending bytes to the old tap, and then sets the new tap, which may be nil.
func (in *input) setTap(tap io.Writer) {
	if in.tap != nil && in.err == nil {
		_, in.err = in.tap.Write(in.buffer[in.tapped:in.position])
	}
	in.tap, in.tapped = tap, in.position
}

// fill reports whether the buffer has a byte to consume.
func (in *input) fill() bool {
	for in.position == len(in.buffer) && in.err == nil {
		in.setTap(in.tap)
		n, err := in.from.Read(in.buffer[:cap(in.buffer)])
		in.offset, in.buffer, in.position, in.tapped = in.consumed(), in.buffer[:n], 0, 0
		if errors.Is(err, io.EOF) {
			in.unknown("an early end")
		}
		in.fail(err)
	}
	return in.err == nil
}

func (in *input) peek() byte {
	if !in.fill() {
		return 0
	}
	return in.buffer[in.position]
}

func (in *input) byte() byte {
	b := in.peek()
	if in.err == nil {
		in.position++
	}
	return b
}

// next consumes up to most bytes. They are valid until the next call.
func (in *input) next(most uint64) []byte {
	if !in.fill() {
		return nil
	}
	data := in.buffer[in.position:]
	data = data[:min(uint64(len(data)), most)]
	in.position += len(data)
	return data
}

func (in *input) skip(size uint64) {
	for size > 0 && in.err == nil {
		size -= uint64(len(in.next(size)))
	}
}

// bytes appends size bytes to a slice. The slice grows only as data arrives, so a wrong size costs no memory.
func (in *input) bytes(to []byte, size uint64) []byte {
	for size > 0 && in.err == nil {
		data := in.next(size)
		to, size = append(to, data...), size-uint64(len(data))
	}
	return to
}

func (in *input) littleEndian(size uint64) uint64 {
	var number [8]byte
	in.bytes(number[:0], size)
	return binary.LittleEndian.Uint64(number[:])
}

func (in *input) length() uint64 {
	var number [8]byte
	switch first := in.byte(); {
	case first < 0x40:
		return uint64(first)
	case first < 0x80:
		return uint64(first&0x3f)<<8 | uint64(in.byte())
	case first == 0x80:
		in.bytes(number[4:4], 4)
	case first == 0x81:
		in.bytes(number[:0], 8)
	default:
		in.unknown("a length that begins with %#x", first)
	}
	return binary.BigEndian.Uint64(number[:])
}

func (in *input) skipLengths(count int) {
	for range count {
		in.length()
	}
}

// repeat reads a count, and calls item as often.
func (in *input) repeat(item func()) {
	for count := in.length(); count > 0 && in.err == nil; count-- {
		item()
	}
}

// A string that is not a length and bytes begins with one of these.
const (
	stringInt8       = 0xc0
	stringInt32      = 0xc2
	stringCompressed = 0xc3
)

func (in *input) skipString() {
	var stored, size uint64
	switch first := in.peek(); {
	case first >= stringInt8 && first <= stringInt32:
		stored = 1 << (in.byte() - stringInt8)
	case first == stringCompressed:
		in.byte()
		stored, size = in.length(), in.length()
	default:
		stored = in.length()
		size = stored
	}
	in.skip(stored)
	in.weight += int64(size) + stringOverhead
}

// string appends a string to a slice.
func (in *input) string(to []byte) []byte {
	switch first := in.peek(); {
	case first >= stringInt8 && first <= stringInt32:
		size := uint64(1) << (in.byte() - stringInt8)
		unused := 64 - 8*size
		return strconv.AppendInt(to, int64(in.littleEndian(size)<<unused)>>unused, 10)
	case first == stringCompressed:
		in.byte()
		stored, size := in.length(), in.length()
		plain, valid := decompress(in.bytes(nil, stored))
		if !valid || uint64(len(plain)) != size {
			in.unknown("a compressed string")
		}
		return append(to, plain...)
	}
	return in.bytes(to, in.length())
}

// decompress undoes LZF, which is a series of literal runs and of references to earlier output.
func decompress(data []byte) (plain []byte, valid bool) {
	for len(data) > 1 {
		control := int(data[0])
		data = data[1:]
		size := control >> 5
		if size == 0 {
			if control >= len(data) {
				return nil, false
			}
			plain, data = append(plain, data[:control+1]...), data[control+1:]
			continue
		}
		if size == 7 {
			size, data = size+int(data[0]), data[1:]
		}
		if len(data) == 0 {
			return nil, false
		}
		start := len(plain) - (control&0x1f)<<8 - int(data[0]) - 1
		data = data[1:]
		if start < 0 {
			return nil, false
		}
		for i := range size + 2 { // the source may overlap what is added
			plain = append(plain, plain[start+i])
		}
	}
	return plain, len(data) == 0
}
