package objectstore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	"belay.dev/belay/internal/base/errs"
)

// Find returns the object at a path. If staged has an upload to that path, Find publishes it first.
func (s *Store) Find(ctx context.Context, path string, staged Batch) (Object, error) {
	key := s.profile.key(path)
	if key == "" {
		return Object{}, errs.New(errs.Invalid, "the path %q names no object; give --path the object's name", path)
	}
	same := slices.DeleteFunc(slices.Clone(staged), func(u Staged) bool { return u.Key != key || u.Profile.bucketID() != s.profile.bucketID() })
	if upload, found := same.winner(); found {
		if err := upload.publish(ctx, s.options); err != nil {
			return Object{}, err
		}
	}
	object, err := s.stat(ctx, key)
	return object, s.explain("read", key, err)
}

// Pull writes all of that version of an object to out, over as many connections as it takes.
// An error of out is returned as it is.
func (s *Store) Pull(ctx context.Context, object Object, out io.Writer) error {
	target := &sink{out: out}
	buffer := make([]byte, 256<<10)
	for try := 1; target.written < object.Size; try++ {
		before := target.written
		err := s.pullRest(ctx, object, target, buffer)
		if target.err != nil || err == nil {
			return target.err
		}
		if target.written > before {
			try = 1
		}
		if missing(err) || hasStatus(err, http.StatusPreconditionFailed) {
			err = errReplaced
		}
		if err := s.pause(ctx, try, err); err != nil {
			return s.explain("read", object.Key, err)
		}
	}
	return nil
}

var errReplaced = errs.New(errs.Disturbed, "it was replaced or deleted while it was read; pull it again once nothing writes to it")

func (s *Store) pullRest(ctx context.Context, object Object, target *sink, buffer []byte) error {
	body, length, err := s.backend.read(ctx, object, target.written, 0)
	if err != nil {
		return err
	}
	defer body.Close()
	left := object.Size - target.written
	if length >= 0 && length != left {
		return errs.New(errs.Damaged, "the store offers %d bytes where %d are left; check that it, and any proxy before it, serves ranges", length, left)
	}
	if copied, err := io.CopyBuffer(target, io.LimitReader(body, left), buffer); copied < left {
		return fmt.Errorf("the download was cut: %w", cmp.Or(err, io.ErrUnexpectedEOF))
	}
	if n, _ := body.Read(buffer); n > 0 {
		return errs.New(errs.Damaged, "the store sent more than its %d bytes; check that it, and any proxy before it, serves ranges", object.Size)
	}
	return nil
}

// sink keeps the error of a download's target, so that it is not taken for an error of the store.
type sink struct {
	out     io.Writer
	written int64
	err     error
}

func (s *sink) Write(data []byte) (n int, err error) {
	n, s.err = s.out.Write(data)
	s.written += int64(n)
	return n, s.err
}
