//go:build e2e

package databases_test

import (
	"bytes"
	"io"
	"net"
	"strconv"
	"sync"
	"testing"

	"belay.dev/belay/internal/testkit"
)

// relay stands before a server and counts the clients' requests, so that a test can strike at a chosen one.
type relay struct {
	*server

	mu           sync.Mutex
	seen, target int64
	strike       func()
	// inspect sees each request before it is passed on. An error cuts the connection.
	inspect func(request []byte) error
}

func startRelay(t *testing.T, to *server) *relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	r := &relay{server: &server{t: t, dir: to.dir, port: strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(client, to.port)
		}
	}()
	return r
}

func (r *relay) pass(client net.Conn, port string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return
	}
	defer upstream.Close()
	go func() {
		_, _ = io.Copy(client, upstream)
		_ = client.Close()
	}()
	_, _ = io.Copy(io.MultiWriter(r, upstream), client)
}

// Write counts one request, and strikes before the chosen one is passed on.
func (r *relay) Write(data []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen++; r.seen == r.target {
		r.strike()
		return 0, net.ErrClosed
	}
	if r.inspect != nil {
		return len(data), r.inspect(data)
	}
	return len(data), nil
}

// upon calls do before the first request that contains a text is passed on. An error from do cuts that connection.
func (r *relay) upon(text string, do func() error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inspect = func(request []byte) error {
		if !bytes.Contains(request, []byte(text)) {
			return nil
		}
		r.inspect = nil
		return do()
	}
}

// reset chooses the request to strike at, or none for 0. It returns the count so far, and begins a new one.
func (r *relay) reset(target int64, strike func()) (seen int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seen, r.seen, r.target, r.strike = r.seen, 0, target, strike
	return seen
}
