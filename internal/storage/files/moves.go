package files

import (
	"context"
	"path"
	"slices"
	"unicode/utf8"

	"belay.dev/belay/internal/storage/restic"
)

// A file that is moved from a directory that restic has yet to read into one that it has read is in the snapshot under neither name.
// Two things tell that an entry is one that was seen before: its slot, or for a file its version.

// version identifies a file wherever it is moved, as long as nobody writes to it.
type version struct{ size, modified int64 }

// sightings notes which of some entries have been seen.
type sightings struct {
	slots    map[uint64]bool
	versions map[version]bool
}

func watchFor(entries []entry) sightings {
	s := sightings{slots: map[uint64]bool{}, versions: map[version]bool{}}
	for _, e := range entries {
		s.slots[e.slot] = false
		if e.regular && e.size > 0 {
			s.versions[version{e.size, e.modified}] = false
		}
	}
	return s
}

func (s sightings) note(slot uint64, v version) {
	if _, watched := s.slots[slot]; watched {
		s.slots[slot] = true
	}
	if _, watched := s.versions[v]; watched {
		s.versions[v] = true
	}
}

func (s sightings) has(e entry) bool {
	return s.slots[e.slot] || s.versions[version{e.size, e.modified}]
}

// lostAmong returns the paths of the movable entries that existed before a snapshot and after it, and that the snapshot has under no name.
func (m Mover) lostAmong(ctx context.Context, movable []entry, before inventory, snapshot string) (lost []string, err error) {
	earlier := watchFor(movable)
	for _, s := range before.stamps {
		earlier.note(s.slot, version{s.size, s.modified})
	}
	movable = slices.DeleteFunc(movable, func(e entry) bool { return !earlier.has(e) })
	if len(movable) == 0 {
		return nil, nil
	}
	stored, inodes := watchFor(movable), map[string]uint64{}
	err = m.Client.Walk(ctx, snapshot, func(node restic.Node) {
		if node.Type == "dir" {
			inodes[node.Path] = node.Inode
		}
		stored.note(slotOf(inodes[path.Dir(node.Path)], path.Base(node.Path)), version{node.Size, node.ModTime.UnixNano()})
	})
	for _, e := range movable {
		// restic's listing cannot spell a name that is not UTF-8.
		if !stored.has(e) && utf8.ValidString(e.path) {
			lost = append(lost, e.path)
		}
	}
	slices.Sort(lost)
	return lost, err
}
