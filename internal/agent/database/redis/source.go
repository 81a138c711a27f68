package redis

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"belay.dev/belay/internal/agent/database"
	"belay.dev/belay/internal/agent/database/redis/rdb"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/streams"
)

// source is a backup whose keys can be read several times. It has been read whole once.
type source struct {
	*contents
	read  func(use func(keyReader) error) error
	close func()
	// loaded reports progress, as the share of the keys that have been sent.
	loaded func(share float64)
}

// openSource keeps the snapshot in the scratch directory if there is room, and otherwise reads it from the repository each time.
func openSource(ctx context.Context, run *database.Run, from *streams.Reader, manifest database.Manifest) (*source, error) {
	loaded := from.Stage(snapshotStream)
	path, err := from.Fetch(ctx, snapshotStream)
	if err != nil && !errors.Is(err, streams.ErrNoRoom) {
		return nil, err
	}
	s := &source{loaded: loaded, close: func() {}, read: func(use func(keyReader) error) error {
		if path == "" {
			return from.Read(ctx, snapshotStream, func(in io.Reader) error { return use(rdb.NewReader(in)) })
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return use(rdb.NewReader(file))
	}}
	if err = s.survey(); !errors.Is(err, rdb.ErrUnknown) {
		if errors.Is(err, rdb.ErrChecksum) {
			err = errs.New(errs.Damaged, "%v; use another backup", err)
		}
		return s, err
	}
	run.Logf("Loading the snapshot into a temporary server, since %v.", err)
	if path == "" {
		path = filepath.Join(run.Scratch, snapshotStream)
		if err := download(ctx, from, path); err != nil {
			return nil, fmt.Errorf("cannot keep the snapshot in the scratch directory (%w); set TMPDIR to a directory with room for it", err)
		}
	}
	if s, err = openLoaded(ctx, run, manifest, path); err == nil {
		s.loaded = loaded
	}
	return s, err
}

func (s *source) survey() error {
	return s.read(func(keys keyReader) (err error) {
		s.contents, err = survey(keys)
		return err
	})
}

func download(ctx context.Context, from *streams.Reader, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(from.Copy(ctx, snapshotStream, file), file.Close())
}
