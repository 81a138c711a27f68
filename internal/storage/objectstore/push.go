package objectstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"sync"

	"belay.dev/belay/internal/base/errs"
)

// Staged is an upload that is not an object yet. With a Staged, any process can publish or abandon the upload. It holds credentials.
type Staged struct {
	Profile Profile `json:"profile"`
	Route   Route   `json:"route,omitzero"`
	Key     string  `json:"key"`
	// Mark tells the object from any other at its key.
	Mark string `json:"mark"`
	// Upload is the provider's id for the upload.
	Upload string `json:"upload,omitempty"`
	// Replaces means that the key was not known to be free.
	Replaces bool `json:"replaces,omitempty"`

	// Whole means that the store has all Size bytes, in Parts parts.
	Whole bool  `json:"whole,omitempty"`
	Size  int64 `json:"size,omitempty"`
	Parts int   `json:"parts,omitempty"`
	// ETags are what S3 has answered to each part, by its number.
	ETags map[int]string `json:"etags,omitempty"`
	// Withdrawn means that its path was deleted after the push.
	Withdrawn bool `json:"withdrawn,omitempty"`
}

// Begin starts an upload to a path.
func (s *Store) Begin(ctx context.Context, path string) (Staged, error) {
	key, err := s.profile.keyToChange(path)
	if err != nil {
		return Staged{}, err
	}
	staged := Staged{Profile: s.profile, Key: key, Mark: rand.Text()}
	if err := s.retry(ctx, func() error { return s.backend.begin(ctx, &staged) }); err != nil {
		return Staged{}, s.explain("write", key, err)
	}
	// Keys that may only write cannot tell, and then nothing is ever removed.
	_, err = s.stat(ctx, key)
	staged.Replaces = !missing(err)
	staged.Route = s.network.route()
	return staged, nil
}

// Send uploads source, calls sent with the size of each part that has arrived, and returns the upload as whole.
// After a failure it does not wait for a read of source that is under way.
func (s *Store) Send(ctx context.Context, staged Staged, source io.Reader, sent func(bytes int64)) (Staged, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	up := &upload{store: s, staged: staged, sent: sent, fail: cancel, free: make(chan *spool, spools), etags: map[int]string{}}
	whole := make(chan Staged, 1)
	go func() { whole <- up.run(ctx, source) }()
	select {
	case result := <-whole:
		if ctx.Err() == nil {
			result.Route, result.ETags = s.network.route(), up.etags
			return result, nil
		}
	case <-ctx.Done():
	}
	return staged, s.explain("write", staged.Key, context.Cause(ctx))
}

type upload struct {
	store  *Store
	staged Staged
	sent   func(int64)
	fail   func(error)

	free    chan *spool
	senders sync.WaitGroup
	// previous is closed when the part before has been sent.
	previous chan struct{}

	mu    sync.Mutex
	etags map[int]string
}

func (u *upload) run(ctx context.Context, source io.Reader) Staged {
	for range spools {
		spool, err := newSpool(u.store.options.Scratch, spoolMemory)
		if err != nil {
			u.fail(err)
			return u.staged
		}
		defer spool.close()
		u.free <- spool
	}
	defer u.senders.Wait()
	whole := u.staged
	sizeOf := partSizes(whole.Profile, source)
	checksum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	source = io.TeeReader(source, checksum)
	for !whole.Whole && ctx.Err() == nil {
		spool := <-u.free
		next := part{number: whole.Parts + 1, offset: whole.Size, data: spool}
		var err error
		next.size, err = spool.fill(source, sizeOf(next.number))
		switch {
		case errs.IsPermanent(err):
			u.fail(err)
		case err != nil:
			u.fail(errs.New(errs.Failed, "reading the data failed (%v); check its source", err))
		case next.size > 0 && next.number > mostParts:
			u.fail(errs.New(errs.Invalid, "it is larger than the %d GiB that fit into the store's %d parts; split it, or use a Repository",
				whole.Size>>30, mostParts))
		default:
			next.last = next.size < sizeOf(next.number)
			next.checksum = checksum.Sum32()
			whole.Size += next.size
			whole.Whole = next.last
			if next.size > 0 {
				whole.Parts++
			}
			u.start(ctx, next, spool)
		}
	}
	return whole
}

func (u *upload) start(ctx context.Context, next part, spool *spool) {
	previous := u.previous
	done := make(chan struct{})
	u.previous = done
	u.senders.Go(func() {
		defer close(done)
		defer func() { u.free <- spool }()
		// GCS takes one part after the other.
		if previous != nil && u.staged.Profile.Provider == GCS {
			<-previous
		}
		if err := u.store.retry(ctx, func() error { return u.send(ctx, next) }); err != nil {
			u.fail(fmt.Errorf("part %d: %w", next.number, err))
			return
		}
		u.sent(next.size)
	})
}

func (u *upload) send(ctx context.Context, next part) error {
	etag, err := u.store.backend.send(ctx, u.staged, next)
	if err == nil && etag != "" {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.etags[next.number] = etag
	}
	return err
}
