package kando

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
)

// A Blueprint in the Kopia style pushes each backup to the same path, and tells them apart by the output of the push.
// Here such a snapshot is a stream of the action's backup in its repository, and the Profile plays no part.

// pushesSnapshot reports whether the action reads the output of this push.
func (l *location) pushesSnapshot() bool {
	return slices.Contains(strings.Fields(os.Getenv(protocol.SnapshotsVariable)), cmp.Or(l.outputName, protocol.DefaultSnapshotOutput))
}

// repositoryJob returns the phase's job, with a restic client that is ready to run.
func (l *location) repositoryJob() (protocol.Job, error) {
	dir, err := workerDir("a Kopia-style snapshot")
	if err != nil {
		return protocol.Job{}, err
	}
	job, err := dir.ReadJob()
	switch {
	case err != nil: // a kando in another container than the worker's has no job
		return job, errs.New(errs.Invalid, protocol.SnapshotNeedsWorker)
	case job.Restic == nil:
		return job, errs.New(errs.Invalid, protocol.SnapshotNeedsRepository)
	}
	return job, prepareRestic(dir, job)
}

// storedSoFar lists what the action has stored in this phase and in earlier ones. No record lists that yet.
func (l *location) storedSoFar(job protocol.Job) ([]backup.Part, error) {
	transfers, err := l.dir.Transfers()
	parts := slices.Clone(job.Stored)
	for _, transfer := range transfers {
		parts = append(parts, transfer.Parts...)
	}
	return parts, err
}

// streamName is the path of the push, with a number if the backup has a part of that name already.
func (l *location) streamName(taken []backup.Part) string {
	base := cmp.Or(strings.TrimPrefix(path.Clean("/"+l.path), "/"), "data")
	name := base
	for n := 2; slices.ContainsFunc(taken, func(part backup.Part) bool { return part.Name == name }); n++ {
		name = fmt.Sprintf("%s.%d", base, n)
	}
	return name
}

func (l *location) pushSnapshot(ctx context.Context, job protocol.Job) error {
	taken, err := l.storedSoFar(job)
	if err != nil {
		return err
	}
	file, _, err := l.openSource()
	if err != nil {
		return err
	}
	// A read of standard input cannot be interrupted, but one of this pipe can.
	pipe, feed := io.Pipe()
	stop := func() { _ = pipe.Close() }
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	go func() {
		_, err := io.Copy(feed, io.TeeReader(file, l.counter()))
		_ = feed.CloseWithError(err)
	}()
	data := bufio.NewReader(pipe)
	if _, err := data.Peek(1); errors.Is(err, io.EOF) {
		return errs.New(errs.NothingStored, "its input is empty%s; see the log for an error of the command that writes the data", nothingStored)
	}
	part, added, err := streams.Store(ctx, job.Restic, job.Run, l.streamName(taken), data.WriteTo, stop)
	if err != nil {
		return err
	}
	l.change(func(t *protocol.Transfer) { t.Stored, t.Parts = added, []backup.Part{part} })
	snapshot := protocol.Snapshot{ID: part.Snapshot, LogicalSize: part.Bytes, PhysicalSize: added, Backup: job.Run.ID, Stream: part.Name}
	value, _ := json.Marshal(snapshot) // it has only text and numbers
	line, err := protocol.OutputLine(cmp.Or(l.outputName, protocol.DefaultSnapshotOutput), string(value))
	if err == nil {
		_, err = os.Stdout.Write(line)
	}
	return err
}

func (l *location) pullSnapshot(ctx context.Context, job protocol.Job) error {
	snapshot, err := protocol.ParseSnapshot(l.snapshot)
	if err != nil {
		return err
	}
	verified := job.Verified && job.From.ID == snapshot.Backup
	from, err := l.backupOf(ctx, job, snapshot)
	if err != nil {
		return err
	}
	part, err := streams.Find(from, snapshot.Stream)
	if err == nil && !verified {
		// The reader of a pipe would take the end of a damaged stream for the end of the data.
		err = backup.Verify(ctx, job.Restic, []backup.Part{part}, func(progress.Sample) {})
	}
	if err != nil {
		return err
	}
	reader := streams.Reader{Client: job.Restic, From: from, Report: func(int64) {}}
	return l.deliver(part.Name, part.Bytes, func(out io.Writer) error { return reader.Copy(ctx, part.Name, out) })
}

// backupOf returns the backup that holds a snapshot, which may be the one that this action is making.
func (l *location) backupOf(ctx context.Context, job protocol.Job, snapshot protocol.Snapshot) (backup.Backup, error) {
	if snapshot.Backup == job.Run.ID {
		parts, err := l.storedSoFar(job)
		return backup.Backup{Run: job.Run, Parts: parts}, err
	}
	if job.From.ID != snapshot.Backup {
		job.From, job.Chosen = backup.Query{ID: snapshot.Backup, AllowIncomplete: job.From.AllowIncomplete}, nil
	}
	return job.FindBackup(ctx)
}

func (l *location) deleteSnapshot(ctx context.Context, job protocol.Job) error {
	snapshot, err := protocol.ParseSnapshot(l.snapshot)
	if err != nil {
		return err
	}
	if module := job.Maintenance.Held[snapshot.Backup]; module != "" {
		return errs.New(errs.Protected, "the Module %s needs the backup %s for a rollback; to delete it all the same, run `belay forget %[2]s --force`",
			module, snapshot.Backup)
	}
	catalogue, err := backup.List(ctx, job.Restic)
	if err != nil {
		return err
	}
	found, err := catalogue.ForgetStream(ctx, job.Restic, snapshot.Backup, snapshot.Stream)
	if err == nil && !found {
		l.warn(fmt.Sprintf("there is nothing to delete, since the repository has no backup %s with the stream %s; "+
			"unless it is gone already, check the action's Repository", snapshot.Backup, snapshot.Stream))
	}
	return err
}
