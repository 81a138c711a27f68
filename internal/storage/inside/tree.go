package inside

import (
	"context"
	"path"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/files"
	"belay.dev/belay/internal/storage/restic"
)

// tree is a backup as paths.
type tree struct {
	client *restic.Client
	id     string
	// directories are the parts that restic lists. leaves are those that are one file, and the online backups of SQLite.
	// Both are sorted by comparePaths.
	directories, leaves []mount
	// objects is the stream with a namespace's objects, if the backup has one.
	objects *backup.Part
}

// mount is a part at its place in a tree.
type mount struct {
	at string
	backup.Part
}

// inSnapshot translates a path of the tree.
func (m mount) inSnapshot(name string) string { return rebase(name, m.at, m.Path) }

// rebase moves a path from below one directory to below another.
func rebase(name, from, to string) string { return path.Join(to, strings.TrimPrefix(name, from)) }

// comparePaths orders paths as restic lists them, with a directory's contents right after it.
func comparePaths(a, b string) int {
	return strings.Compare(strings.ReplaceAll(a, "/", "\x00"), strings.ReplaceAll(b, "/", "\x00"))
}

func (m mount) entry() Entry {
	entry := Entry{Path: m.at, Type: TypeFile, Size: m.Bytes}
	switch {
	case m.PVC != nil && m.PVC.Block:
		entry.Type = TypeBlock
	case m.Kind == backup.Stream:
		entry.Type = TypeStream
	}
	return entry
}

// topOf returns the directory of the tree that has a member's data.
func (c choice) topOf(member backup.Backup) string {
	if c.Members == nil {
		return "/"
	}
	return path.Clean("/" + member.Source)
}

// layOut builds the trees of the backups. A directory has the same place in all of them, even if it is alone in one.
func layOut(ctx context.Context, client *restic.Client, chosen []choice) ([]*tree, error) {
	counts := map[string]int{}
	for _, each := range chosen {
		for _, member := range each.members {
			counts[each.topOf(member)] = max(counts[each.topOf(member)], files.CountTrees(member.Parts))
		}
	}
	var trees []*tree
	for _, each := range chosen {
		t := &tree{client: client, id: each.ID}
		for _, member := range each.members {
			if err := checkWhole(ctx, client, member, each.query); err != nil {
				return nil, err
			}
			if err := t.add(ctx, member, each.topOf(member), counts[each.topOf(member)]); err != nil {
				return nil, err
			}
		}
		byPlace := func(a, b mount) int { return comparePaths(a.at, b.at) }
		slices.SortFunc(t.directories, byPlace)
		slices.SortFunc(t.leaves, byPlace)
		trees = append(trees, t)
	}
	return trees, nil
}

// checkWhole refuses a backup whose files `restic repair` has emptied, unless the query allows an incomplete one.
func checkWhole(ctx context.Context, client *restic.Client, member backup.Backup, query backup.Query) error {
	alone := backup.Catalogue{Backups: []backup.Backup{member}}
	_, err := alone.Find(ctx, client, backup.Query{ID: member.ID, AllowIncomplete: query.AllowIncomplete})
	return err
}

func (t *tree) add(ctx context.Context, member backup.Backup, top string, trees int) (err error) {
	for _, part := range member.Parts {
		if part.Kind == "" {
			if part, err = files.Identify(ctx, t.client, part); err != nil {
				return err
			}
		}
		placed := mount{at: files.Target(part, top, trees), Part: part}
		switch {
		case part.Kind == backup.SQLite:
		case part.Kind == backup.Directory:
			t.directories = append(t.directories, placed)
			t.addCopies(placed.at, backup.CopiesFor(member.Parts, part))
		case part.Name == backup.ObjectsFile && strings.HasPrefix(member.Source, "objects/"):
			t.objects = &part
		default:
			t.leaves = append(t.leaves, placed)
		}
	}
	return nil
}

// addCopies shows the online backups of SQLite where their databases were.
func (t *tree) addCopies(at string, copies backup.Part) {
	for _, each := range copies.Copies {
		name := path.Clean("/" + each.Path)
		file := backup.Part{Snapshot: copies.Snapshot, Kind: backup.File, Path: path.Join(copies.Path, name), Bytes: each.Bytes}
		t.leaves = append(t.leaves, mount{at: path.Join(at, name), Part: file})
	}
}

// meanings lists what a path may mean: itself, and then the place of what had that path when it was backed up.
func (t *tree) meanings(name string) []string {
	meanings := []string{name}
	for _, m := range slices.Concat(t.directories, t.leaves) {
		if moved := rebase(name, m.Name, m.at); path.IsAbs(m.Name) && realpath.Within(m.Name, name) && !slices.Contains(meanings, moved) {
			meanings = append(meanings, moved)
		}
	}
	return meanings
}

// mayBeObject reports whether a path is among the objects, which is so unless it leads to the data.
func (t *tree) mayBeObject(name string) bool {
	leadsThere := func(m mount) bool { return realpath.Within(m.at, name) || realpath.Within(name, m.at) }
	return t.objects != nil && (name == "/" || !slices.ContainsFunc(slices.Concat(t.directories, t.leaves), leadsThere))
}

// mountAt finds the mount at a path.
func mountAt(mounts []mount, name string) (mount, bool) {
	i, found := slices.BinarySearchFunc(mounts, name, func(m mount, name string) int { return comparePaths(m.at, name) })
	if !found {
		return mount{}, false
	}
	return mounts[i], true
}
