package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Modes for access(2).
const (
	readable   = 4
	changeable = 7
)

// volume is a mounted PVC.
type volume struct {
	root string
	// spared are the paths, counted from the root, that a restore leaves as they are: the storage's snapshots, and the files of a database
	// server whose dump is loaded afterwards.
	spared []string
	// forced means that the storage gives each file an owner of its own choosing.
	forced bool
	// excluded is empty if the restore is to delete excluded files too.
	excluded excluded
}

func volumeAt(root string) volume { return volume{root: root, spared: snapshotDirsIn(root)} }

// spares reports whether a restore leaves a path alone. The name counts from the root.
func (v volume) spares(name string) bool {
	return v.excluded.kept[name] || realpath.Within("/"+lostAndFound, name) ||
		slices.ContainsFunc(v.spared, func(dir string) bool { return realpath.Within(dir, name) })
}

func volumeNotEmpty(pvc string) error {
	return errs.New(errs.NotEmpty, "the PVC %s is not empty; write over it with --overwrite, or choose a new one with --to pvc/NAME", pvc)
}

// RestoreVolume makes the mounted PVC to.To match a directory of a backup that has been read back,
// owners included, and then checks that it does. What the backup has excluded stays, unless to.Delete is set.
// Streams and chosen files are added to what is there.
func (m Mover) RestoreVolume(ctx context.Context, from backup.Backup, to Destination, owners Owners) error {
	isVolume := func(part backup.Part) bool { return part.Kind == backup.Directory || part.PVC != nil }
	if i := slices.IndexFunc(from.Parts, func(p backup.Part) bool { return p.Name == to.Only && p.PVC != nil && p.PVC.Block }); i >= 0 {
		part := from.Parts[i]
		return m.writeDevice(to, part.Bytes, func(out io.Writer) error { return m.Client.Dump(ctx, part.Snapshot, part.Path, out) })
	}
	if to.Only == "" && slices.ContainsFunc(from.Parts, isVolume) {
		from.Parts = slices.DeleteFunc(slices.Clone(from.Parts), isVolume)
		to.Delete = false // the restore of each directory does the deleting
	}
	placements, err := m.Plan(ctx, from, to)
	if err != nil {
		return err
	}
	part, target := placements[0].Part, volumeAt(to.To)
	if to.Extras {
		return m.restoreExtras(ctx, part, to.To)
	}
	chosen := len(to.Includes) > 0
	if crowded, err := Crowded(placements, to); err != nil || crowded != "" && !to.Overwrite && !chosen {
		return cmp.Or(err, volumeNotEmpty(filepath.Base(to.To)))
	}
	if target.forced, err = owners.checkVolume(to.To); err != nil {
		return err
	}
	whole := part.Kind == backup.Directory && !chosen
	if part.Dump != nil {
		target.spared = append(target.spared, part.Dump.Paths...)
	}
	if whole && !to.Delete {
		if target.excluded, err = m.findExcluded(ctx, placements[0], target); err != nil {
			return err
		}
	}
	switch {
	case chosen:
		return m.restoreChosen(ctx, placements, to)
	case whole && to.CheckOnly:
		_, err = findObstacles(target)
		return err
	case to.CheckOnly:
		return nil
	case !whole:
		return m.Restore(ctx, from, to)
	case !target.spares("/"):
		if err := m.replaceVolume(ctx, placements[0], target, to.Sparse); err != nil {
			return err
		}
	}
	if part.Dump == nil || LacksServer(part, to.To) {
		return nil
	}
	return m.restoreExtras(ctx, part, to.To)
}

// clearObstacles is the first write of a restore, and refuses one that would fail half way.
func (m Mover) clearObstacles(target volume) error {
	obstacles, err := findObstacles(target)
	if err != nil {
		return err
	}
	if err := m.BeforeOverwrite(); err != nil {
		return err
	}
	return explainWrite(obstacles.clear())
}

func (m Mover) replaceVolume(ctx context.Context, placement Placement, target volume, sparse bool) error {
	part := placement.Part
	if err := m.clearObstacles(target); err != nil {
		return err
	}
	request := restic.Restore{
		Snapshot: part.Snapshot, Dir: part.Path, Target: target.root, Sparse: sparse || !part.Dense, Report: m.Report,
		Delete: true, Keep: append(escapeAll("", target.spared), "/"+lostAndFound), LeaveAttribute: selinuxAttribute,
	}
	var err error
	switch kept := len(target.excluded.kept); {
	case kept > 0:
		fmt.Fprintf(m.Log, "keeping what the backup has excluded (files and directories: %d)\n", kept)
		request.Delete, request.Excludes = false, request.Keep
		err = explainWrite(target.removeStrays())
	case part.Files == 0 || part.Dump != nil:
		err = m.clearIfEmpty(ctx, request)
	}
	if err != nil {
		return err
	}
	if err := m.Client.Restore(ctx, request); err != nil {
		return err
	}
	if err := m.placeCopies(ctx, placement.Copies, placement.Copies.Copies, target.root); err != nil {
		return err
	}
	if err := m.compare(ctx, placement, target); err != nil {
		return err
	}
	fmt.Fprintf(m.Log, "the PVC %s matches %s of the backup\n", filepath.Base(target.root), part.Name)
	return nil
}

// walkPart visits what a restore of the part writes, by its path below the top directory. The top directory's name is empty.
func (m Mover) walkPart(ctx context.Context, part backup.Part, target volume, visit func(name string, node restic.Node)) error {
	return m.Client.Walk(ctx, part.Snapshot, func(node restic.Node) {
		name := strings.TrimPrefix(node.Path, strings.TrimSuffix(part.Path, "/"))
		if realpath.Within(part.Path, node.Path) && !target.spares(name) && node.Type != "socket" {
			visit(name, node)
		}
	})
}

// walk visits what is below the top of a volume, and is not spared.
func (v volume) walk(visit func(path string, info fs.FileInfo) error) error {
	return filepath.Walk(v.root, func(path string, info fs.FileInfo, err error) error {
		switch spared := v.spares(strings.TrimPrefix(path, v.root)); {
		case info == nil || path == v.root:
			return err
		case spared && info.IsDir():
			return fs.SkipDir
		case spared:
			return nil
		}
		return visit(path, info) // visit finds out by itself that it cannot enter a directory
	})
}

// empty removes all that is not spared from the top of a volume.
func (v volume) empty() error {
	entries, err := os.ReadDir(v.root)
	for _, entry := range entries {
		if err == nil && !v.spares("/"+entry.Name()) {
			err = atomicfile.RemoveTree(filepath.Join(v.root, entry.Name()))
		}
	}
	return err
}

// compare checks a restored volume against its snapshot. It catches storage that silently drops owners or modes, and any other writer.
func (m Mover) compare(ctx context.Context, placement Placement, target volume) error {
	wanted, found := int64(len(placement.Copies.Copies))+target.excluded.extra, int64(0)
	var difference string
	var ownsTop bool
	err := m.walkPart(ctx, placement.Part, target, func(name string, node restic.Node) {
		if name == "" {
			ownsTop = mayChangeTop(target.root, node.UID)
			return
		}
		// restic's listing cannot spell a name that is not UTF-8.
		wanted++
		if difference == "" && !strings.ContainsRune(name, utf8.RuneError) {
			difference = target.differs(filepath.Join(target.root, name), node)
		}
	})
	if err == nil && ownsTop {
		err = m.restoreTop(ctx, placement.Part, target.root)
	}
	if err == nil {
		err = target.walk(func(string, fs.FileInfo) error { found++; return nil })
	}
	if err == nil && difference == "" && found != wanted {
		difference = fmt.Sprintf("it has %d files and directories, not %d", found, wanted)
	}
	if err != nil || difference == "" {
		return err
	}
	return errs.New(errs.Disturbed, "after the restore the PVC %s does not match the backup: %s; "+
		"make sure that nothing else writes to it, and that its storage keeps owners and modes",
		filepath.Base(target.root), difference)
}

// mayChangeTop reports whether the mount point is to get the backup's attributes, among which is that owner.
// It is not if the storage or fsGroup has opened it to a user who does not own it.
func mayChangeTop(root string, owner uint32) bool {
	info, err := os.Stat(root)
	return err == nil && (self == 0 || ownedBySelf(info) && int(owner) == self)
}

func (v volume) differs(path string, node restic.Node) string {
	const modeBits = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
	info, err := os.Lstat(path)
	if err != nil {
		return err.Error()
	}
	switch user, group := ownerOf(info); {
	case !v.forced && (user != node.UID || group != node.GID):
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
