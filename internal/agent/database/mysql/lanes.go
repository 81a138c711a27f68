package mysql

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/progress"
)

const (
	// largeDump is the size from which the tables of a database are filled side by side.
	largeDump = 16 << 20
	// scratchShare is the part of the free scratch space that a dump may take, since the server may be on the same disk.
	scratchShare = 4
)

// lanes holds a dump's rows in scratch files, each of which one client loads once all tables exist. A table's rows stay in one file, in their order.
type lanes struct {
	all     []*lane
	ofTable map[string]*lane
	// loaded reports progress, as the share of the rows that the clients have read.
	loaded func(share float64)
}

type lane struct {
	file *os.File
	out  *bufio.Writer
	// size counts only rows.
	size int
}

// openLanes returns nil if the dump is to be loaded as it is read. One database at a time gets lanes, which bounds the connections and the scratch space.
func (l *load) openLanes() (*lanes, error) {
	size, _ := l.from.Size(l.stream)
	filled := 0
	for table, rows := range l.source.RowsOf(l.name) {
		if rows > 0 && l.wants(table) {
			filled++
		}
	}
	if size < largeDump || filled < 2 || size > atomicfile.Room(l.run.Scratch)/scratchShare || !l.spooling.TryLock() {
		return nil, nil
	}
	opened := &lanes{ofTable: map[string]*lane{}, loaded: l.from.Stage(l.stream)}
	for range min(l.run.Workers(), filled) {
		file, err := os.CreateTemp(l.run.Scratch, "rows-")
		if err != nil {
			l.closeLanes(opened)
			return nil, err
		}
		opened.all = append(opened.all, &lane{file: file, out: bufio.NewWriterSize(file, streamBuffer)})
	}
	return opened, nil
}

func (l *load) closeLanes(opened *lanes) {
	for _, each := range opened.all {
		_ = each.file.Close()
		_ = os.Remove(each.file.Name())
	}
	l.spooling.Unlock()
}

// add writes a statement to its table's lane. A new table gets the lane that holds the least so far.
func (s *lanes) add(table string, statement []byte) error {
	if s.ofTable[table] == nil {
		s.ofTable[table] = slices.MinFunc(s.all, func(a, b *lane) int { return cmp.Compare(a.size, b.size) })
	}
	chosen := s.ofTable[table]
	chosen.size += len(statement)
	_, err := chosen.out.Write(statement)
	return err
}

// addToAll writes a statement to every lane. An error shows when loadLanes flushes them.
func (s *lanes) addToAll(statement string) {
	for _, each := range s.all {
		_, _ = each.out.WriteString(statement)
	}
}

func (l *load) loadLanes(ctx context.Context, filled *lanes) error {
	size, _ := l.from.Size(l.stream)
	var read atomic.Int64
	defer filled.loaded(1)
	group, ctx := errgroup.WithContext(ctx)
	for _, each := range filled.all {
		group.Go(func() error {
			unflushed := each.out.Flush()
			_, err := each.file.Seek(0, io.SeekStart)
			if err != nil || unflushed != nil {
				return errors.Join(unflushed, err)
			}
			client := l.client(ctx)
			var before int64
			client.Stdin = io.TeeReader(each.file, &progress.Counter{Report: func(total int64) {
				filled.loaded(float64(read.Add(total-before)) / float64(size))
				before = total
			}})
			return explainClient(client.Run())
		})
	}
	return group.Wait()
}
