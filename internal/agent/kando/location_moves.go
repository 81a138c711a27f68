package kando

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
)

const (
	standardStream = "-"
	abandonLimit   = 10 * time.Second
)

func (l *location) push(ctx context.Context) error {
	source, err := l.source()
	if err != nil {
		return err
	}
	ctx, stop := untilStopped(ctx)
	defer stop()
	if l.outputName != "" {
		l.warn("no template of the action reads the output " + l.outputName + ", so " + l.path + " goes to the Profile's bucket unencrypted; " +
			"to store it in a Repository, keep that output in an artifact's kopiaSnapshot")
	}
	upload, err := l.store.Begin(ctx, l.path)
	if err != nil {
		return err
	}
	// The agent learns of the upload first, so that it can abandon that of a kando that was killed.
	if err = l.recordUpload(upload); err == nil {
		upload, err = l.store.Send(ctx, upload, source, l.arrived)
	}
	if err == nil {
		err = l.recordUpload(upload)
	}
	if err == nil && upload.Size == 0 {
		l.warn(upload.Key + " is empty; without pipefail, a dump that fails goes unnoticed")
	}
	if l.dir != "" {
		return err
	}
	if err == nil {
		err = objectstore.Batch{upload}.Publish(ctx, l.options)
	}
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonLimit)
		defer cancel()
		_ = objectstore.Batch{upload}.Abandon(ctx, l.options) // the first error is the one that helps
	}
	return err
}

func (l *location) warn(warning string) {
	fmt.Fprintln(os.Stderr, "kando: warning:", warning)
	l.Warn(warning)
}

func (l *location) recordUpload(upload objectstore.Staged) error {
	l.change(func(t *protocol.Transfer) { t.Staged = &upload })
	return l.save()
}

// source opens what to push. A stream is counted as it is read, since its pace is the producer's. A file is counted as the store receives
// it.
func (l *location) source() (io.Reader, error) {
	file, regular, err := l.openSource()
	if err == nil && !regular {
		return io.TeeReader(file, l.counter()), nil
	}
	return file, err
}

// openSource opens what to push, and reports the size of a regular file.
func (l *location) openSource() (file *os.File, regular bool, err error) {
	file = os.Stdin
	if l.file != standardStream {
		if file, err = os.Open(l.file); err != nil {
			return nil, false, errs.New(errs.SourceMissing, "%v; name a file to push, or - for standard input", err)
		}
	}
	info, err := file.Stat()
	if err != nil || info.IsDir() {
		return nil, false, errs.New(errs.Invalid, "%s is no file; to push a directory, pipe it through tar", file.Name())
	}
	if !info.Mode().IsRegular() {
		return file, false, nil
	}
	offset, err := file.Seek(0, io.SeekCurrent)
	l.change(func(t *protocol.Transfer) { t.Size = max(info.Size()-offset, 0) })
	return file, true, err
}

func (l *location) arrived(bytes int64) {
	l.change(func(t *protocol.Transfer) {
		t.Stored += bytes
		t.Bytes = max(t.Bytes, t.Stored)
	})
}

func (l *location) pull(ctx context.Context) error {
	staged, err := l.staged()
	if err != nil {
		return err
	}
	object, err := l.store.Find(ctx, l.path, staged)
	if err != nil {
		return err
	}
	return l.deliver(object.Key, object.Size, func(out io.Writer) error { return l.store.Pull(ctx, object, out) })
}

// deliver has fetch write to the destination of a pull.
func (l *location) deliver(name string, size int64, fetch func(io.Writer) error) (err error) {
	l.change(func(t *protocol.Transfer) { t.Size = size })
	file := os.Stdout
	if l.file != standardStream {
		if file, err = os.OpenFile(l.file, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666); err != nil {
			return errs.New(errs.Failed, "%v; name a file that may be written, or - for standard output", err)
		}
	}
	err = cmp.Or(fetch(io.MultiWriter(file, l.counter())), file.Close())
	_, local := errors.AsType[*fs.PathError](err)
	switch {
	case errors.Is(err, syscall.EPIPE):
		return errs.New(errs.CommandFailed,
			"the command that reads %s stopped before its end; see its error in the log or, if that is meant, follow it with `cat >/dev/null`",
			name)
	case errors.Is(err, syscall.ENOSPC):
		return errs.New(errs.DiskFull, "%v; make room for %d bytes", err, size)
	case local:
		return errs.New(errs.Failed, "%v; pull to another place", err)
	}
	return err
}

func (l *location) delete(ctx context.Context) error {
	staged, err := l.staged()
	if err != nil {
		return err
	}
	where, vacant := l.store.Vacant(ctx, l.path)
	withdrawn, err := l.store.Delete(ctx, l.path, staged)
	if vacant && err == nil && len(withdrawn) == 0 {
		l.warn("there is nothing to delete at " + where + "; unless it is gone already, check the path and the Profile's prefix")
	}
	for _, upload := range withdrawn {
		// This process must not change the push's own transfer, so it records a new one.
		if _, err := l.dir.BeginTransfer(protocol.Transfer{Command: "kando location delete", Done: true, Staged: &upload}); err != nil {
			return err
		}
	}
	return err
}
