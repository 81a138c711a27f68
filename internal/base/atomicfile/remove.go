package atomicfile

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveTree is os.RemoveAll for restored directories, which may be read-only.
func RemoveTree(root string) error {
	if os.RemoveAll(root) == nil {
		return nil
	}
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(root)
}
