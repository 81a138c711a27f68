package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// deviceChunk is how much of a block device is compared at a time.
const deviceChunk = 1 << 20

func openDevice(path string, flag int) (device *os.File, size int64, err error) {
	if device, err = os.OpenFile(path, flag, 0); errors.Is(err, fs.ErrPermission) {
		return nil, 0, errs.New(errs.WrongOwner, "a worker that runs as %d may not open the device of the PVC %s; %s", self, filepath.Base(path), rootCure)
	} else if err != nil {
		return nil, 0, err
	}
	if size, err = device.Seek(0, io.SeekEnd); err != nil {
		return nil, 0, errors.Join(err, device.Close())
	}
	return device, size, nil
}

// backUpDevice stores all of a block device as one file. Nothing shows whether a device has changed meanwhile.
func (m Mover) backUpDevice(ctx context.Context, run backup.Run, source Source, acceptLive bool) (stored Stored, err error) {
	part := backup.Part{Kind: backup.File, Name: source.Path, Path: source.Path, Files: 1, PVC: source.PVC, Live: source.Live}
	switch {
	case source.Cloned:
		part.Consistency = backup.ConsistencySnapshot
	case !source.Live:
		part.Consistency = backup.ConsistencyQuiet
	case acceptLive:
		part.Consistency = backup.ConsistencyPerFile
		stored.Warnings = []string{"the copy of " + part.Name + " may not be usable, as acceptLive allows: a pod was using the device"}
	default:
		return stored, errs.New(errs.InUse, "the PVC %s is a block device that a pod is using, so only a snapshot of it is of one moment; "+
			"have the workload stopped for the copy with --option stop=true, or accept a live copy with --option acceptLive=true", filepath.Base(part.Name))
	}
	device, size, err := openDevice(source.Path, os.O_RDONLY)
	if err != nil {
		return stored, err
	}
	defer device.Close()
	counter := &progress.Counter{Report: func(read int64) { m.Report(progress.OfBytes(read, size)) }}
	summary, err := m.Client.BackupFrom(ctx, restic.Backup{Host: run.Host, Tags: run.PartTags(part), Stream: part.Path}, func(out io.Writer) (int64, error) {
		read, err := io.CopyBuffer(io.MultiWriter(out, counter), io.NewSectionReader(device, 0, size), make([]byte, deviceChunk))
		if err == nil && read != size {
			err = errs.New(errs.Failed, "the device %s ended after %d of its %d bytes; check its storage", part.Name, read, size)
		}
		return read, err
	}, func() {})
	part.Snapshot, part.Bytes = summary.SnapshotID, summary.Bytes
	stored.Parts = []backup.Part{part}
	return stored, err
}

// writeDevice makes the start of the block device to.To match the size bytes that produce writes.
func (m Mover) writeDevice(to Destination, size int64, produce func(io.Writer) error) error {
	pvc := filepath.Base(to.To)
	device, room, err := openDevice(to.To, os.O_RDWR)
	if err != nil {
		return err
	}
	defer device.Close()
	if room < size {
		return errs.New(errs.DiskFull, "the PVC %s has %s, and the backup needs %s, so nothing was written; expand it, or choose a new one with --to pvc/NAME",
			pvc, restic.FormatSize(room), restic.FormatSize(size))
	}
	if !to.Overwrite {
		if blank, err := isBlank(io.NewSectionReader(device, 0, room)); err != nil || !blank {
			return cmp.Or(err, volumeNotEmpty(pvc))
		}
	}
	if to.CheckOnly {
		return nil
	}
	if err := m.BeforeOverwrite(); err != nil {
		return err
	}
	updater := &deviceUpdater{device: device}
	counter := &progress.Counter{Report: func(written int64) { m.Report(progress.OfBytes(written, size)) }}
	buffered := bufio.NewWriterSize(updater, deviceChunk)
	if err := produce(io.MultiWriter(buffered, counter)); err != nil {
		return err
	}
	if err := cmp.Or(buffered.Flush(), device.Sync()); err != nil {
		return explainWrite(err)
	}
	if updater.offset != size {
		return errs.New(errs.Damaged, "the backup of the PVC %s has %d bytes and should have %d; use another backup", pvc, updater.offset, size)
	}
	fmt.Fprintf(m.Log, "wrote %d bytes to the device of the PVC %s\n", size, pvc)
	return nil
}

func isBlank(device io.Reader) (bool, error) {
	chunk, zeros := make([]byte, deviceChunk), make([]byte, deviceChunk)
	for {
		n, err := device.Read(chunk)
		switch {
		case !bytes.Equal(chunk[:n], zeros[:n]):
			return false, nil
		case errors.Is(err, io.EOF):
			return true, nil
		case err != nil:
			return false, err
		}
	}
}

// deviceUpdater writes only the chunks that differ from what the device has, so that thin storage stays thin.
type deviceUpdater struct {
	device  *os.File
	offset  int64
	present []byte
}

func (u *deviceUpdater) Write(data []byte) (int, error) {
	u.present = slices.Grow(u.present[:0], len(data))[:len(data)]
	if _, err := u.device.ReadAt(u.present, u.offset); err != nil || !bytes.Equal(u.present, data) {
		if _, err := u.device.WriteAt(data, u.offset); err != nil {
			return 0, err
		}
	}
	u.offset += int64(len(data))
	return len(data), nil
}
