package streams

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/base/safepipe"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

const (
	// keptBundles is how many fetched bundles stay in the scratch directory.
	keptBundles = 2
	// scratchShare is the part of the free space that one fetch may take, since the live server may be on the same disk.
	scratchShare = 4
)

// ErrNoRoom means that a stream is too large for the scratch directory. It can still be read with Read.
var ErrNoRoom = errors.New("the scratch directory has no room for the stream")

// Reader reads the streams of one backup. Its methods may be called from several goroutines.
// restic checks each piece against its hash, so what is read is what was stored. A stream may still break off at any point.
type Reader struct {
	Client *restic.Client
	From   backup.Backup
	// Scratch is a private directory for fetched streams.
	Scratch string
	// Report is told how many more bytes have been dealt with. A stream that is read twice counts once.
	Report func(read int64)

	mu      sync.Mutex
	fetched []fetchedBundle

	counting sync.Mutex
	counted  map[string]int64
	// staged has the streams that are read first and loaded afterwards.
	staged map[string]bool
}

// fetchedBundle has a file for each stream that could be read, by the stream's name.
type fetchedBundle struct {
	snapshot string
	files    map[string]string
}

// Names lists the streams in alphabetical order.
func (r *Reader) Names() []string {
	var names []string
	for _, part := range r.From.Parts {
		if part.Kind == backup.Stream {
			names = append(names, part.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Find returns the part that holds a stream. Another program's snapshot of one file counts as a stream.
func Find(from backup.Backup, name string) (backup.Part, error) {
	var names []string
	for _, part := range from.Parts {
		if part.Kind != backup.Stream && part.Kind != "" {
			continue
		}
		if part.Path == "/"+name {
			return part, nil
		}
		names = append(names, part.Name)
	}
	return backup.Part{}, errs.New(errs.NoMatch, "the backup %s has no stream %q; %s", from.ID, name, errs.Suggest(name, names))
}

// Size returns a stream's size, and whether the backup has it.
func (r *Reader) Size(name string) (int64, bool) {
	part, err := Find(r.From, name)
	return part.Bytes, err == nil
}

// Copy writes a whole stream to out, or fails.
func (r *Reader) Copy(ctx context.Context, name string, out io.Writer) error {
	part, err := Find(r.From, name)
	if err != nil {
		return err
	}
	var copied int64
	out = io.MultiWriter(out, &progress.Counter{Report: func(total int64) {
		copied = total
		r.countRead(name, total)
	}})
	if file := r.openBundled(ctx, part); file != nil {
		defer file.Close()
		_, err = io.CopyBuffer(out, struct{ io.Reader }{file}, make([]byte, copyBuffer))
	} else {
		err = r.Client.Dump(ctx, part.Snapshot, part.Path, out)
	}
	if err == nil && part.Bytes > 0 && copied != part.Bytes {
		return errs.New(errs.Damaged, "the stream %s has %d bytes and should have %d; use another backup", name, copied, part.Bytes)
	}
	return err
}

// Read gives a stream to consume, which may stop early. Its reader ends with io.EOF only after the whole stream.
// If the stream breaks, that error is returned in place of the one from consume.
func (r *Reader) Read(ctx context.Context, name string, consume func(io.Reader) error) error {
	source := start(ctx, func(ctx context.Context, out io.Writer) error { return r.Copy(ctx, name, out) }, func(int64) {})
	defer source.stop()
	err := consume(source)
	if broken := source.failure(); broken != nil {
		return broken
	}
	return err
}

// Text returns a whole stream that is known to be small.
func (r *Reader) Text(ctx context.Context, name string) (string, error) {
	var text strings.Builder
	err := r.Copy(ctx, name, &text)
	return text.String(), err
}

// Feed runs cmd with a stream as its standard input, after filter if that is not nil. If the stream or the filter fails,
// or this process is killed, cmd is killed before it sees the end of its input. safepipe.ErrNotRead means that cmd succeeded without reading all.
func (r *Reader) Feed(ctx context.Context, name string, cmd *exec.Cmd, filter func(out io.Writer, in io.Reader) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return safepipe.Run(cmd, func(input io.Writer) error {
		if filter == nil {
			return r.Copy(ctx, name, input)
		}
		return r.Read(ctx, name, func(in io.Reader) error { return filter(input, in) })
	}, stop)
}

// Fetch writes a stream to a new file in the scratch directory, for a program that has to seek. The caller removes the file.
func (r *Reader) Fetch(ctx context.Context, name string) (path string, err error) {
	if size, _ := r.Size(name); size > atomicfile.Room(r.Scratch)/scratchShare {
		return "", ErrNoRoom
	}
	return r.save(func(file io.Writer) error { return r.Copy(ctx, name, file) })
}

func (r *Reader) save(write func(io.Writer) error) (path string, err error) {
	file, err := os.CreateTemp(r.Scratch, "fetched-")
	if err != nil {
		return "", scratchError(err)
	}
	if err := errors.Join(write(file), file.Close()); err != nil {
		_ = os.Remove(file.Name())
		return "", scratchError(err)
	}
	return file.Name(), nil
}

// openBundled opens a stream's file in its bundle, which it fetches if need be. It returns nil if the stream needs a restic run of its own.
func (r *Reader) openBundled(ctx context.Context, part backup.Part) *os.File {
	r.mu.Lock()
	defer r.mu.Unlock()
	i := slices.IndexFunc(r.fetched, func(b fetchedBundle) bool { return b.snapshot == part.Snapshot })
	if i < 0 {
		whole := backup.SnapshotOf(r.From.Parts, part)
		if whole.Files < 2 || whole.Bytes > atomicfile.Room(r.Scratch)/scratchShare {
			return nil
		}
		if len(r.fetched) == keptBundles {
			for _, path := range r.fetched[0].files {
				_ = os.Remove(path)
			}
			r.fetched = r.fetched[1:]
		}
		i = len(r.fetched)
		r.fetched = append(r.fetched, r.fetchBundle(ctx, part.Snapshot))
	}
	file, _ := os.Open(r.fetched[i].files[part.Name])
	return file
}

// fetchBundle stops at the first stream that cannot be read. The streams from there on are then read one by one,
// so that each reports its own error and a damaged stream does not fail the others.
func (r *Reader) fetchBundle(ctx context.Context, snapshot string) fetchedBundle {
	fetched := fetchedBundle{snapshot: snapshot, files: map[string]string{}}
	source := start(ctx, func(ctx context.Context, out io.Writer) error { return r.Client.Dump(ctx, snapshot, "/", out) }, func(int64) {})
	defer source.stop()
	archive := tar.NewReader(source)
	for {
		header, err := archive.Next()
		if err != nil {
			return fetched
		}
		if header.Typeflag != tar.TypeReg {
			continue
		}
		path, err := r.save(func(file io.Writer) error {
			if _, err := io.Copy(file, archive); err != nil {
				return fmt.Errorf("reading %s: %w", header.Name, err)
			}
			return nil
		})
		if err != nil {
			return fetched
		}
		fetched.files[strings.TrimPrefix(header.Name, "/")] = path
	}
}
