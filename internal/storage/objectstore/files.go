package objectstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"strings"
	"time"

	"belay.dev/belay/internal/base/errs"
)

// This file has plain access to the objects of a restic repository. Each call is one try, since restic repeats its own requests.

// File is an object. Its name is counted from the store's prefix.
type File struct {
	Name string
	Size int64
	// Time is when the store received it, by the store's clock.
	Time time.Time
}

// wholeObject is the whole content of an object.
type wholeObject struct {
	body   io.Reader
	size   int64
	sha256 []byte
	// lock, if set, is put on the object.
	lock *Lock
}

// Stat returns the size of a file.
func (s *Store) Stat(ctx context.Context, name string) (int64, error) {
	object, err := s.backend.stat(ctx, s.profile.key(name))
	return object.Size, s.fileError("find", name, err)
}

// Read returns a part of a file, and how long that is. A length of 0 means all that follows the offset.
func (s *Store) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	body, size, err := s.backend.read(ctx, Object{Key: s.profile.key(name)}, offset, length)
	return body, size, s.fileError("read", name, err)
}

// Walk visits the files below a directory.
func (s *Store) Walk(ctx context.Context, directory string, visit func(File)) error {
	err := s.backend.list(ctx, s.prefixOf(directory), false, func(object Object) { visit(s.fileOf(object)) })
	return s.fileError("list", directory, err)
}

// Directories returns the names of the directories at the top of the store.
func (s *Store) Directories(ctx context.Context) (names []string, _ error) {
	err := s.backend.list(ctx, s.prefixOf(""), true, func(object Object) {
		if name, isDirectory := strings.CutSuffix(s.fileOf(object).Name, "/"); isDirectory {
			names = append(names, name)
		}
	})
	return names, s.fileError("list", "", err)
}

// Create stores a file, and locks it if a lock is given. It stores nothing if the body fails before its last byte.
func (s *Store) Create(ctx context.Context, name string, body io.Reader, size int64, sha256 []byte, lock *Lock) error {
	return s.fileError("write", name, s.backend.put(ctx, s.profile.key(name), wholeObject{body, size, sha256, lock}))
}

// Remove deletes a file.
func (s *Store) Remove(ctx context.Context, name string) error {
	return s.fileError("delete", name, s.backend.remove(ctx, s.profile.key(name)))
}

func (s *Store) prefixOf(directory string) string {
	return strings.TrimPrefix(s.profile.key(directory)+"/", "/")
}

func (s *Store) fileOf(object Object) File {
	return File{Name: strings.TrimPrefix(object.Key, s.prefixOf("")), Size: object.Size, Time: object.time}
}

// ErrRange means that a read begins after the end of its file.
var ErrRange = errors.New("the file is too short")

// fileError wraps fs.ErrNotExist or ErrRange if one of them applies. Any other error has the reason Forbidden or Unreachable.
func (s *Store) fileError(verb, name string, err error) error {
	if err == nil || errs.IsPermanent(err) {
		return err
	}
	what := fmt.Sprintf("cannot %s %s/%s (%s)", verb, s.profile.Bucket, s.profile.key(name), s.describe(err))
	switch {
	case missing(err):
		return fmt.Errorf("%s: %w", what, fs.ErrNotExist)
	case hasStatus(err, http.StatusRequestedRangeNotSatisfiable):
		return fmt.Errorf("%s: %w", what, ErrRange)
	case hasStatus(err, http.StatusUnauthorized) || hasStatus(err, http.StatusForbidden):
		return errs.New(errs.Forbidden, "%s; check the store's keys and their rights", what)
	default:
		return errs.New(errs.Unreachable, "%s; check the URL, the network and that the store is up", what)
	}
}

// byteRange returns the header Range for a read, or nothing for a whole object.
func byteRange(offset, length int64) string {
	switch {
	case length > 0:
		return fmt.Sprintf("bytes=%d-%d", offset, offset+length-1)
	case offset > 0:
		return fmt.Sprintf("bytes=%d-", offset)
	}
	return ""
}
