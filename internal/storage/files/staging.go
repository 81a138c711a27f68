package files

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"syscall"

	"belay.dev/belay/internal/base/atomicfile"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
)

const (
	// StagingPrefix begins the name of what a restore has not put in place yet.
	StagingPrefix  = ".belay-restore-"
	stagingPattern = StagingPrefix + "????????????"
)

// stagingDir is a private directory on the destination's file system. A part is
// restored into it, and moved into place only when it is whole.
type stagingDir struct {
	Placement
	dir string
}

func newStagingDir(placement Placement) (*stagingDir, error) {
	host := placement.Path
	for info, err := os.Stat(host); (err != nil || !info.IsDir()) && host != filepath.Dir(host); info, err = os.Stat(host) {
		host = filepath.Dir(host)
	}
	// The name is fixed by the destination, so that a later restore clears what a killed one left.
	name := fmt.Sprintf("%s%.6x", StagingPrefix, sha256.Sum256([]byte(placement.Path)))
	s := &stagingDir{Placement: placement, dir: filepath.Join(host, name)}
	if err := s.discard(); err != nil {
		return nil, err
	}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, explainWrite(err)
	}
	return s, nil
}

// content is where restic writes.
func (s *stagingDir) content() string { return filepath.Join(s.dir, "content") }

// takeFrom moves the part here from another staging directory, into which restic has written it.
func (s *stagingDir) takeFrom(other *stagingDir) error {
	name := path.Base(s.Part.Path)
	return explainWrite(errors.Join(os.Mkdir(s.content(), 0o700), os.Rename(filepath.Join(other.content(), name), filepath.Join(s.content(), name))))
}

// commit moves the part into place. It reports whether the part has filled an empty directory that was there before.
func (s *stagingDir) commit(to Destination, log io.Writer) (filled bool, err error) {
	staged := filepath.Join(s.content(), path.Base(s.Part.Path))
	info, err := os.Lstat(staged)
	if errors.Is(err, fs.ErrNotExist) && len(to.Includes) > 0 && s.Part.Kind == backup.Directory {
		return false, nil // the patterns matched in another part
	}
	if err != nil {
		return false, errs.New(errs.NoMatch, "the snapshot %.8s does not hold %s; look at it with `restic ls`", s.Part.Snapshot, s.Part.Path)
	}
	if err := os.MkdirAll(filepath.Dir(s.Path), 0o777); err != nil {
		return false, explainWrite(err)
	}
	_, err = os.Lstat(s.Path)
	existed := err == nil
	if err := move(staged, s.Path, to.Overwrite); err != nil {
		return false, explainWrite(err)
	}
	if err := s.discard(); err != nil {
		return false, err
	}
	fmt.Fprintf(log, "restored %s into %s\n", s.Part.Name, s.Path)
	return existed && info.IsDir() && !s.Occupied, nil
}

// move renames from to target, merging a directory into one that exists.
func move(from, target string, overwrite bool) error {
	source, err := os.Lstat(from)
	if err != nil {
		return err
	}
	// Moving a directory, or anything out of it, needs the right to write to it.
	readOnly := source.IsDir() && source.Mode().Perm()&0o700 != 0o700
	if readOnly {
		if err := os.Chmod(from, source.Mode()|0o700); err != nil {
			return err
		}
	}
	existing, err := os.Lstat(target)
	switch {
	case err != nil:
	case source.IsDir() && existing.IsDir():
		if existing.Mode().Perm()&0o200 == 0 && os.Chmod(target, existing.Mode()|0o200) == nil {
			return errors.Join(merge(from, target, overwrite), os.Chmod(target, existing.Mode()))
		}
		return merge(from, target, overwrite)
	case !overwrite:
		return NotEmpty(filepath.Dir(target))
	case source.IsDir() || existing.IsDir():
		// Remove refuses a directory that is not empty, which is intended.
		if err := os.Remove(target); err != nil {
			return err
		}
	}
	if err := os.Rename(from, target); err != nil || !readOnly {
		return err
	}
	return os.Chmod(target, source.Mode())
}

func merge(from, target string, overwrite bool) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := move(filepath.Join(from, entry.Name()), filepath.Join(target, entry.Name()), overwrite); err != nil {
			return err
		}
	}
	return nil
}

func (s *stagingDir) files() (count int64) {
	_ = filepath.WalkDir(s.content(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			count++
		}
		return nil
	})
	return count
}

func (s *stagingDir) discard() error { return atomicfile.RemoveTree(s.dir) }

func explainWrite(err error) error {
	switch {
	case err == nil || errs.Is(err, errs.NotEmpty):
		return err
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return errs.New(errs.DiskFull, "the disk is full (%v); free some space or choose another place", err)
	default:
		return errs.New(errs.Failed, "cannot write to the destination (%v); fix that, or choose another with --to", err)
	}
}
