package files

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Drill restores each part into an empty scratch directory, and compares that with its snapshot. It returns the time that the writing took.
func (m Mover) Drill(ctx context.Context, from backup.Backup, scratch string) (took time.Duration, err error) {
	var before int64
	for i, part := range backup.Snapshots(from.Parts) {
		root := filepath.Join(scratch, strconv.Itoa(i))
		began := time.Now()
		err := m.Client.Restore(ctx, restic.Restore{
			Snapshot: part.Snapshot, Dir: "/", Target: root, Sparse: true, Verify: true,
			Written: func() { took += time.Since(began) },
			Report:  func(sample progress.Sample) { m.Report(progress.OfBytes(before+sample.ProcessedBytes, from.Bytes)) },
		})
		if err != nil {
			return 0, err
		}
		if err := m.compareCopy(ctx, part, root); err != nil {
			return 0, err
		}
		before += part.Bytes
		fmt.Fprintf(m.Log, "the copy of %s matches its snapshot\n", part.Name)
		if err := atomicfile.RemoveTree(root); err != nil {
			return 0, err
		}
	}
	return took, nil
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
