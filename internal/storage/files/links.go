package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"syscall"
)

// namesOf returns all names that a file has in the source, sorted.
func (c *liveCopy) namesOf(ctx context.Context, file string, info fs.FileInfo) (names []string, err error) {
	stat, known := info.Sys().(*syscall.Stat_t)
	if !known || stat.Nlink < 2 {
		return []string{file}, nil
	}
	err = scan(ctx, c.part.Path, c.leftOut(), inventory{}, func(e entry) {
		if e.inode != stat.Ino || e.path == file {
			return
		}
		if other, err := os.Lstat(e.path); err == nil && os.SameFile(info, other) {
			names = append(names, e.path)
		}
	})
	names = append(names, file)
	slices.Sort(names)
	return names, err
}

// nameInUse returns the name of an SQLite database under which its application has it open. SQLite finds the log only by that name.
func nameInUse(names []string) (string, error) {
	var used string
	var usedLog fs.FileInfo
	for _, name := range names {
		log, err := os.Lstat(name + "-wal")
		switch {
		case err != nil:
		case usedLog == nil:
			used, usedLog = name, log
		case !os.SameFile(log, usedLog):
			return "", fmt.Errorf("its hard links %s and %s each have a write-ahead log", used, name)
		}
	}
	if used != "" {
		return used, nil
	}
	withJournal := slices.IndexFunc(names, hasSQLiteLog)
	return names[max(withJournal, 0)], nil
}
