package files

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"belay.dev/belay/internal/base/realpath"
	"belay.dev/belay/internal/storage/backup"
)

// lostAndFound belongs to the file system. It is neither backed up from a volume nor removed from one.
const lostAndFound = "lost+found"

// Storage such as NetApp's and ZFS shows its snapshots in a read-only directory at the top of a mount. Each holds the whole volume again.
var (
	snapshotNames = []string{".snapshot", "~snapshot", ".zfs"}
	// snapshotFileSystems are those on which these names are the storage's. On any other they are a user's.
	snapshotFileSystems = []string{"nfs", "nfs4", "cifs", "smb3", "smbfs", "zfs"}
)

// readMounts is a variable, since a test cannot mount such storage.
var readMounts = mountTable

// reservedIn lists what belongs to the storage below root, as paths that count from root.
func reservedIn(root string) []string { return append(snapshotDirsIn(root), "/"+lostAndFound) }

// escapeAll returns restic's patterns for some paths below top.
func escapeAll(top string, names []string) (patterns []string) {
	for _, name := range names {
		patterns = append(patterns, globEscaper.Replace(path.Join(top, name)))
	}
	return patterns
}

// snapshotDirsIn lists the storage's snapshot directories at the top of root and of each mount below it, as paths that count from root.
func snapshotDirsIn(root string) (found []string) {
	table, _ := readMounts() // without it, every directory counts as the user's
	root, err := filepath.EvalSymlinks(root)
	if err != nil {
		return nil
	}
	// A later entry of the table hides an earlier one at the same place.
	var own mount
	tops := map[string]string{}
	for _, each := range table {
		if realpath.Within(root, each.path) {
			tops[each.path] = each.fileSystem
		}
		if realpath.Within(each.path, root) && len(each.path) >= len(own.path) {
			own = each
		}
	}
	tops[root] = own.fileSystem
	for top, fileSystem := range tops {
		for _, name := range snapshotNames {
			if dir := filepath.Join(top, name); slices.Contains(snapshotFileSystems, fileSystem) && holdsOnlyDirectories(dir) {
				found = append(found, path.Join("/", strings.TrimPrefix(dir, root)))
			}
		}
	}
	slices.Sort(found)
	return found
}

// warnOfSnapshotDirs names the snapshot directories that a part lacks, unless its user has excluded them. On a plain NFS server one may be a user's.
func warnOfSnapshotDirs(part backup.Part) (warnings []string) {
	var patterns []string
	for _, pattern := range part.Excludes {
		patterns = append(patterns, anchor(pattern, part, part.Path)...)
	}
	for _, name := range snapshotDirsIn(part.Path) {
		if !compileExcludes(patterns).covers(path.Join(part.Path, name)) {
			warnings = append(warnings, fmt.Sprintf("%s in %s is left out, since storage shows its snapshots under that name; "+
				"if it does, add --exclude %[1]s, and if the directory is yours, rename it", name, part.Name))
		}
	}
	return warnings
}

func holdsOnlyDirectories(dir string) bool {
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return false
	}
	entries, err := os.ReadDir(dir)
	return err == nil && !slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return !entry.IsDir() })
}
