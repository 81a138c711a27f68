package postgres

import (
	"archive/tar"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
	"belay.dev/belay/internal/storage/wal"
)

// A base backup can take the databases' files from a snapshot of the server's volume, which is cut while the server is in backup mode.
// Its other files still come through the server, since they may be links or mounts.

const (
	// databasesDirectory is the part of a data directory that comes from the snapshot.
	databasesDirectory = "base"
	// cutPatience is how long the storage may take to cut a snapshot.
	cutPatience = 2 * time.Minute
)

// Snapshot is a snapshot that a base backup is to have cut.
type Snapshot struct {
	// MountPath is where the server mounts the volume, and SubPath is the directory of the volume that it sees there.
	MountPath, SubPath string
	// Cut returns once the storage has fixed the snapshot's content.
	Cut func(context.Context) error
}

// locate sets where the snapshot will have the data directory. Its errors are NotReady if reading through the server would still work.
func (b *baseBackup) locate(ctx context.Context) error {
	directory := path.Clean(b.base.Directory)
	if !realpath.Within(b.snapshot.MountPath, directory) {
		return errs.New(errs.NotReady, "the data directory %s is not on it; give --option snapshot=never", directory)
	}
	synced, err := b.session.column(ctx, "SHOW fsync")
	if err != nil {
		return err
	}
	if synced[0] != "on" {
		return errs.New(errs.NotReady, "the server has fsync=off, so its checkpoints do not reach the disk; turn that on, or give --option snapshot=never")
	}
	b.base.InVolume = path.Join("/", b.snapshot.SubPath, strings.TrimPrefix(directory, b.snapshot.MountPath))
	return nil
}

func (s *Snapshot) cutInTime(ctx context.Context) error {
	waiting, cancel := context.WithTimeout(ctx, cutPatience)
	defer cancel()
	err := s.Cut(waiting)
	if err != nil && waiting.Err() != nil {
		return errs.New(errs.NotReady, "its snapshot was not cut in %s; check the snapshot controller", cutPatience)
	}
	return err
}

func isInDatabases(file dataFile) bool { return strings.HasPrefix(file.path, databasesDirectory+"/") }

// clone is the data directory in a clone of the snapshot of a base backup.
type clone struct {
	root  *os.Root
	files []dataFile
}

// openClone lists the databases' files on the volume at a path. The caller closes the root.
func openClone(volume string, base backup.Base) (c clone, err error) {
	c.root, err = os.OpenRoot(filepath.Join(volume, base.InVolume))
	if err != nil {
		return c, unusableClone(err)
	}
	err = c.checkControlFile(base)
	if err == nil {
		err = fs.WalkDir(c.root.FS(), databasesDirectory, c.add)
	}
	if err != nil {
		_ = c.root.Close() // it was only read
		return c, unusableClone(err)
	}
	return c, nil
}

func unusableClone(err error) error {
	return errs.New(errs.NotReady, "the clone does not have the server's files (%v); give --option snapshot=never", err)
}

// checkControlFile shows that the snapshot is of the server, and was cut during the backup.
func (c *clone) checkControlFile(base backup.Base) error {
	// These offsets are those of system_identifier and checkPointCopy.redo in PostgreSQL's pg_control.h.
	const systemAt, redoAt, size = 0, 40, 8
	control, err := c.root.ReadFile(controlFile)
	if err != nil {
		return err
	}
	if len(control) < redoAt+size || fmt.Sprint(int64(binary.NativeEndian.Uint64(control[systemAt:]))) != base.System {
		return fmt.Errorf("its %s is another server's", controlFile)
	}
	if redo := binary.NativeEndian.Uint64(control[redoAt:]); redo < base.Start || redo >= base.End {
		return fmt.Errorf("its last checkpoint began at %s, and the backup is from %s to %s",
			wal.Position(redo), wal.Position(base.Start), wal.Position(base.End))
	}
	return nil
}

// add is a fs.WalkDirFunc. It leaves out what listDataDirectory does.
func (c *clone) add(name string, entry fs.DirEntry, err error) error {
	if err != nil {
		return err
	}
	transient := strings.HasPrefix(entry.Name(), "pgsql_tmp") || strings.HasPrefix(entry.Name(), "pg_internal.init")
	switch {
	case transient && entry.IsDir():
		return fs.SkipDir
	case transient:
		return nil
	case entry.IsDir():
		c.files = append(c.files, dataFile{path: name + "/"})
		return nil
	case !entry.Type().IsRegular():
		return fmt.Errorf("%s is a link or a special file", name)
	}
	info, err := entry.Info()
	if err == nil {
		c.files = append(c.files, dataFile{name, info.Size()})
	}
	return err
}

// write writes some of the files as a tar archive.
func (c *clone) write(ctx context.Context, out io.Writer, files []dataFile) error {
	archive, buffer := tar.NewWriter(out), make([]byte, readChunk)
	for _, file := range files {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := archive.WriteHeader(fileHeader(file.path, file.size)); err != nil {
			return err
		}
		if file.size == 0 {
			continue
		}
		content, err := c.root.Open(file.path)
		if err != nil {
			return unusableClone(err)
		}
		_, err = io.CopyBuffer(archive, struct{ io.Reader }{content}, buffer)
		_ = content.Close() // it was only read
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

// BackUpClone completes a base backup whose snapshot has been cut. The clone of that snapshot is mounted at volume.
func BackUpClone(ctx context.Context, run *database.Run, to *streams.Writer, volume string, base backup.Base) ([]backup.Part, error) {
	c, err := openClone(volume, base)
	if err != nil {
		return nil, err
	}
	defer c.root.Close()
	ctx, to.Abort = context.WithCancelCause(ctx)
	defer to.Abort(nil)
	if err := putShares(ctx, to, divideFiles(c.files, run.Workers()), 1, c.write); err != nil {
		return nil, err
	}
	return closeConsistent(ctx, to)
}

// extractInto copies the databases' files into a data directory. report is told the bytes that it has copied.
func (c *clone) extractInto(ctx context.Context, data *os.Root, workers int, report func(int64)) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, share := range divideFiles(c.files, workers) {
		group.Go(func() error {
			reader, writer := io.Pipe()
			defer reader.Close()
			go func() { writer.CloseWithError(c.write(ctx, writer, share)) }()
			return extract(io.TeeReader(reader, reportingWriter(report)), data, nil)
		})
	}
	return group.Wait()
}

type reportingWriter func(int64)

func (w reportingWriter) Write(data []byte) (int, error) {
	w(int64(len(data)))
	return len(data), nil
}
