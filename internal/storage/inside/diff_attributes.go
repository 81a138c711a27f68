package inside

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"

	"belay.dev/belay/internal/storage/restic"
)

// attributeComparison compares modes, owners and the targets of links in two directories. restic says only that something differs.
type attributeComparison struct {
	*comparison
	before, after mount
	// older and newer are opened when they are first needed.
	older, newer *restic.Cursor
}

// compareAt reports an entry whose attributes differ. below counts from the two directories, and has to follow restic's order from call to call.
func (a *attributeComparison) compareAt(ctx context.Context, name, below string) error {
	if a.older == nil {
		a.older, a.newer = a.to.client.NewCursor(ctx, a.before.Snapshot), a.to.client.NewCursor(ctx, a.after.Snapshot)
	}
	was, noOlder := a.older.Seek(path.Join(a.before.Path, below))
	is, noNewer := a.newer.Seek(path.Join(a.after.Path, below))
	if err := cmp.Or(noOlder, noNewer); err != nil {
		return err
	}
	return a.reportAttributes(name, was, is)
}

func (a *attributeComparison) close() {
	if a.older != nil {
		a.older.Close()
		a.newer.Close()
	}
}

func (c *comparison) reportAttributes(name string, was, is restic.Node) error {
	found := fieldComparison{Change: &Change{Path: name, Change: Changed}}
	found.compareMaps("", attributesOf(was), attributesOf(is))
	if len(found.Fields) == 0 {
		return nil
	}
	return c.send(Message{Change: found.Change})
}

func attributesOf(node restic.Node) fields {
	mode := node.Mode.Perm()
	for flag, bit := range map[fs.FileMode]fs.FileMode{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if node.Mode&flag != 0 {
			mode |= bit
		}
	}
	return fields{"mode": fmt.Sprintf("%04o", uint32(mode)), "uid": node.UID, "gid": node.GID, "target": node.LinkTarget}
}
