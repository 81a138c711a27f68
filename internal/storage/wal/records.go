package wal

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"belay.dev/belay/internal/base/errs"
)

// These are from PostgreSQL's xlog_internal.h, xlogrecord.h, rmgrlist.h and xact.h. They are the same in versions 15 to 18.
const (
	// PageSize is that of a page of the WAL.
	PageSize = 8192

	shortPageHeader, longPageHeader = 24, 40
	pageContinues, pageOverwrites   = 0x1, 0x8

	recordHeader    = 24
	recordAlignment = 8

	resourceLog, resourceTransaction, resourceTablespace = 0, 1, 5

	logSwitch                                                    = 0x40
	transactionCommit, transactionPrepare                        = 0x00, 0x10
	transactionCommitPrepared, transactionAbortPrepared          = 0x30, 0x40
	tablespaceCreate                                             = 0x00
	blockTransaction, blockOrigin, blockDataLong, blockDataShort = 252, 253, 254, 255
)

var (
	order      = binary.NativeEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	epoch      = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

	errEnd = errors.New("the WAL ends")
	// errAbandoned means that the server crashed while it wrote a record, and went on with another on the next page.
	errAbandoned = errors.New("the record was never finished")
)

// record is one record of the WAL.
type record struct {
	start, end Position
	// head has the record's first bytes.
	head []byte
}

func (r record) is(resource, operation byte) bool {
	return r.head[17] == resource && r.head[16]&0x70 == operation
}

// transactionTime returns when a transaction was committed, or when a prepared one was prepared or rolled back.
func (r record) transactionTime() (_ time.Time, found bool) {
	offset := 0
	switch {
	case r.is(resourceTransaction, transactionPrepare):
		offset = 16
	case r.is(resourceTransaction, transactionCommit), r.is(resourceTransaction, transactionCommitPrepared),
		r.is(resourceTransaction, transactionAbortPrepared):
	default:
		return time.Time{}, false
	}
	sizes := map[byte]int{blockTransaction: 5, blockOrigin: 3, blockDataLong: 5, blockDataShort: 2}
	data := r.head[recordHeader:]
	for kind := byte(0); kind < blockDataLong && len(data) > 5 && sizes[data[0]] > 0; data = data[sizes[kind]:] {
		kind = data[0]
	}
	if len(data) < offset+8 {
		return time.Time{}, false
	}
	return epoch.Add(time.Duration(order.Uint64(data[offset:])) * time.Microsecond), true
}

// scanner reads the records in a directory of segments, and checks each against its checksum and its predecessor.
type scanner struct {
	Segments
	at, end  Position
	previous Position

	file   *os.File
	page   [PageSize]byte
	pageAt Position
	head   [64]byte
}

func (s *scanner) close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
}

func (s *scanner) damaged(what string) error {
	return errs.New(errs.Damaged, "the WAL is damaged at %s, in the segment %s (%s), so nothing was restored; "+
		"choose an earlier moment, or one after a later base backup", s.at, s.fileAt(s.at), what)
}

// load reads the page of the current position.
func (s *scanner) load() (err error) {
	start := s.at - s.at%PageSize
	if s.file != nil && start == s.pageAt {
		return nil
	}
	if s.file == nil || s.Start(start) != s.Start(s.pageAt) {
		s.close()
		if s.file, err = os.Open(filepath.Join(s.Dir, s.fileAt(start))); err != nil {
			return s.damaged("it is missing")
		}
	}
	s.pageAt = start
	if _, err := s.file.ReadAt(s.page[:], s.Offset(start)); err != nil || Position(order.Uint64(s.page[8:])) != start {
		return s.damaged("a page is missing")
	}
	return nil
}

// enterPage steps over the header of a page. remaining is how much of a record has to continue on it.
func (s *scanner) enterPage(remaining uint32) error {
	if s.at >= s.end {
		return errEnd
	}
	if err := s.load(); err != nil {
		return err
	}
	switch flags := order.Uint16(s.page[2:]); {
	case remaining > 0 && flags&pageOverwrites != 0:
		return errAbandoned
	case remaining > 0 != (flags&pageContinues != 0), remaining > 0 && order.Uint32(s.page[16:]) != remaining:
		return s.damaged("a page does not continue the one before")
	}
	if s.Offset(s.at) == 0 {
		s.at += longPageHeader - shortPageHeader
	}
	s.at += shortPageHeader
	return nil
}

// next returns errEnd once no whole record is left. The record's head is valid until the next call.
func (s *scanner) next() (record, error) {
	for {
		found, err := s.read()
		if !errors.Is(err, errAbandoned) {
			return found, err
		}
	}
}

func (s *scanner) read() (record, error) {
	if s.at%PageSize == 0 {
		if err := s.enterPage(0); err != nil {
			return record{}, err
		}
	}
	if s.at >= s.end {
		return record{}, errEnd
	}
	if err := s.load(); err != nil {
		return record{}, err
	}
	found, size := record{start: s.at, head: s.head[:0]}, order.Uint32(s.page[s.at%PageSize:])
	if size < recordHeader {
		return record{}, s.damaged("a record is missing")
	}
	var sum uint32
	for done := uint32(0); done < size; {
		if s.at%PageSize == 0 {
			if err := s.enterPage(size - done); err != nil {
				return record{}, err
			}
		}
		part := s.page[s.at%PageSize:]
		part = part[:min(uint32(len(part)), size-done)]
		found.head = append(found.head, part[:min(len(part), len(s.head)-len(found.head))]...)
		sum = crc32.Update(sum, castagnoli, part[min(len(part), max(recordHeader-int(done), 0)):])
		done += uint32(len(part))
		s.at += Position(len(part))
	}
	if crc32.Update(sum, castagnoli, found.head[:20]) != order.Uint32(found.head[20:]) {
		return record{}, s.damaged("a record does not match its checksum")
	}
	if s.previous != 0 && Position(order.Uint64(found.head[8:])) != s.previous {
		return record{}, s.damaged("a record does not follow the one before")
	}
	s.at = (s.at + recordAlignment - 1) / recordAlignment * recordAlignment
	if found.head[17] == resourceLog && found.head[16]&0xF0 == logSwitch {
		s.at = s.Next(s.at - 1)
	}
	s.previous, found.end = found.start, s.at
	return found, nil
}

// Stop is the last record that a recovery replays.
type Stop struct{ Start, End Position }

// Search is a request for FindStop.
type Search struct {
	// Start is where the recovery begins, Consistent is the least that it has to reach, and End is where the WAL ends.
	Start, Consistent, End Position
	// Moment is the time to recover to. The zero time stands for all of the WAL.
	Moment time.Time
}

// FindStop checks the WAL up to a moment, and returns the last commit before that.
// The records between it and the next commit are left out, since those of a DROP DATABASE remove files before it commits.
func (s Segments) FindStop(search Search) (stop Stop, _ error) {
	records := &scanner{Segments: s, at: search.Start, end: search.End}
	defer records.close()
	var tablespace Position
	for {
		found, err := records.next()
		if errors.Is(err, errEnd) {
			break
		}
		if err != nil {
			return stop, err
		}
		at, commits := found.transactionTime()
		if found.end > search.Consistent && commits && !search.Moment.IsZero() && at.After(search.Moment) {
			break
		}
		if found.end <= search.Consistent || commits {
			stop = Stop{found.start, found.end}
		}
		if tablespace == 0 && found.is(resourceTablespace, tablespaceCreate) {
			tablespace = found.start
		}
	}
	switch {
	case stop.End < search.Consistent:
		return stop, records.damaged("it ends before the base backup does")
	case tablespace != 0 && tablespace <= stop.Start:
		return stop, errs.New(errs.Refused, "a tablespace was created before that moment, and its recovery would write to the live server's "+
			"directory; choose an earlier moment")
	}
	return stop, nil
}
