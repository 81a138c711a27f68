package objectstore_test

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/testkit"
)

const partSize = 8 << 20

var hasty = objectstore.Options{Backoff: time.Millisecond}

// provider makes an empty bucket, and returns its server and a profile that lacks only that server's address.
type provider func(t *testing.T) (http.Handler, objectstore.Profile)

// fault stands between the client and the store.
type fault func(w http.ResponseWriter, r *http.Request, store http.Handler)

type bucket struct {
	*objectstore.Store
	t       *testing.T
	profile objectstore.Profile
	fault   atomic.Pointer[fault]
}

func newBucket(t *testing.T, provide provider) *bucket {
	t.Helper()
	store, profile := provide(t)
	b := &bucket{t: t}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if inject := b.fault.Load(); inject != nil {
			(*inject)(w, r, store)
			return
		}
		store.ServeHTTP(w, r)
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	t.Cleanup(server.Close)
	profile.Endpoint, profile.Prefix = server.URL+profile.Endpoint, "/pre/"
	b.reopen(profile, hasty)
	return b
}

func (b *bucket) reopen(profile objectstore.Profile, options objectstore.Options) {
	b.t.Helper()
	store, err := objectstore.Open(profile, options)
	testkit.Must(b.t, err)
	b.Store, b.profile = store, profile
}

func (b *bucket) inject(f fault) { b.fault.Store(&f) }

// injectOnce applies a fault to the first request that is picked, and reports whether there was one.
func (b *bucket) injectOnce(pick func(*http.Request) bool, f fault) *atomic.Bool {
	var struck atomic.Bool
	b.inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if pick(r) && !struck.Swap(true) {
			f(w, r, store)
			return
		}
		store.ServeHTTP(w, r)
	})
	return &struck
}

// stage returns the upload as another process would get it.
func (b *bucket) stage(path, data string) (passed objectstore.Staged) {
	b.t.Helper()
	staged, err := b.Begin(b.t.Context(), path)
	testkit.Must(b.t, err)
	var sent atomic.Int64
	staged, err = b.Send(b.t.Context(), staged, strings.NewReader(data), func(bytes int64) { sent.Add(bytes) })
	testkit.Must(b.t, err)
	testkit.Equal(b.t, sent.Load(), int64(len(data)))
	text, err := json.Marshal(staged)
	testkit.Must(b.t, err)
	testkit.Must(b.t, json.Unmarshal(text, &passed))
	return passed
}

func (b *bucket) put(path, data string) {
	b.t.Helper()
	testkit.Must(b.t, objectstore.Batch{b.stage(path, data)}.Publish(b.t.Context(), hasty))
}

func (b *bucket) get(path string, staged ...objectstore.Staged) (string, error) {
	object, err := b.Find(b.t.Context(), path, staged)
	if err != nil {
		return "", err
	}
	var data bytes.Buffer
	err = b.Pull(b.t.Context(), object, &data)
	return data.String(), err
}

func (b *bucket) want(path, data string, staged ...objectstore.Staged) {
	b.t.Helper()
	got, err := b.get(path, staged...)
	testkit.Must(b.t, err)
	if got != data {
		b.t.Fatalf("%s has %d bytes (%.20q), want %d (%.20q)", path, len(got), got, len(data), data)
	}
}

func (b *bucket) wantKeys(want ...string) {
	b.t.Helper()
	keys, err := b.Keys(b.t.Context())
	testkit.Must(b.t, err)
	testkit.Equal(b.t, slices.Sorted(slices.Values(keys)), want)
}

func wantReason(t *testing.T, err error, reason errs.Reason, texts ...string) {
	t.Helper()
	if !errs.Is(err, reason) {
		t.Fatalf("got %+v, want the reason %s", errs.From(err), reason)
	}
	testkit.Contains(t, err.Error(), texts...)
}
