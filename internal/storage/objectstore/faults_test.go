package objectstore_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/testkit"
)

func isFullPart(r *http.Request) bool { return r.ContentLength == partSize }

func isCommit(r *http.Request) bool {
	query := r.URL.Query()
	return r.Method == http.MethodPost && query.Has("uploadId") || query.Get("comp") == "blocklist" || strings.Contains(r.URL.Path, "/rewriteTo/")
}

func isDownload(r *http.Request) bool {
	return r.Header.Get("If-Match") != "" || r.URL.Query().Get("alt") == "media"
}

func answer(status int) fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
	}
}

// cutAfter sends the start of the store's answer, does something, and drops the connection.
func cutAfter(bytes int, then func()) fault {
	return func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		whole := httptest.NewRecorder()
		store.ServeHTTP(whole, r)
		for name, values := range whole.Header() {
			w.Header()[name] = values
		}
		w.WriteHeader(whole.Code)
		if _, _ = w.Write(whole.Body.Next(bytes)); whole.Body.Len() > 0 {
			_ = http.NewResponseController(w).Flush()
			then()
			panic(http.ErrAbortHandler)
		}
	}
}

func partRefused(t *testing.T, b *bucket) {
	data := testkit.Noise(2, partSize+1)
	struck := b.injectOnce(isFullPart, answer(http.StatusServiceUnavailable))
	b.put("x", data)
	testkit.Equal(t, struck.Load(), true)
	b.want("x", data)

	// A refusal for good ends the push, although its source stays silent.
	b.injectOnce(isFullPart, answer(http.StatusForbidden))
	staged, err := b.Begin(t.Context(), "y")
	testkit.Must(t, err)
	silent, producer := io.Pipe()
	defer producer.Close()
	_, err = b.Send(t.Context(), staged, io.MultiReader(strings.NewReader(data), silent), func(int64) {})
	wantReason(t, err, errs.Forbidden, "pre/y", "Profile")
}

func replyLost(t *testing.T, b *bucket) {
	struck := b.injectOnce(isCommit, func(_ http.ResponseWriter, r *http.Request, store http.Handler) {
		store.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	})
	b.put("x", "data")
	testkit.Equal(t, struck.Load(), true)
	b.want("x", "data")
	b.wantKeys("pre/x")
}

func publishRefused(t *testing.T, b *bucket) {
	b.put("old", "good")
	batch := objectstore.Batch{b.stage("old", "newer"), b.stage("first", "data"), b.stage("second", "data")}
	b.injectOnce(func(r *http.Request) bool { return isCommit(r) && strings.HasSuffix(r.URL.Path, "second") }, answer(http.StatusForbidden))
	wantReason(t, batch.Publish(t.Context(), hasty), errs.Forbidden, "pre/second")
	b.want("first", "data")
	testkit.Must(t, batch.Abandon(t.Context(), hasty))
	b.wantKeys("pre/old")
	b.want("old", "good")
}

func downloadCut(t *testing.T, b *bucket) {
	data := testkit.Noise(3, 150_001)
	b.put("x", data)
	var cuts atomic.Int32
	b.inject(cutAfter(10_000, func() { cuts.Add(1) }))
	b.want("x", data)
	// More than the tries of one request, since each made headway.
	testkit.Equal(t, cuts.Load(), 15)

	b.inject(func(w http.ResponseWriter, r *http.Request, store http.Handler) {
		if r.Header.Get("Range")+r.Header.Get("X-Ms-Range") == "" {
			cutAfter(10_000, func() {})(w, r, store)
			return
		}
		answer(http.StatusBadGateway)(w, r, store)
	})
	_, err := b.get("x")
	wantReason(t, err, errs.Unreachable, "502")
}

func replacedMidDownload(t *testing.T, b *bucket) {
	b.put("x", testkit.Noise(4, 50_000))
	newer := objectstore.Batch{b.stage("x", testkit.Noise(5, 50_000))}
	b.injectOnce(isDownload, cutAfter(10_000, func() {
		if err := newer.Publish(t.Context(), hasty); err != nil {
			t.Error(err)
		}
	}))
	_, err := b.get("x")
	wantReason(t, err, errs.Disturbed, "replaced")
}

func silentStore(t *testing.T, b *bucket) {
	b.put("x", "data")
	b.reopen(b.profile, objectstore.Options{Stall: 50 * time.Millisecond, Backoff: time.Millisecond})
	b.inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { <-r.Context().Done() })
	_, err := b.get("x")
	wantReason(t, err, errs.Unreachable, "timeout")
}
