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

// frontend sees every request from outside. It answers the daemon's own paths, and notices when the daemon is idle.
type frontend struct {
	yields bool
	leave  func()

	opened             chan struct{}
	ready              atomic.Bool
	inFlight, requests atomic.Int64
}

func newFrontend(yields bool, leave func()) *frontend {
	return &frontend{yields: yields, leave: leave, opened: make(chan struct{})}
}

func (d *frontend) open() {
	d.ready.Store(true)
	close(d.opened)
}

func (d *frontend) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.requests.Add(1)
		d.inFlight.Add(1)
		defer d.inFlight.Add(-1)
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

// awaitIdle waits until the daemon is idle. It returns with the clients' lock held, so that no command can connect while the daemon
// exits.
func (d *frontend) awaitIdle(ctx context.Context, clients *flock.Flock, busy func(context.Context) bool) {
	ticker := time.NewTicker(idlePoll)
	defer ticker.Stop()
	active := time.Now()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if d.requests.Swap(0) > 0 || d.inFlight.Load() > 0 || busy(ctx) {
			active = time.Now()
		}
		if time.Since(active) < idleTimeout {
			continue
		}
		// If the lock cannot even be opened, the state directory is gone, and so are its clients.
		if alone, err := clients.TryLock(); alone || err != nil {
			d.ready.Store(false)
			return
		}
	}
}
