package postgres

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"

	"belay.dev/belay/internal/agent/database/postgres/archive"
	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
)

// scratchShare is the part of the free scratch space that one dump may take, since the server may be on the same disk.
const scratchShare = 4

// fetched is a dump in the scratch directory. If there is no room for all of it, the file has only the table of contents, and the data is streamed.
type fetched struct {
	stream, file string
	whole        bool
	dumpedBy     int
	entries      archive.Entries
	// loaded is called with the share of a large dump that has been loaded. It is nil if reading the dump shows the progress well enough.
	loaded func(share float64)
}

func (f *fetched) remove() { _ = os.Remove(f.file) }

func (r *restore) fetch(ctx context.Context, db string) (*fetched, error) {
	size, _ := r.from.Size(r.stored[db])
	whole := size <= atomicfile.Room(r.run.Scratch)/scratchShare
	if !whole {
		r.run.Logf("The scratch directory has no room for the dump of %q, so its tables are loaded one at a time.", db)
	}
	file, err := os.CreateTemp(r.run.Scratch, "dump-")
	if err != nil {
		return nil, err
	}
	f := &fetched{stream: r.stored[db], file: file.Name(), whole: whole}
	if whole && r.isLarge(db) && r.run.Options.Table == "" {
		f.loaded = r.from.Stage(f.stream)
	}
	err = errors.Join(r.from.Read(ctx, f.stream, func(in io.Reader) error { return f.save(in, file) }), file.Close())
	if err == nil {
		return f, nil
	}
	f.remove()
	if errors.Is(err, syscall.ENOSPC) {
		return nil, errs.New(errs.DiskFull, "the worker's scratch space is full (%v); free some space, or set TMPDIR to another directory", err)
	}
	return nil, fmt.Errorf("cannot read its dump: %w", err)
}

func (f *fetched) save(in io.Reader, file *os.File) error {
	out := bufio.NewWriterSize(file, pipeBuffer)
	dump, err := archive.Open(io.TeeReader(in, out))
	f.entries, f.dumpedBy = dump.Entries, majorOf(dump.DumpedBy)
	if err == nil && f.whole {
		err = dump.Scan(nil)
	}
	if err == nil {
		err = out.Flush()
	}
	if err == nil && f.whole {
		err = dump.WriteOffsets(file)
	}
	return err
}

// readEntries reads only a dump's table of contents.
func (r *restore) readEntries(ctx context.Context, db string) (entries archive.Entries, err error) {
	err = r.from.Read(ctx, r.stored[db], func(in io.Reader) error {
		dump, err := archive.Open(in)
		entries = dump.Entries
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the dump of %q: %w", db, err)
	}
	return entries, nil
}
