package objectstore

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"

	"belay.dev/belay/internal/base/errs"
)

func (s *Store) versioned() (s3Backend, error) {
	backend, isS3 := s.backend.(s3Backend)
	if !isS3 {
		return backend, errs.New(errs.Invalid, "locks and earlier states need an S3 bucket with Object Lock, and %s is in another kind of store", s.profile.Bucket)
	}
	return backend, nil
}

// eachHistory visits the versions and the delete markers of each key with a prefix, newest first.
func (b s3Backend) eachHistory(ctx context.Context, prefix string, visit func([]minio.ObjectInfo) error) error {
	var history []minio.ObjectInfo
	flush := func() error {
		if len(history) == 0 {
			return nil
		}
		// The store's own order decides between two versions of one second.
		slices.SortStableFunc(history, func(a, b minio.ObjectInfo) int { return b.LastModified.Compare(a.LastModified) })
		whole := history
		history = nil
		return visit(whole)
	}
	for version := range b.core().ListObjectsIter(ctx, b.bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, WithVersions: true}) {
		if version.Err != nil {
			return b.translate(version.Err)
		}
		if len(history) > 0 && history[0].Key != version.Key {
			if err := flush(); err != nil {
				return err
			}
		}
		history = append(history, version)
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return flush()
}

// Past is a versioned bucket as it was at a time, by the store's clock.
type Past struct {
	store   *Store
	backend s3Backend
	at      time.Time
	// known has the version of each file that has been looked up, by name.
	known sync.Map
}

// AsOf returns the store as it was at a time. It sends no request.
func (s *Store) AsOf(at time.Time) (*Past, error) {
	backend, err := s.versioned()
	return &Past{store: s, backend: backend, at: at}, err
}

type pastVersion struct {
	id   string
	size int64
}

// choose returns the version that was current, or nil if the file did not exist.
func (p *Past) choose(history []minio.ObjectInfo) *minio.ObjectInfo {
	i := slices.IndexFunc(history, func(version minio.ObjectInfo) bool { return !version.LastModified.After(p.at) })
	if i < 0 || history[i].IsDeleteMarker {
		return nil
	}
	return &history[i]
}

func (p *Past) find(ctx context.Context, name string) (pastVersion, error) {
	key := p.store.profile.key(name)
	cached, _ := p.known.Load(name)
	found, exists := cached.(pastVersion)
	if exists {
		return found, nil
	}
	err := p.backend.eachHistory(ctx, key, func(history []minio.ObjectInfo) error {
		if version := p.choose(history); version != nil && version.Key == key {
			found, exists = pastVersion{version.VersionID, version.Size}, true
		}
		return nil
	})
	if err != nil {
		return found, p.store.fileError("list the versions of", name, err)
	}
	if !exists {
		return found, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	p.known.Store(name, found)
	return found, nil
}

// Stat is that of Store.
func (p *Past) Stat(ctx context.Context, name string) (int64, error) {
	version, err := p.find(ctx, name)
	return version.size, err
}

// Read is that of Store.
func (p *Past) Read(ctx context.Context, name string, offset, length int64) (io.ReadCloser, int64, error) {
	version, err := p.find(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	body, info, err := p.backend.get(ctx, p.store.profile.key(name), minio.GetObjectOptions{VersionID: version.id}, offset, length)
	return body, info.Size, p.store.fileError("read an earlier version of", name, err)
}

// Walk is that of Store.
func (p *Past) Walk(ctx context.Context, directory string, visit func(File)) error {
	err := p.backend.eachHistory(ctx, p.store.prefixOf(directory), func(history []minio.ObjectInfo) error {
		if version := p.choose(history); version != nil {
			visit(p.store.fileOf(Object{Key: version.Key, Size: version.Size, time: version.LastModified}))
		}
		return nil
	})
	return p.store.fileError("list the versions in", directory, err)
}
