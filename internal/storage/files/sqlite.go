package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// An SQLite database that changes during a copy is left out of the next one. Its online backup goes into a part of the kind backup.SQLite,
// and a restore puts that where the database was.

// SQLite is the library for those databases.
type SQLite interface {
	// Copy writes a database that is in use, as of one moment, to a new file, and checks that.
	Copy(ctx context.Context, from, to string) error
	// Check checks a database, which it may change.
	Check(ctx context.Context, path string) error
}

// sqliteSuffixes make the names of all files of a database.
var sqliteSuffixes = []string{"", "-wal", "-shm", "-journal"}

// hasSQLiteLog reports whether a file has a write-ahead log or a journal, which SQLite would apply to it.
func hasSQLiteLog(file string) bool {
	return startsWith(file+"-wal", "\x37\x7f\x06") || startsWith(file+"-journal", "\xd9\xd5\x05\xf9")
}

// dropSQLiteLogs removes the logs of databases that are about to be replaced, since SQLite would apply them to the restored files.
func dropSQLiteLogs(databases []string) error {
	for _, file := range databases {
		for _, suffix := range sqliteSuffixes[1:] {
			if err := os.Remove(file + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return explainWrite(err)
			}
		}
	}
	return nil
}

// copyOnline makes an online backup of each SQLite database that has changed, and reports whether it has made any.
func (b *liveBackup) copyOnline(ctx context.Context, made *liveCopy) (took bool) {
	for _, db := range made.databases {
		if _, tried := made.online[db.path]; tried || !db.companions || b.SQLite == nil {
			continue
		}
		names, err := b.copyDatabase(ctx, made, db.path)
		for _, name := range append(names, db.path) {
			made.online[name] = err
		}
		if err == nil {
			fmt.Fprintf(b.Log, "made an online backup of %s\n", db.path)
			took = true
		}
	}
	if took && made.part.Kind == backup.File {
		made.changes, made.databases = nil, nil
	}
	return took
}

// copyDatabase makes the online backup of one database, and returns all names that the database has in the source.
func (b *liveBackup) copyDatabase(ctx context.Context, made *liveCopy, file string) (names []string, _ error) {
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return nil, err
	case made.source.Remote:
		return nil, errors.New("pods on several nodes use its PVC")
	case !hasSQLiteHeader(file):
		return nil, errors.New("it is encrypted")
	}
	if err := b.makeCopiesDir(made); err != nil {
		return nil, err
	}
	if free := atomicfile.Room(b.scratch); info.Size() > free/10*9 {
		return nil, fmt.Errorf("it needs %s of scratch space, and %s has %s free",
			restic.FormatSize(info.Size()), filepath.Dir(b.scratch), restic.FormatSize(free))
	}
	if names, err = made.namesOf(ctx, file, info); err != nil {
		return nil, err
	}
	size, err := b.copyUnderNames(ctx, made, names, info)
	if err != nil {
		for _, name := range names {
			_ = os.Remove(made.copyOf(name))
		}
		return names, err
	}
	user, group := ownerOf(info)
	for _, name := range names {
		made.copies = append(made.copies, backup.Copy{Path: made.nameInPart(name), Bytes: size, User: user, Group: group})
	}
	return names, nil
}

// copyUnderNames makes one copy of a database, with a hard link for each further name. restic keeps those links.
func (b *liveBackup) copyUnderNames(ctx context.Context, made *liveCopy, names []string, info fs.FileInfo) (size int64, _ error) {
	used, err := nameInUse(names)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		if err := os.MkdirAll(filepath.Dir(made.copyOf(name)), 0o700); err != nil {
			return 0, err
		}
	}
	target := made.copyOf(used)
	if err := b.SQLite.Copy(ctx, used, target); err != nil {
		return 0, err
	}
	for _, name := range names {
		if name == used {
			continue
		}
		if err := os.Link(target, made.copyOf(name)); err != nil {
			return 0, err
		}
	}
	copied, err := os.Lstat(target)
	if err != nil {
		return 0, err
	}
	_ = copyAttributes(used, target, info) // a worker that is not root cannot give the copy away, so the part's tags name the owner
	return copied.Size(), nil
}

// nameInPart returns the path of a file from the top of its source.
func (c *liveCopy) nameInPart(file string) string {
	if c.part.Kind == backup.File {
		return "/" + filepath.Base(file)
	}
	return path.Join("/", strings.TrimPrefix(file, c.part.Path))
}

// copyOf returns where the online backup of a file goes.
func (c *liveCopy) copyOf(file string) string { return filepath.Join(c.copiesDir, c.nameInPart(file)) }

func (b *liveBackup) makeCopiesDir(made *liveCopy) (err error) {
	if b.scratch == "" {
		if b.scratch, err = b.Scratch(); err != nil {
			return err
		}
		b.scratch = realpath.Of(b.scratch)
		made.excludes = append(made.excludes, globEscaper.Replace(b.scratch)) // it may lie inside the source
	}
	if made.copiesDir == "" {
		made.copiesDir, err = os.MkdirTemp(b.scratch, "sqlite-")
	}
	return err
}

// partsOf returns the parts of a source that has been copied. It stores the online backups first.
func (b *liveBackup) partsOf(ctx context.Context, made *liveCopy) ([]backup.Part, error) {
	made.part.Consistency = made.consistency()
	if len(made.copies) == 0 {
		return []backup.Part{made.part}, nil
	}
	parts := []backup.Part{made.part, {
		Kind: backup.SQLite, Name: backup.SQLiteName(made.part.Name), Path: made.copiesDir, Copies: made.copies,
		Dense: true, Consistency: backup.ConsistencyApplication,
	}}
	if made.part.Kind == backup.File {
		parts = parts[:1]
		parts[0].Path = filepath.Join(made.copiesDir, made.copies[0].Path)
	}
	last := &parts[len(parts)-1]
	summary, err := b.Client.Backup(ctx, restic.Backup{Host: b.run.Host, Tags: b.run.PartTags(*last), Path: last.Path, Reread: true})
	last.Snapshot, last.Bytes, last.Files = summary.SnapshotID, summary.Bytes, summary.Files
	return parts, err
}

// placeCopies puts online backups where their databases were, in a directory that has received the other files.
func (m Mover) placeCopies(ctx context.Context, part backup.Part, copies []backup.Copy, root string) (err error) {
	if len(copies) == 0 {
		return nil
	}
	if err := os.MkdirAll(root, 0o777); err != nil {
		return explainWrite(err)
	}
	defer keepTime(root)()
	stage, err := newStagingDir(Placement{Part: part, Path: root})
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, stage.discard()) }()
	request := restic.Restore{
		Snapshot: part.Snapshot, Dir: part.Path, Target: stage.content(), LeaveAttribute: selinuxAttribute, Report: func(progress.Sample) {},
	}
	if err := m.Client.Restore(ctx, request); err != nil {
		return err
	}
	for _, each := range copies {
		name := filepath.Clean("/" + each.Path)
		staged, target := filepath.Join(stage.content(), name), filepath.Join(root, name)
		_ = os.Lchown(staged, int(each.User), int(each.Group)) // as with restic, only root restores the owner
		restoreTime := keepTime(filepath.Dir(target))
		if err := cmp.Or(os.MkdirAll(filepath.Dir(target), 0o777), dropSQLiteLogs([]string{target}), os.Rename(staged, target)); err != nil {
			return explainWrite(err)
		}
		restoreTime()
	}
	return nil
}

// keepTime returns a function that gives a directory back the modification time that it has now.
func keepTime(dir string) (restore func()) {
	info, err := os.Stat(dir)
	return func() {
		if err == nil {
			_ = os.Chtimes(dir, time.Time{}, info.ModTime())
		}
	}
}
