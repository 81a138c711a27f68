package objectstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// Route is how a push reached its store. The process that publishes it may have neither
// the script's variables nor the certificates of its image.
type Route struct {
	Proxy httpproxy.Config `json:"proxy,omitzero"`
	// Roots are the certificates that vouched for the store and its token service.
	Roots [][]byte `json:"roots,omitempty"`
}

type network struct {
	client *http.Client

	mu    sync.Mutex
	taken Route
}

func newNetwork(profile Profile, route Route, options Options) *network {
	if route.Proxy == (httpproxy.Config{}) {
		route.Proxy = *httpproxy.FromEnvironment()
	}
	n := &network{taken: Route{Proxy: route.Proxy}}
	proxy := route.Proxy.ProxyFunc()
	dialer := net.Dialer{Timeout: min(options.Stall, 30*time.Second)}
	n.client = &http.Client{Transport: &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) { return proxy(r.URL) },
		DialContext: func(ctx context.Context, kind, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, kind, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, options.Stall}, nil
		},
		TLSClientConfig:     &tls.Config{RootCAs: roots(options, route), InsecureSkipVerify: profile.SkipSSLVerify, VerifyConnection: n.recordRoot},
		MaxIdleConnsPerHost: deleters,
		IdleConnTimeout:     options.Stall / 2,
		WriteBufferSize:     64 << 10,
		// An object that is marked as gzip comes as it was stored.
		DisableCompression: true,
	}}
	return n
}

// roots returns the system's certificates with the extra ones. With no extra ones it returns nil, so that the system's are read only when
// needed.
func roots(options Options, route Route) *x509.CertPool {
	if len(options.Roots)+len(options.CA)+len(route.Roots) == 0 {
		return nil
	}
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	pool.AppendCertsFromPEM([]byte(options.CA))
	for _, file := range options.Roots {
		if text, err := os.ReadFile(file); err == nil {
			pool.AppendCertsFromPEM(text)
		}
	}
	for _, raw := range route.Roots {
		if root, err := x509.ParseCertificate(raw); err == nil {
			pool.AddCert(root)
		}
	}
	return pool
}

func (n *network) recordRoot(state tls.ConnectionState) error {
	if len(state.VerifiedChains) == 0 {
		return nil
	}
	chain := state.VerifiedChains[0]
	root := chain[len(chain)-1].Raw
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.ContainsFunc(n.taken.Roots, func(known []byte) bool { return slices.Equal(known, root) }) {
		n.taken.Roots = append(n.taken.Roots, root)
	}
	return nil
}

func (n *network) route() Route {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.taken
}

// watchedConn fails when nothing moves in either direction, however long a request may take as a whole.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Read(data)
}

func (c watchedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.stall))
	return c.Conn.Write(data)
}
