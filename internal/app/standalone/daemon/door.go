package daemon

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"belay.dev/belay/internal/app/standalone"
)

const (
	idleTimeout = 10 * time.Second
	idlePoll    = 500 * time.Millisecond
)

// door sees every request from outside: it answers the daemon's own, and tells when nobody is calling.
type door struct {
	yields bool
	leave  func()

	opened         chan struct{}
	ready          atomic.Bool
	inside, visits atomic.Int64
}

func newDoor(yields bool, leave func()) *door {
	return &door{yields: yields, leave: leave, opened: make(chan struct{})}
}

func (d *door) open() {
	d.ready.Store(true)
	close(d.opened)
}

func (d *door) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.visits.Add(1)
		d.inside.Add(1)
		defer d.inside.Add(-1)
		switch r.URL.Path {
		case standalone.ReadyPath:
			if !d.ready.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		case standalone.YieldPath:
			if !d.yields || r.Method != http.MethodPost {
				w.WriteHeader(http.StatusConflict)
				return
			}
			d.ready.Store(false)
			d.leave()
		default:
			// A server that is starting answers 404 for whole kinds, which a client would take for deletions.
			select {
			case <-d.opened:
				next.ServeHTTP(w, r)
			case <-r.Context().Done():
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}
	})
}

// awaitIdle returns with the clients' lock held, so that no command can slip in while the daemon leaves.
func (d *door) awaitIdle(ctx context.Context, clients *flock.Flock, busy func(context.Context) bool) {
	ticker := time.NewTicker(idlePoll)
	defer ticker.Stop()
	active := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if d.visits.Swap(0) > 0 || d.inside.Load() > 0 || busy(ctx) {
			active = time.Now()
		}
		if time.Since(active) < idleTimeout {
			continue
		}
		// If the lock cannot even be opened, the state folder is gone, and so are its clients.
		if alone, err := clients.TryLock(); alone || err != nil {
			d.ready.Store(false)
			return
		}
	}
}
