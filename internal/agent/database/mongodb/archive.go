package mongodb

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
)

// An archive is a magic number and then blocks, each of them BSON documents and a terminator. The first block has a header
// and the members. Each other block has a blockHeader and some documents of one collection. The blocks of several collections
// are interleaved, and each collection ends with an empty block that has the checksum of its documents.
const (
	archiveMagic = 0x8199e26d
	terminator   = 0xffffffff
	// largestDocument leaves room for what an oplog entry or a member adds to a document of 16 MiB.
	largestDocument = 64 << 20
	archiveBuffer   = 256 << 10
)

var (
	checksums = crc64.MakeTable(crc64.ECMA)
	// oplogMember is how mongodump --oplog announces the oplog.
	oplogMember = member{Name: "oplog"}

	errBrokenArchive = errors.New("the archive breaks off, or is not one of mongodump")
)

// member is a collection or a view in an archive.
type member struct {
	Database string `bson:"db"`
	Name     string `bson:"collection"`
	// Metadata has the options and the indexes, as Extended JSON.
	Metadata string `bson:"metadata"`
	Size     int64  `bson:"size"`
	Kind     kind   `bson:"type"`
}

func (m member) isOplog() bool { return m.Database == "" }

// metadata is the part of a member's metadata that this package reads.
type metadata struct {
	Options bson.Raw `bson:"options"`
	Indexes []struct {
		Name   string `bson:"name"`
		Unique bool   `bson:"unique"`
		Expiry any    `bson:"expireAfterSeconds"`
	} `bson:"indexes"`
}

func (m member) parse() (parsed metadata, err error) {
	if err := bson.UnmarshalExtJSON([]byte(m.Metadata), false, &parsed); err != nil {
		return parsed, fmt.Errorf("cannot read the definition of %q: %w", m.Name, err)
	}
	return parsed, nil
}

// expires reports whether the server deletes old documents by itself.
func (m metadata) expires() bool {
	for _, index := range m.Indexes {
		if index.Expiry != nil {
			return true
		}
	}
	return !m.Options.Lookup("expireAfterSeconds").IsZero()
}

func (m metadata) uniqueIndexes() (names []string) {
	for _, index := range m.Indexes {
		if index.Unique {
			names = append(names, index.Name)
		}
	}
	return names
}

// validation returns the level at which a validator is enforced, or nothing if none is.
func (m metadata) validation() string {
	level, _ := m.Options.Lookup("validationLevel").StringValueOK()
	if m.Options.Lookup("validator").IsZero() || level == "off" {
		return ""
	}
	return cmp.Or(level, "strict")
}

type blockHeader struct {
	Database   string `bson:"db"`
	Collection string `bson:"collection"`
	Last       bool   `bson:"EOF"`
	Checksum   int64  `bson:"CRC"`
}

// member returns the name of the block's member. Some versions of mongodump name the blocks of a time series after its buckets.
func (h blockHeader) member() string { return strings.TrimPrefix(h.Collection, bucketsPrefix) }

type archiveReader struct {
	in      *bufio.Reader
	buffer  []byte
	header  bson.Raw
	members []member
	// unfinished has the members whose last block is still to come, by DATABASE.NAME.
	unfinished map[string]bool
}

// readArchive reads up to the first block of data.
func readArchive(in io.Reader) (*archiveReader, error) {
	r := &archiveReader{in: bufio.NewReaderSize(in, archiveBuffer), unfinished: map[string]bool{}}
	magic, err := r.word()
	if err != nil {
		return nil, err
	}
	if magic != archiveMagic {
		return nil, errBrokenArchive
	}
	err = r.documents(func(document bson.Raw) error {
		if r.header == nil {
			r.header = slices.Clone(document)
			return nil
		}
		var m member
		err := bson.Unmarshal(document, &m)
		r.members, r.unfinished[m.Database+"."+m.Name] = append(r.members, m), true
		return err
	})
	return r, err
}

func (r *archiveReader) read(into []byte) error {
	_, err := io.ReadFull(r.in, into)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errBrokenArchive
	}
	return err
}

func (r *archiveReader) word() (uint32, error) {
	r.buffer = slices.Grow(r.buffer[:0], 4)[:4]
	err := r.read(r.buffer)
	return binary.LittleEndian.Uint32(r.buffer), err
}

// document returns the next document, or nil at the end of a block. The next read overwrites what it returns.
func (r *archiveReader) document() (bson.Raw, error) {
	size, err := r.word()
	switch {
	case err != nil || size == terminator:
		return nil, err
	case size < 5 || size > largestDocument:
		return nil, errBrokenArchive
	}
	r.buffer = slices.Grow(r.buffer, int(size))[:size]
	return r.buffer, r.read(r.buffer[4:])
}

// documents visits the rest of a block.
func (r *archiveReader) documents(visit func(bson.Raw) error) error {
	for {
		document, err := r.document()
		if err != nil || document == nil {
			return err
		}
		if err := visit(document); err != nil {
			return err
		}
	}
}

// blocks visits each block of data. visit has to read its documents. It fails unless every member has come to its end.
func (r *archiveReader) blocks(visit func(blockHeader) error) error {
	for {
		if _, err := r.in.Peek(1); errors.Is(err, io.EOF) && len(r.unfinished) == 0 {
			return nil
		} else if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		document, err := r.document()
		if err != nil {
			return err
		}
		var header blockHeader
		if bson.Unmarshal(document, &header) != nil {
			return errBrokenArchive
		}
		if header.Last {
			delete(r.unfinished, header.Database+"."+header.member())
		}
		if err := visit(header); err != nil {
			return err
		}
	}
}

func (r *archiveReader) skip() error { return r.documents(func(bson.Raw) error { return nil }) }

// archiveWriter keeps its first error, and returns it from each later call.
type archiveWriter struct{ out *bufio.Writer }

func writeArchive(out io.Writer, header any, members []member) (archiveWriter, error) {
	w := archiveWriter{bufio.NewWriterSize(out, archiveBuffer)}
	_ = w.word(archiveMagic)
	if err := w.encode(header); err != nil {
		return w, err
	}
	for _, m := range members {
		if err := w.encode(m); err != nil {
			return w, err
		}
	}
	return w, w.word(terminator)
}

func (w archiveWriter) word(value uint32) error {
	_, err := w.out.Write(binary.LittleEndian.AppendUint32(nil, value))
	return err
}

func (w archiveWriter) write(document bson.Raw) error {
	_, err := w.out.Write(document)
	return err
}

func (w archiveWriter) encode(value any) error {
	document, err := bson.Marshal(value)
	if err != nil {
		return err
	}
	return w.write(document)
}

// copyBlock copies the block at which the reader stands under another header, and counts its documents.
func (w archiveWriter) copyBlock(header blockHeader, from *archiveReader) (count int64, err error) {
	if err := w.encode(header); err != nil {
		return 0, err
	}
	err = from.documents(func(document bson.Raw) error {
		count++
		return w.write(document)
	})
	if err != nil {
		return count, err
	}
	return count, w.word(terminator)
}

// collectionWriter writes documents whose checksum is not known yet. Nothing else may be written to the archive until it is closed.
type collectionWriter struct {
	to       archiveWriter
	header   blockHeader
	begun    bool
	checksum uint64
}

func (w archiveWriter) collection(m member) *collectionWriter {
	return &collectionWriter{to: w, header: blockHeader{Database: m.Database, Collection: m.Name}}
}

func (c *collectionWriter) add(value any) error {
	document, err := bson.Marshal(value)
	if err != nil {
		return err
	}
	c.begin()
	c.checksum = crc64.Update(c.checksum, checksums, document)
	return c.to.write(document)
}

func (c *collectionWriter) begin() {
	if !c.begun {
		c.begun, _ = true, c.to.encode(c.header)
	}
}

// close writes a block before the last even if there are no documents, since mongorestore takes the first only as an announcement.
func (c *collectionWriter) close() error {
	c.begin()
	_ = c.to.word(terminator)
	c.header.Last, c.header.Checksum = true, int64(c.checksum)
	_ = c.to.encode(c.header)
	return c.to.word(terminator)
}

func (w archiveWriter) flush() error { return w.out.Flush() }
