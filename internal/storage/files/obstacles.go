package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/realpath"
)

// obstacles are what restic, run by a user other than root, would fail on or leave with the wrong owner.
type obstacles struct {
	volume
	// foreign are the paths that belong to another user, and have to be removed first.
	foreign []string
}

func findObstacles(target volume) (obstacles, error) {
	found, root := obstacles{volume: target}, target.root
	if os.Geteuid() == 0 || target.forced {
		return found, nil
	}
	refuse := func(path string, info fs.FileInfo) error {
		user, _ := ownerOf(info)
		return errs.New(errs.WrongOwner, "%s belongs to the user %d, and a worker that runs as %d cannot replace it, so nothing was written; %s",
			path, user, os.Geteuid(), rootCure)
	}
	if info, err := os.Stat(root); err != nil {
		return found, explainWrite(err)
	} else if syscall.Access(root, changeable) != nil {
		return found, refuse(root, info)
	}
	err := target.walk(func(path string, info fs.FileInfo) error {
		if ownedBySelf(info) {
			return nil
		}
		if target.excluded.holders[strings.TrimPrefix(path, root)] { // removing it would take excluded files along
			return refuse(path, info)
		}
		if info.IsDir() && syscall.Access(path, changeable) != nil {
			if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 {
				return refuse(path, info)
			}
		}
		if parent, err := os.Lstat(filepath.Dir(path)); err != nil || !ownedBySelf(parent) && parent.Mode()&fs.ModeSticky != 0 {
			return refuse(path, info)
		}
		if n := len(found.foreign); n == 0 || !realpath.Within(found.foreign[n-1], path) {
			found.foreign = append(found.foreign, path)
		}
		return nil
	})
	return found, err
}

func ownedBySelf(info fs.FileInfo) bool {
	user, _ := ownerOf(info)
	return int(user) == os.Geteuid()
}

func (o obstacles) clear() error {
	if os.Geteuid() == 0 {
		return nil
	}
	// restic cannot delete from a read-only directory, and sets each directory's mode at the end anyway.
	err := filepath.WalkDir(o.root, func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || !entry.IsDir() {
			return nil
		}
		if name := strings.TrimPrefix(path, o.root); o.excluded.kept[name] || path != o.root && o.spares(name) {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && ownedBySelf(info) && info.Mode().Perm()&0o700 != 0o700 {
			return os.Chmod(path, info.Mode()|0o700)
		}
		return nil
	})
	for _, path := range o.foreign {
		err = errors.Join(err, os.RemoveAll(path))
	}
	return err
}
