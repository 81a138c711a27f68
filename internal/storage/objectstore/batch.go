package objectstore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"belay.dev/belay/internal/base/errs"
)

// Batch is the uploads of one phase, in the order they began.
type Batch []Staged

// With adds an upload to the batch, or records that one which the batch has was withdrawn.
func (b Batch) With(staged Staged) Batch {
	i := slices.IndexFunc(b, func(known Staged) bool { return known.Mark == staged.Mark })
	if i < 0 {
		return append(b, staged)
	}
	b[i].Withdrawn = b[i].Withdrawn || staged.Withdrawn
	return b
}

// byKey groups the uploads that compete for one object.
func (b Batch) byKey() []Batch {
	var groups []Batch
	index := map[[2]string]int{}
	for _, staged := range b {
		object := [2]string{staged.Profile.bucketID(), staged.Key}
		if _, known := index[object]; !known {
			index[object] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[object]] = append(groups[index[object]], staged)
	}
	return groups
}

// winner is the last upload that may be published.
func (b Batch) winner() (Staged, bool) {
	for _, staged := range slices.Backward(b) {
		if staged.Whole && !staged.Withdrawn {
			return staged, true
		}
	}
	return Staged{}, false
}

// Publish makes an object of the last upload to each key, and drops the others. It can be repeated.
// After a failure, the caller abandons the batch.
func (b Batch) Publish(ctx context.Context, options Options) error {
	groups := b.byKey()
	// New objects go first, since only they can be taken back.
	for _, replacing := range []bool{false, true} {
		for _, group := range groups {
			if staged, found := group.winner(); found && group[0].Replaces == replacing {
				if err := staged.publish(ctx, options); err != nil {
					return err
				}
			}
		}
	}
	for _, group := range groups {
		winner, _ := group.winner()
		for _, staged := range group {
			if staged.Mark != winner.Mark {
				_ = staged.abandon(ctx, options, false) // what stays takes room, but looks like no backup
			}
		}
	}
	return nil
}

// Abandon drops the uploads, and removes those already published unless they replaced something.
func (b Batch) Abandon(ctx context.Context, options Options) error {
	groups := b.byKey()
	failures := make([]error, len(groups))
	var running errgroup.Group
	running.SetLimit(deleters)
	for i, group := range groups {
		running.Go(func() error {
			// After a delete, nothing that was there before is left to keep.
			free := !group[0].Replaces
			for _, staged := range group {
				free = free || staged.Withdrawn
				failures[i] = errors.Join(failures[i], staged.abandon(ctx, options, free))
			}
			return nil
		})
	}
	_ = running.Wait() // The errors are in failures.
	return errors.Join(failures...)
}

func (u Staged) publish(ctx context.Context, options Options) error {
	s, err := open(u.Profile, u.Route, options)
	if err != nil {
		return err
	}
	defer s.network.client.CloseIdleConnections()
	s.answered.Store(true)
	// An earlier try may have succeeded although its response was lost, or a pull may have needed the object.
	published := func() bool {
		object, err := s.backend.stat(ctx, u.Key)
		return err == nil && object.mark == u.Mark
	}
	err = s.retry(ctx, func() error {
		if published() {
			return nil
		}
		if err := s.backend.commit(ctx, u); err != nil && !published() {
			return err
		}
		return nil
	})
	if err == nil {
		if err := unlessMissing(s.retry(ctx, func() error { return s.backend.tidy(ctx, u) })); err != nil {
			fmt.Fprintln(s.options.Log, s.explain("clear the staged copy of", u.Key, err))
		}
	}
	if missing(err) {
		err = errs.New(errs.NotFound, "the store no longer has the upload (%s); check that nothing clears unfinished uploads this early", s.describe(err))
	}
	return s.explain("publish", u.Key, err)
}

func (u Staged) abandon(ctx context.Context, options Options, unpublish bool) error {
	s, err := open(u.Profile, u.Route, options)
	if err != nil {
		return err
	}
	defer s.network.client.CloseIdleConnections()
	free := s.backend.abort
	// Some servers damage an object when its upload is aborted after the commit.
	if u.Whole {
		if object, err := s.stat(ctx, u.Key); err == nil && object.mark == u.Mark {
			free = s.backend.tidy
			if unpublish {
				if err := s.remove(ctx, u.Key); err != nil {
					return s.explain("take back", u.Key, err)
				}
			}
		}
	}
	return s.explain("drop the upload to", u.Key, unlessMissing(s.retry(ctx, func() error { return free(ctx, u) })))
}
