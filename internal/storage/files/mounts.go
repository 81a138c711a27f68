package files

import (
	"os"
	"path/filepath"
	"slices"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
)

// mostMounts limits how many mount points the tags of a snapshot name.
const mostMounts = 100

// mount is an entry of the system's mount table.
type mount struct{ path, fileSystem string }

// transient are the file systems that hold no data of their own, and that come and go with containers and packages.
var transient = []string{"proc", "sysfs", "cgroup", "cgroup2", "devtmpfs", "devpts", "devfs", "mqueue", "nsfs", "overlay", "squashfs"}

// mountsIn lists, from the top of root, the mount points whose data a backup of root takes. Root itself is ".".
func mountsIn(root string, excludes excludeList) ([]string, error) {
	table, err := mountTable()
	if err != nil {
		return nil, err
	}
	var found []string
	for _, each := range table {
		if !realpath.Within(root, each.path) || slices.Contains(transient, each.fileSystem) || excludes.covers(each.path) || !holdsData(each.path) {
			continue
		}
		if name, err := filepath.Rel(root, each.path); err == nil {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	found = slices.Compact(found)
	return found[:min(len(found), mostMounts)], nil
}

// checkStillMounted refuses a snapshot whose tags name a mount that went away while restic ran.
func checkStillMounted(part backup.Part) error {
	if len(part.Mounts) == 0 {
		return nil
	}
	table, err := mountTable()
	if err != nil {
		return err
	}
	for _, name := range part.Mounts {
		path := filepath.Join(part.Path, name)
		if !slices.ContainsFunc(table, func(each mount) bool { return each.path == path }) {
			return errs.New(errs.SourceMissing, "%s was unmounted during the backup; mount it again, or exclude it", path)
		}
	}
	return nil
}

// holdsData reports whether a path is a file, or a directory with more in it than a new file system has.
func holdsData(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		return err == nil && info.Mode().IsRegular()
	}
	directory, err := os.Open(path)
	if err != nil {
		return false
	}
	defer directory.Close()
	reserved := reservedIn(path)
	names, _ := directory.Readdirnames(len(reserved) + 1) // restic reports a directory that cannot be read
	return slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(reserved, "/"+name) })
}
