package rdb

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc64"
	"io"
)

const (
	checksumSize = 8
	bufferSize   = 256 << 10
)

// ErrChecksum means that a snapshot is cut off, or is not what the server wrote.
var ErrChecksum = errors.New("the snapshot does not match its checksum")

// jones is the polynomial of Redis's CRC-64, with its bits reversed.
var jones = newTables(0x95ac9329ac4bc9b5)

// newTables prepares for eight bytes at a step. The package crc64 keeps such tables only for its own polynomials.
func newTables(polynomial uint64) *[8]crc64.Table {
	tables := &[8]crc64.Table{*crc64.MakeTable(polynomial)}
	for step := 1; step < len(tables); step++ {
		for i, sum := range tables[step-1] {
			tables[step][i] = tables[0][byte(sum)] ^ sum>>8
		}
	}
	return tables
}

func update(sum uint64, data []byte) uint64 {
	for ; len(data) >= 8; data = data[8:] {
		sum ^= binary.LittleEndian.Uint64(data)
		sum = jones[7][byte(sum)] ^ jones[6][byte(sum>>8)] ^ jones[5][byte(sum>>16)] ^ jones[4][byte(sum>>24)] ^
			jones[3][byte(sum>>32)] ^ jones[2][byte(sum>>40)] ^ jones[1][byte(sum>>48)] ^ jones[0][byte(sum>>56)]
	}
	for _, b := range data {
		sum = jones[0][byte(sum)^b] ^ sum>>8
	}
	return sum
}

// summer passes bytes on, and keeps their checksum.
type summer struct {
	out io.Writer
	sum uint64
}

func (s *summer) Write(data []byte) (int, error) {
	s.sum = update(s.sum, data)
	return s.out.Write(data)
}

func (s *summer) writeChecksum() error {
	_, err := s.out.Write(binary.LittleEndian.AppendUint64(nil, s.sum))
	return err
}

// body reads a snapshot up to its checksum. It ends with io.EOF only if the checksum matches.
type body struct {
	in   *bufio.Reader
	sum  uint64
	last byte
	err  error
}

func (b *body) Read(data []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	if rest, err := b.in.Peek(checksumSize + 1); err != nil {
		b.err = err
		if errors.Is(err, io.EOF) && !b.fits(rest) {
			b.err = ErrChecksum
		}
		return 0, b.err
	}
	n, _ := b.in.Read(data[:min(len(data), b.in.Buffered()-checksumSize)]) // they are in the buffer
	b.sum, b.last = update(b.sum, data[:n]), data[n-1]
	return n, nil
}

// fits reports whether the checksum matches. It also accepts zero, which a server writes if its setting rdbchecksum is off.
func (b *body) fits(checksum []byte) bool {
	if len(checksum) != checksumSize || b.last != opEnd {
		return false
	}
	stated := binary.LittleEndian.Uint64(checksum)
	return stated == 0 || stated == b.sum
}
