package files

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Drilled is what a drill has restored.
type Drilled struct {
	// Took is the time of the writing.
	Took time.Duration
	// Databases lists those in the restored directories, SQLite's aside. They stay in the scratch directory.
	Databases []RestoredDatabase
}

// RestoredDatabase is a database that a drill has restored.
type RestoredDatabase struct {
	DatabaseFiles
	// Name is the path that it had in the source, and Image is that of its part.
	Name, Image string
}

// Drill restores each part into an empty scratch directory, compares that with its snapshot, and checks each SQLite database in it.
func (m Mover) Drill(ctx context.Context, from backup.Backup, scratch string) (drilled Drilled, err error) {
	var before int64
	for i, part := range backup.Snapshots(from.Parts) {
		root := filepath.Join(scratch, strconv.Itoa(i))
		began := time.Now()
		err := m.Client.Restore(ctx, restic.Restore{
			Snapshot: part.Snapshot, Dir: "/", Target: root, Sparse: true, Verify: true,
			Written: func() { drilled.Took += time.Since(began) },
			Report:  func(sample progress.Sample) { m.Report(progress.OfBytes(before+sample.ProcessedBytes, from.Bytes)) },
		})
		if err != nil {
			return drilled, err
		}
		if err := m.compareCopy(ctx, part, root); err != nil {
			return drilled, err
		}
		before += part.Bytes
		fmt.Fprintf(m.Log, "the copy of %s matches its snapshot\n", part.Name)
		found := newClues()
		if err := m.checkSQLite(ctx, part, root, found); err != nil {
			return drilled, err
		}
		for _, db := range found.databases() {
			drilled.Databases = append(drilled.Databases, RestoredDatabase{db, nameInSource(part, root, db.Path), part.Image})
		}
	}
	return drilled, nil
}

// checkSQLite checks each SQLite database of a restored part, and adds what it sees of other databases to the clues.
func (m Mover) checkSQLite(ctx context.Context, part backup.Part, root string, found *clues) error {
	const smallest = 512
	var databases []string
	err := scan(ctx, root, nil, inventory{}, func(e entry) {
		if isDump := part.Kind == backup.Stream || part.Name == "/" && part.Path == "/"; !isDump {
			found.note(e.path)
		}
		if e.regular && e.size > 0 && e.size%smallest == 0 && hasSQLiteHeader(e.path) {
			databases = append(databases, e.path)
		}
	})
	slices.Sort(databases)
	for _, file := range databases {
		name := nameInSource(part, root, file)
		// SQLite has to write in order to recover the database.
		_, _ = os.Chmod(filepath.Dir(file), 0o700), os.Chmod(file, 0o600)
		if damage := m.SQLite.Check(ctx, file); damage != nil {
			return cmp.Or(context.Cause(ctx), error(errs.New(errs.CommandFailed,
				"the SQLite database %s comes back damaged (%v); do not rely on this backup, and check the live database or exclude it", name, damage)))
		}
		fmt.Fprintf(m.Log, "the SQLite database %s is intact\n", name)
	}
	return err
}

// nameInSource returns the path from which a file came that has been restored below root.
func nameInSource(part backup.Part, root, file string) string {
	return path.Join(part.Source(), strings.TrimPrefix(file, filepath.Join(root, part.Path)))
}

// compareCopy checks what restic's verification of the content does not: that every entry is there, and as many files as the record
// counts.
func (m Mover) compareCopy(ctx context.Context, part backup.Part, root string) error {
	var files int64
	var difference string
	err := m.Client.Walk(ctx, part.Snapshot, func(node restic.Node) {
		if node.Type == "file" {
			files++
		}
		// restic restores no socket, and its listing cannot spell a name that is not UTF-8.
		if difference != "" || node.Type == "socket" || strings.ContainsRune(node.Path, utf8.RuneError) {
			return
		}
		switch info, err := os.Lstat(filepath.Join(root, node.Path)); {
		case err != nil:
			difference = err.Error()
		case node.Type == "file" && info.Size() != node.Size:
			difference = fmt.Sprintf("%s has %d bytes, not %d", node.Path, info.Size(), node.Size)
		case node.Type != "symlink" && info.Mode().Perm() != node.Mode.Perm():
			difference = fmt.Sprintf("%s has the mode %s, not %s", node.Path, info.Mode(), node.Mode)
		}
	})
	switch {
	case err != nil:
		return err
	case difference != "":
		return errs.New(errs.Disturbed,
			"the copy of %s does not match its snapshot: %s; check that the scratch space keeps modes, and that nothing else writes to it",
			part.Name, difference)
	case files < part.Files:
		return errs.New(errs.Damaged, "the snapshot %.8s has %d of its %d files; use another backup", part.Snapshot, files, part.Files)
	}
	return nil
}
