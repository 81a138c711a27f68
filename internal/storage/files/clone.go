package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
)

// CheckClone fails if a clone of a kept snapshot has none of the files that the backup has. Some drivers give an empty volume for a lost snapshot.
func CheckClone(clone string, part backup.Part) error {
	if part.Kind != backup.Directory || part.Files == 0 {
		return nil
	}
	if full, err := occupied(clone); err != nil || full {
		return err
	}
	return errs.New(errs.SourceMissing, "the volume that was made from the snapshot is empty")
}

// CopyClone makes the mounted PVC to.To match a clone of a kept snapshot.
func (m Mover) CopyClone(ctx context.Context, clone string, part backup.Part, to Destination) error {
	if part.Kind != backup.Directory {
		device, _, err := openDevice(clone, os.O_RDONLY)
		if err != nil {
			return err
		}
		defer device.Close()
		return m.writeDevice(to, part.Bytes, func(out io.Writer) error {
			_, err := io.Copy(out, io.NewSectionReader(device, 0, part.Bytes))
			return err
		})
	}
	if full, err := occupied(to.To); err != nil || full && !to.Overwrite {
		return cmp.Or(err, volumeNotEmpty(filepath.Base(to.To)))
	}
	copier := &treeCopier{report: m.Report, links: map[uint64]string{}}
	var owners Owners
	err := volumeAt(clone).walk(func(_ string, info fs.FileInfo) error {
		owners.add(ownerOf(info))
		if info.Mode().IsRegular() {
			copier.total += info.Size()
		}
		return nil
	})
	if err := cmp.Or(err, CheckClone(clone, part), owners.checkSelf(filepath.Base(to.To))); err != nil {
		return err
	}
	target := volumeAt(to.To)
	if err := m.clearObstacles(target); err != nil {
		return err
	}
	if err := cmp.Or(target.empty(), copier.copyTop(ctx, clone, to.To), Flush(to.To)); err != nil {
		return explainWrite(err)
	}
	fmt.Fprintf(m.Log, "copied the kept snapshot into the PVC %s\n", filepath.Base(to.To))
	return nil
}

// treeCopier copies a directory with its owners, modes, times, extended attributes, holes and hard links.
type treeCopier struct {
	report      func(progress.Sample)
	done, total int64
	// links has, by inode, the first copy of each file that has several names.
	links map[uint64]string
}

func (c *treeCopier) copyTop(ctx context.Context, from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	for _, name := range aclAttributes {
		_ = unix.Removexattr(to, name) // new files would inherit it
	}
	if err := c.copyChildren(ctx, from, to, reservedIn(from)...); err != nil {
		return err
	}
	if user, _ := ownerOf(info); mayChangeTop(to, user) {
		_ = copyAttributes(from, to, info) // the mount point belongs to the storage
	}
	return nil
}

func (c *treeCopier) copyChildren(ctx context.Context, from, to string, skipped ...string) error {
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		if err == nil && !slices.Contains(skipped, "/"+entry.Name()) {
			err = cmp.Or(context.Cause(ctx), c.copyEntry(ctx, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
		}
	}
	return err
}

func (c *treeCopier) copyEntry(ctx context.Context, from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	if first, linked := c.links[stat.Ino]; linked {
		return os.Link(first, to)
	}
	if !info.IsDir() && stat.Nlink > 1 {
		c.links[stat.Ino] = to
	}
	switch info.Mode().Type() {
	case fs.ModeSocket:
		return nil
	case fs.ModeDir:
		if err = os.Mkdir(to, 0o700); err == nil {
			err = c.copyChildren(ctx, from, to)
		}
	case fs.ModeSymlink:
		var target string
		if target, err = os.Readlink(from); err == nil {
			err = os.Symlink(target, to)
		}
	case 0:
		err = c.copyFile(from, to, info.Size())
	default:
		err = unix.Mknod(to, uint32(stat.Mode), int(stat.Rdev)) //nolint:unconvert // The type differs by system.
	}
	if err != nil {
		return err
	}
	return copyAttributes(from, to, info)
}

func (c *treeCopier) copyFile(from, to string, size int64) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer target.Close()
	const step = 64 << 20
	for at := int64(0); at < size; {
		start, err := source.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // only a hole is left
			break
		}
		hole, holeErr := source.Seek(start, unix.SEEK_HOLE)
		_, sourceErr := source.Seek(start, io.SeekStart)
		_, targetErr := target.Seek(start, io.SeekStart)
		if err := cmp.Or(err, holeErr, sourceErr, targetErr); err != nil {
			return err
		}
		at = min(hole, start+step)
		if _, err := io.CopyN(target, source, at-start); err != nil {
			return err
		}
		c.report(progress.OfBytes(c.done+at, c.total))
	}
	c.done += size
	return target.Truncate(size)
}

// copyAttributes gives a file the owner, extended attributes, mode and time of another. It sets all that it can, and returns the first failure.
func copyAttributes(from, to string, info fs.FileInfo) error {
	user, group := ownerOf(info)
	failure := os.Lchown(to, int(user), int(group))
	const longestAttribute = 64 << 10
	if size, _ := unix.Llistxattr(from, nil); size > 0 {
		names, value := make([]byte, size), make([]byte, longestAttribute)
		size, _ = unix.Llistxattr(from, names)
		for name := range strings.SplitSeq(string(names[:max(size, 0)]), "\x00") {
			if length, err := unix.Lgetxattr(from, name, value); err == nil && name != selinuxAttribute {
				failure = cmp.Or(failure, unix.Lsetxattr(to, name, value[:length], 0))
			}
		}
	}
	if info.Mode().Type() != fs.ModeSymlink {
		failure = cmp.Or(failure, os.Chmod(to, info.Mode()))
	}
	modified := unix.NsecToTimespec(info.ModTime().UnixNano())
	return cmp.Or(failure, unix.UtimesNanoAt(unix.AT_FDCWD, to, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW))
}
