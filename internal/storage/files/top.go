package files

import (
	"context"
	"os"

	"golang.org/x/sys/unix"

	"belay.dev/belay/internal/storage/backup"
)

var aclAttributes = []string{"system.posix_acl_access", "system.posix_acl_default"}

// selinuxAttribute is given by the node on which a volume is mounted.
const selinuxAttribute = "security.selinux"

// restoreTop gives a directory that has received a part's contents the owner, mode, time, ACL and extended attributes of the part's top directory.
// restic sets those only for directories that it creates. This one may be someone else's, such as a mount point, so a refusal is no failure.
func (m Mover) restoreTop(ctx context.Context, part backup.Part, dir string) error {
	if part.Path == "/" { // a snapshot has no node for its root
		return nil
	}
	top, err := m.Client.Stat(ctx, part.Snapshot, part.Path)
	if err != nil {
		return err
	}
	_ = os.Chown(dir, int(top.UID), int(top.GID))
	for _, name := range aclAttributes {
		_ = unix.Removexattr(dir, name)
	}
	for _, attribute := range top.Attributes {
		if attribute.Name != selinuxAttribute {
			_ = unix.Setxattr(dir, attribute.Name, attribute.Value, 0)
		}
	}
	_ = os.Chmod(dir, top.Mode)
	_ = os.Chtimes(dir, top.ModTime, top.ModTime)
	return nil
}
