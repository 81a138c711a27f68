package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// lostAndFound belongs to the file system. It is neither backed up from a volume nor removed from one.
const lostAndFound = "lost+found"

// Modes for access(2).
const (
	readable   = 4
	changeable = 7
)

// RestoreVolume makes the mounted PVC to.To match a directory of a backup that has been read back,
// owners included, and then checks that it does. Streams and selections are added to what is there.
func (m Mover) RestoreVolume(ctx context.Context, from backup.Backup, to Destination, owners Owners) error {
	pvc := filepath.Base(to.To)
	if err := owners.checkSelf(pvc); err != nil {
		return err
	}
	isDirectory := func(part backup.Part) bool { return part.Kind == backup.Directory }
	if to.Only == "" && slices.ContainsFunc(from.Parts, isDirectory) {
		from.Parts = slices.DeleteFunc(from.Parts, isDirectory)
		to.Delete = false // the restore of each directory does the deleting
	}
	placements, err := m.Plan(ctx, from, to)
	if err != nil {
		return err
	}
	if crowded, err := Crowded(placements, to); err != nil {
		return err
	} else if crowded != "" && !to.Overwrite {
		return errs.New(errs.NotEmpty, "the PVC %s is not empty; write over it with --overwrite, or choose a new one with --to pvc/NAME", pvc)
	}
	part := placements[0].Part
	if part.Kind != backup.Directory || len(to.Includes) > 0 {
		if to.CheckOnly {
			return nil
		}
		return m.Restore(ctx, from, to)
	}
	obstacles, err := findObstacles(to.To)
	if err != nil || to.CheckOnly {
		return err
	}
	if err := m.BeforeOverwrite(); err != nil {
		return err
	}
	if err := obstacles.clear(); err != nil {
		return explainWrite(err)
	}
	request := restic.Restore{
		Snapshot: part.Snapshot, Dir: part.Path, Target: to.To, Sparse: to.Sparse || !part.Dense, Report: m.Report,
		Delete: true, Keep: []string{"/" + lostAndFound}, LeaveAttribute: selinuxAttribute,
	}
	if part.Files == 0 {
		if err := m.clearIfEmpty(ctx, request); err != nil {
			return err
		}
	}
	if err := m.Client.Restore(ctx, request); err != nil {
		return err
	}
	if err := m.compare(ctx, part, to.To); err != nil {
		return err
	}
	fmt.Fprintf(m.Log, "the PVC %s matches %s of the backup\n", pvc, part.Name)
	return nil
}

// walkVolume visits what a restore of the part writes, by its path below the top directory. The top directory's name is empty.
func (m Mover) walkVolume(ctx context.Context, part backup.Part, visit func(name string, node restic.Node)) error {
	return m.Client.Walk(ctx, part.Snapshot, func(node restic.Node) {
		name := strings.TrimPrefix(node.Path, strings.TrimSuffix(part.Path, "/"))
		if realpath.Within(part.Path, node.Path) && !realpath.Within("/"+lostAndFound, name) && node.Type != "socket" {
			visit(name, node)
		}
	})
}

// walkLive visits what is below the top of a volume.
func walkLive(root string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		switch {
		case path == filepath.Join(root, lostAndFound) && info != nil && info.IsDir():
			return fs.SkipDir
		case info == nil || path == root:
			return err
		}
		return visit(path, info) // visit finds out by itself that it cannot enter a directory
	})
}

// compare checks a restored volume against its snapshot. It catches storage that silently drops owners or modes, and any other writer.
func (m Mover) compare(ctx context.Context, part backup.Part, root string) error {
	var wanted, found int64
	var difference string
	var ownsTop bool
	err := m.walkVolume(ctx, part, func(name string, node restic.Node) {
		if name == "" {
			ownsTop = mayChangeTop(root, node)
			return
		}
		// restic's listing cannot spell a name that is not UTF-8.
		wanted++
		if difference == "" && !strings.ContainsRune(name, utf8.RuneError) {
			difference = differs(filepath.Join(root, name), node)
		}
	})
	if err == nil && ownsTop {
		err = m.restoreTop(ctx, part, root)
	}
	if err == nil {
		err = walkLive(root, func(string, fs.FileInfo) error { found++; return nil })
	}
	if err == nil && difference == "" && found != wanted {
		difference = fmt.Sprintf("it has %d files and directories, not %d", found, wanted)
	}
	if err != nil || difference == "" {
		return err
	}
	return errs.New(errs.Disturbed, "after the restore the PVC %s does not match the backup: %s; "+
		"make sure that nothing else writes to it, and that its storage keeps owners and modes",
		filepath.Base(root), difference)
}

// mayChangeTop reports whether the mount point is to get the backup's attributes.
// It is not if the storage or fsGroup has opened it to a user who does not own it.
func mayChangeTop(root string, node restic.Node) bool {
	info, err := os.Stat(root)
	return err == nil && (os.Geteuid() == 0 || ownedBySelf(info) && int(node.UID) == os.Geteuid())
}

func differs(path string, node restic.Node) string {
	const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
	info, err := os.Lstat(path)
	if err != nil {
		return err.Error()
	}
	switch user, group := ownerOf(info); {
	case user != node.UID || group != node.GID:
		return fmt.Sprintf("%s belongs to %d:%d, not %d:%d", path, user, group, node.UID, node.GID)
	case node.Type != "symlink" && info.Mode()&modeBits != node.Mode&modeBits:
		return fmt.Sprintf("%s has the mode %s, not %s", path, info.Mode(), node.Mode)
	case node.Type == "file" && info.Size() != node.Size:
		return fmt.Sprintf("%s has %d bytes, not %d", path, info.Size(), node.Size)
	case node.Type == "file" && ordinary(node.ModTime) && info.ModTime().Sub(node.ModTime).Abs() > 2*time.Second:
		return path + " was changed"
	}
	return ""
}

// ordinary reports whether every file system can store the time.
func ordinary(t time.Time) bool { return t.Year() > 1980 && t.Year() < 2038 }
