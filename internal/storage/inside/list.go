package inside

import (
	"context"
	"path"
	"slices"

	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/restic"
)

// listing merges what restic lists with the entries that the tree knows by itself.
type listing struct {
	top       string
	recursive bool
	send      Receiver
	// known are the entries that are yet to be sent, sorted by comparePaths.
	known []Entry
	// held means that there is something at top.
	held bool
}

// list sends the file at a path, or what is in the directory there.
func (t *tree) list(ctx context.Context, top string, recursive bool, send Receiver) error {
	if t.mayBeObject(top) {
		if err := t.listObjects(ctx, top, recursive, send); err != nil || top != "/" {
			return err
		}
	}
	l := &listing{top: top, recursive: recursive, send: send, known: t.knownEntries(), held: top == "/"}
	for _, m := range t.directories {
		start := top
		if recursive && realpath.Within(top, m.at) {
			start = m.at
		}
		if !realpath.Within(m.at, start) {
			continue
		}
		if err := t.walk(ctx, m, start, recursive, l.merge); err != nil {
			return err
		}
	}
	for _, entry := range l.known {
		if err := l.offer(entry); err != nil {
			return err
		}
	}
	if !l.held {
		return errNotHeld
	}
	return nil
}

// walk visits a path in a directory's part, and what is below the path. It leaves out the part's own top.
func (t *tree) walk(ctx context.Context, m mount, start string, recursive bool, visit func(Entry) error) error {
	top := m.inSnapshot(start)
	return t.client.List(ctx, m.Snapshot, top, recursive, func(node restic.Node) error {
		if !realpath.Within(top, node.Path) || node.Path == m.Path {
			return nil
		}
		attributes := &Attributes{Mode: Mode{node.Mode}, UID: node.UID, GID: node.GID, ModTime: node.ModTime}
		return visit(Entry{Path: rebase(node.Path, m.Path, m.at), Type: node.Type, Size: node.Size, Attributes: attributes})
	})
}

// knownEntries returns the leaves, and the directories that lead to any part.
func (t *tree) knownEntries() []Entry {
	var entries []Entry
	above := map[string]bool{"/": true}
	addDirectories := func(dir string) {
		for ; !above[dir]; dir = path.Dir(dir) {
			above[dir] = true
			entries = append(entries, Entry{Path: dir, Type: TypeDirectory})
		}
	}
	for _, m := range t.directories {
		addDirectories(m.at)
	}
	for _, m := range t.leaves {
		addDirectories(path.Dir(m.at))
		entries = append(entries, m.entry())
	}
	slices.SortFunc(entries, func(a, b Entry) int { return comparePaths(a.Path, b.Path) })
	return entries
}

// merge sends the known entries that come before one of restic's, and then that one. A leaf hides a file at its path.
func (l *listing) merge(entry Entry) error {
	for len(l.known) > 0 && comparePaths(l.known[0].Path, entry.Path) <= 0 {
		next := l.known[0]
		l.known = l.known[1:]
		if next.Path != entry.Path {
			if err := l.offer(next); err != nil {
				return err
			}
		} else if next.Type != TypeDirectory {
			entry = next
		}
	}
	return l.offer(entry)
}

// offer sends an entry if the listing is to have it.
func (l *listing) offer(entry Entry) error {
	if !realpath.Within(l.top, entry.Path) {
		return nil
	}
	l.held = true
	if entry.Path == l.top && entry.Type == TypeDirectory || !l.recursive && entry.Path != l.top && path.Dir(entry.Path) != l.top {
		return nil
	}
	return l.send(Message{Entry: &entry})
}
