// Package streams stores many named streams in a repository, and reads them back, with few runs of restic.
// Each run begins by deriving the key and loading the index, so small streams share a snapshot, called a bundle.
package streams

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

const (
	// largestBundled is the size above which a stream gets a snapshot of its own, and no longer touches the disk.
	largestBundled = 64 << 20
	// bundleFactor times that size fills a bundle.
	bundleFactor = 4
	// roomFactor times that size has to be free in the scratch directory. With less, the size is lowered.
	roomFactor = 32
	// mostBundled keeps a bundle's tags within what a command line takes.
	mostBundled = 500
	copyBuffer  = 256 << 10
)

// Producer writes a whole stream, or fails. It has to return once its context has ended.
type Producer func(context.Context, io.Writer) error

// Writer stores the streams of one backup. Put may be called from several goroutines.
type Writer struct {
	Client *restic.Client
	Run    backup.Run
	// Options are those of the action.
	Options map[string]string
	// Scratch is a private directory for the streams that wait for their bundle.
	Scratch string
	// Report is told how many more bytes were produced, and how many more were added to the repository.
	Report func(produced, stored int64)
	// Abort is called when the repository or the scratch directory fails, since no other stream can be stored then.
	Abort context.CancelCauseFunc

	// room, if it is set, stands in for the free space of the scratch directory.
	room int64

	mu     sync.Mutex
	open   *bundle
	stored []backup.Part
}

// bundle is a directory of streams that are not stored yet.
type bundle struct {
	dir   string
	parts []backup.Part
}

// Put stores what produce writes, only if produce succeeds. It returns the error of produce unchanged.
// expected is the likely size, or 0. A stream that is expected to be large goes straight to restic.
func (w *Writer) Put(ctx context.Context, name string, expected int64, produce Producer) error {
	if !fs.ValidPath(name) || name == "." {
		return errs.New(errs.Invalid, "%q cannot name a stream", name)
	}
	source := start(ctx, produce, func(bytes int64) { w.Report(bytes, 0) })
	defer source.stop()
	err := w.put(ctx, name, expected, source)
	if failure := source.failure(); failure != nil {
		return failure
	}
	if err != nil {
		w.Abort(err)
	}
	return err
}

func (w *Writer) put(ctx context.Context, name string, expected int64, source *source) error {
	head, err := os.CreateTemp(w.Scratch, "stream-")
	if err != nil {
		return scratchError(err)
	}
	defer func() { _ = os.Remove(head.Name()) }()
	defer head.Close()
	limit := w.limit()
	if expected > limit {
		limit = 1 // restic refuses an empty stream
	}
	size, err := io.CopyBuffer(struct{ io.Writer }{head}, io.LimitReader(source, limit), make([]byte, copyBuffer))
	if err != nil {
		return scratchError(err)
	}
	if size < limit {
		return w.add(ctx, streamPart(name, size), head.Name())
	}
	ahead, stop := source.readAhead()
	defer stop()
	return w.storeAlone(ctx, name, io.MultiReader(io.NewSectionReader(head, 0, size), ahead), source.stop)
}

func (w *Writer) limit() int64 {
	return max(min(largestBundled, cmp.Or(w.room, atomicfile.Room(w.Scratch))/roomFactor), 1)
}

func (w *Writer) storeAlone(ctx context.Context, name string, data io.Reader, stop func()) error {
	part, added, err := store(ctx, w.Client, w.Run, name, false, func(out io.Writer) (int64, error) {
		return io.CopyBuffer(struct{ io.Writer }{out}, struct{ io.Reader }{data}, make([]byte, copyBuffer))
	}, stop)
	if err == nil {
		w.note(added, part)
	}
	return err
}

// Store gives one stream a snapshot of its own, only if write succeeds. It also returns the bytes that were added to the repository.
// It calls write only when restic is ready to read, since a server drops a reader that stalls.
// If restic ends first, Store calls stop, which must make write return.
func Store(ctx context.Context, client *restic.Client, run backup.Run, name string,
	write func(io.Writer) (int64, error), stop func(),
) (backup.Part, int64, error) {
	return store(ctx, client, run, name, true, write, stop)
}

func store(ctx context.Context, client *restic.Client, run backup.Run, name string, whenReady bool,
	write func(io.Writer) (int64, error), stop func(),
) (backup.Part, int64, error) {
	part := streamPart(name, 0)
	summary, err := client.BackupFrom(ctx, restic.Backup{Host: run.Host, Tags: run.PartTags(part), Stream: part.Path, WhenReady: whenReady}, write, stop)
	part.Snapshot, part.Bytes = summary.SnapshotID, summary.Bytes
	return part, summary.AddedPacked, err
}

// PutLabel stores a small stream whose snapshot describes a base backup or a restore point. One of those two is nil.
func (w *Writer) PutLabel(ctx context.Context, name string, content []byte, base *backup.Base, point *backup.Point) error {
	part := streamPart(name, int64(len(content)))
	part.Base, part.Point = base, point
	summary, err := w.Client.Backup(ctx, restic.Backup{Host: w.Run.Host, Tags: w.Run.PartTags(part), Stream: part.Path, Stdin: bytes.NewReader(content)})
	if err == nil {
		part.Snapshot = summary.SnapshotID
		w.note(summary.AddedPacked, part)
	}
	return err
}

// add moves a finished stream into the open bundle, and stores a bundle that is full.
func (w *Writer) add(ctx context.Context, part backup.Part, file string) error {
	full, err := w.addToBundle(part, file)
	if err != nil {
		return scratchError(err)
	}
	return w.storeBundle(ctx, full, nil)
}

func (w *Writer) addToBundle(part backup.Part, file string) (full *bundle, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open != nil && !w.open.takes(part, w.limit()*bundleFactor) {
		full, w.open = w.open, nil
	}
	if w.open == nil {
		dir, err := os.MkdirTemp(w.Scratch, "bundle-")
		if err != nil {
			return nil, err
		}
		w.open = &bundle{dir: dir}
	}
	path := filepath.Join(w.open.dir, part.Name)
	w.open.parts = append(w.open.parts, part)
	return full, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Rename(file, path))
}

// takes reports whether a part fits into the bundle. Names that differ only in case go into separate bundles, since some file systems confuse them.
func (b *bundle) takes(part backup.Part, mostBytes int64) bool {
	bytes, _ := backup.Total(b.parts)
	return len(b.parts) < mostBundled && bytes+part.Bytes <= mostBytes &&
		!slices.ContainsFunc(b.parts, func(other backup.Part) bool { return strings.EqualFold(other.Name, part.Name) })
}

func (w *Writer) storeBundle(ctx context.Context, b *bundle, missing []string) error {
	if b == nil {
		return nil
	}
	summary, err := w.Client.Backup(ctx, restic.Backup{Host: w.Run.Host, Tags: w.Run.BundleTags(b.parts, missing, w.Options), Contents: b.dir})
	if err != nil {
		return err
	}
	if bytes, files := backup.Total(b.parts); summary.Bytes != bytes || summary.Files != files {
		return errs.New(errs.Disturbed, "restic stored %d of %d bytes; check that nothing else changes the directory %s, and run the backup again",
			summary.Bytes, bytes, w.Scratch)
	}
	for i := range b.parts {
		b.parts[i].Snapshot = summary.SnapshotID
	}
	w.note(summary.AddedPacked, b.parts...)
	return os.RemoveAll(b.dir)
}

func (w *Writer) note(added int64, parts ...backup.Part) {
	w.Report(0, added)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stored = append(w.stored, parts...)
}

// Close stores the last bundle and returns all parts. missing says what the backup lacks, so that a listing can show it.
func (w *Writer) Close(ctx context.Context, missing []string) ([]backup.Part, error) {
	err := w.storeBundle(ctx, w.open, missing)
	slices.SortFunc(w.stored, func(a, b backup.Part) int { return cmp.Compare(a.Name, b.Name) })
	return w.stored, err
}

func streamPart(name string, bytes int64) backup.Part {
	return backup.Part{Kind: backup.Stream, Name: name, Path: "/" + name, Bytes: bytes, Files: 1}
}
