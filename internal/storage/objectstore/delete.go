package objectstore

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
)

// deleters is how many objects are removed at once.
const deleters = 8

// Delete removes the object at a path and those below it, if there are any.
// It returns, as withdrawn, those uploads of staged that must now never be published.
func (s *Store) Delete(ctx context.Context, path string, staged Batch) (Batch, error) {
	key, err := s.profile.keyToChange(path)
	if err != nil {
		return nil, err
	}
	var below []string
	err = s.retry(ctx, func() error {
		below, err = s.keysBelow(ctx, key+"/")
		return err
	})
	if err != nil {
		return nil, s.explain("delete", key, err)
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(deleters)
	for _, name := range below {
		group.Go(func() error { return s.explain("delete", name, s.remove(groupCtx, name)) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := s.remove(ctx, key); err != nil {
		return nil, s.explain("delete", key, err)
	}
	var withdrawn Batch
	for _, upload := range staged {
		if upload.Whole && !upload.Withdrawn && upload.Profile.bucketID() == s.profile.bucketID() && strings.HasPrefix(upload.Key+"/", key+"/") {
			upload.Withdrawn = true
			withdrawn = append(withdrawn, upload)
		}
	}
	return withdrawn, nil
}

// Vacant reports whether it is certain that nothing is at a path or below it, and returns the path with its bucket.
func (s *Store) Vacant(ctx context.Context, path string) (location string, vacant bool) {
	key, err := s.profile.keyToChange(path)
	if err != nil {
		return "", false
	}
	if _, err := s.backend.stat(ctx, key); !missing(err) {
		return "", false
	}
	below, err := s.keysBelow(ctx, key+"/")
	return s.profile.Bucket + "/" + key, err == nil && len(below) == 0
}
