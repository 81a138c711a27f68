package files

import (
	"context"
	"slices"

	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// Contents is what a restore of volumes has to know about a part before it stops anything.
type Contents struct {
	Owners Owners `json:"owners"`
	// Split means that the part has only a piece of a database, such as its data and not its write-ahead log.
	Split bool `json:"split,omitempty"`
	// Matched are those of the restore's include patterns that match something in the part.
	Matched []string `json:"matched,omitempty"`
}

// ContentsOf finds out what a part is, and reads the listing of a directory. copies are the online backups that go with it.
func (m Mover) ContentsOf(ctx context.Context, part backup.Part, copies []backup.Copy, includes []string) (_ backup.Part, contents Contents, err error) {
	if part.Kind == "" {
		if part, err = m.identify(ctx, part, Destination{To: "/"}); err != nil {
			return part, contents, err
		}
	}
	selected, found := newSelection(includes), newClues()
	for _, each := range copies {
		contents.Owners.add(each.User, each.Group)
		selected.takes(part, each.Path)
	}
	if part.Kind == backup.Directory {
		err = m.walkPart(ctx, part, volume{}, func(name string, node restic.Node) {
			selected.takes(part, name)
			found.notePiece(name)
			if name == "" {
				return // the mount point belongs to the storage
			}
			contents.Owners.add(node.UID, node.GID)
			if node.Type == "dev" || node.Type == "chardev" {
				contents.Owners.add(0, node.GID) // only root creates a device
			}
		})
	} else {
		selected.takes(part, ownName(part))
	}
	contents.Split = found.split()
	contents.Matched = slices.DeleteFunc(slices.Clone(includes), func(pattern string) bool { return slices.Contains(selected.unmatched, pattern) })
	return part, contents, err
}

// CheckMatched fails if one of the include patterns is not among those that have matched in some part.
func CheckMatched(includes, matched []string) error {
	selected := newSelection(includes)
	selected.unmatched = slices.DeleteFunc(selected.unmatched, func(pattern string) bool { return slices.Contains(matched, pattern) })
	return selected.check(1)
}
