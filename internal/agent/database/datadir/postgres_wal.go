package datadir

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These sizes and offsets are those of pg_control and of the WAL since PostgreSQL 11.
const (
	controlRedo = 40

	walPage        = 8192
	walPageAddress = 8
	walSystem      = 24
	walShortHeader = 24
	walLongHeader  = 40

	recordHeader     = 24
	recordInfo       = 16
	recordAlignment  = 8
	tablespaceRecord = 5
	// longestRecord is more than a record with a path of the greatest length takes.
	longestRecord = 2048
)

func segments(directory string) []string { return matching(directory, strings.Repeat("[0-9A-F]", 24)) }

func (p *cluster) control(offset int64) []byte {
	return readAt(filepath.Join(p.Path, "global", "pg_control"), offset, 8)
}

// isOwnWAL reports whether a directory has WAL with this cluster's system identifier.
func (p *cluster) isOwnWAL(directory string) bool {
	return slices.ContainsFunc(segments(directory), func(path string) bool { return bytes.Equal(readAt(path, walSystem, 8), p.control(0)) })
}

// refuseNewTablespace fails if recovery would replay a CREATE TABLESPACE.
// That record has the live path, to which the server would point the link again, and then write to the live files.
func (p *cluster) refuseNewTablespace(wal string) error {
	redo := binary.NativeEndian.Uint64(p.control(controlRedo))
	var high, low uint64
	if _, err := fmt.Sscanf(string(readAt(filepath.Join(p.Path, "backup_label"), 0, 64)), "START WAL LOCATION: %X/%X", &high, &low); err == nil {
		redo = min(redo, high<<32|low)
	}
	var records []byte
	for _, path := range segments(wal) {
		segment, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		for page := range slices.Chunk(segment[:len(segment)/walPage*walPage], walPage) {
			records = append(records[max(len(records)-longestRecord, 0):], replayedPart(page, redo)...)
			if location := newTablespace(records); location != "" {
				return fmt.Errorf("the tablespace in %s was created after the last checkpoint, so recovery would write to that live directory; "+
					"drill a later backup", location)
			}
		}
	}
	return nil
}

// replayedPart returns the records of a page that are at or after the place where recovery begins.
func replayedPart(page []byte, redo uint64) []byte {
	const longHeaderFlag = 2
	address, start := binary.NativeEndian.Uint64(page[walPageAddress:]), uint64(walShortHeader)
	if binary.NativeEndian.Uint16(page[2:])&longHeaderFlag != 0 {
		start = walLongHeader
	}
	if address < redo {
		start = max(start, min(redo-address, walPage))
	}
	return page[start:]
}

// newTablespace returns the location in a record of CREATE TABLESPACE, or nothing. The record ends with the path and a zero.
func newTablespace(records []byte) string {
	for ; len(records) > recordHeader; records = records[recordAlignment:] {
		if records[recordInfo+1] != tablespaceRecord || records[recordInfo]>>4 != 0 {
			continue
		}
		size := int(binary.NativeEndian.Uint32(records))
		if size <= recordHeader || size > min(len(records), longestRecord) || records[size-1] != 0 {
			continue
		}
		// The data begins with its length, in a short or a long form, and the tablespace's OID.
		data := records[recordHeader : size-1]
		start := map[byte]int{255: 2 + 4, 254: 5 + 4}[records[recordHeader]]
		if start > 0 && start < len(data) && data[start] == '/' && bytes.IndexByte(data[start:], 0) < 0 {
			return string(data[start:])
		}
	}
	return ""
}
