// Package gateway lets each namespace of a BackupPolicy read its own repository and add to it, without the keys of the store.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"belay.dev/belay/internal/storage/front"
	"belay.dev/belay/internal/storage/objectstore"
	"belay.dev/belay/internal/storage/restic"
)

const (
	// Command is the argument with which belay-agent runs a gateway.
	Command = "gateway"
	// ConfigFile has its Config.
	ConfigFile = "/etc/belay-gateway/config.json"
	// Port is where it listens.
	Port = 8443
	// HealthPath answers without credentials.
	HealthPath = "/healthz"

	// keyMemory is how long a token goes on working after its key was removed.
	keyMemory = 30 * time.Second
	// requestsPerTenant is how many requests of one namespace are served at once. The others wait, so that no tenant uses up the memory.
	requestsPerTenant = 32
	shutdownGrace     = 20 * time.Second
)

// Config is all that a gateway knows.
type Config struct {
	// Store has a repository for each namespace below it. It has no password.
	Store restic.Repository `json:"store"`
	Seed  Seed              `json:"seed"`
	// Certificate and Key are for TLS, in PEM.
	Certificate string `json:"certificate"`
	Key         string `json:"key"`
}

type gateway struct {
	Config
	store *objectstore.Store
	log   io.Writer

	mu sync.Mutex
	// tenants are kept by their tokens. Only the operator can make a valid one, so their number is bounded.
	tenants map[string]*tenant
}

type tenant struct {
	slots chan struct{}
	// keySeen is when the tenant's key was last seen in its repository.
	keySeen time.Time
}

// Serve runs a gateway on a listener until ctx ends.
func Serve(ctx context.Context, config Config, listener net.Listener, logTo io.Writer) error {
	certificate, err := tls.X509KeyPair([]byte(config.Certificate), []byte(config.Key))
	if err != nil {
		return err
	}
	store, err := config.Store.Store()
	if err != nil {
		return err
	}
	// With HTTP/2, all uploads of a client would share one small window.
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	server := &http.Server{
		Handler:   &gateway{Config: config, store: store, log: logTo, tenants: map[string]*tenant{}},
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13},
		Protocols: &protocols, ReadHeaderTimeout: 20 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 16 << 10,
		ErrorLog: log.New(logTo, "", 0),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ending, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	return server.Shutdown(ending)
}

// ServeHTTP serves /NAMESPACE/…, and /NAMESPACE@TIME/… for the repository as it was then.
func (g *gateway) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path == HealthPath {
		return
	}
	namespace, token, _ := request.BasicAuth()
	key, valid := g.Seed.check(namespace, token)
	if !valid {
		refuse(w, http.StatusUnauthorized)
		return
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
	asked, asOf, isPast := strings.Cut(top, restic.AsOfSeparator)
	if asked != namespace {
		refuse(w, http.StatusForbidden)
		return
	}
	repository := front.Repository{Files: g.store, Directory: restic.DirectoryOf(namespace), Writes: g.store, Lock: g.Store.Lock, OnlyKey: key, Log: g.log}
	if isPast {
		at, err := time.Parse(time.RFC3339Nano, asOf)
		if err == nil {
			repository.Files, err = g.store.AsOf(at)
		}
		if err != nil {
			refuse(w, http.StatusForbidden)
			return
		}
		repository.Writes = nil
	}
	own := g.tenantOf(token)
	select {
	case own.slots <- struct{}{}:
		defer func() { <-own.slots }()
	case <-request.Context().Done():
		return
	}
	if status := g.checkKey(request.Context(), own, repository); status != http.StatusOK {
		refuse(w, status)
		return
	}
	http.StripPrefix("/"+top, repository).ServeHTTP(w, request)
}

func refuse(w http.ResponseWriter, status int) { http.Error(w, http.StatusText(status), status) }

func (g *gateway) tenantOf(token string) *tenant {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.tenants[token] == nil {
		g.tenants[token] = &tenant{slots: make(chan struct{}, requestsPerTenant)}
	}
	return g.tenants[token]
}

// checkKey ends the access of a namespace whose repository has gone over to a later one. An earlier state is open to the keys that it had.
func (g *gateway) checkKey(ctx context.Context, own *tenant, repository front.Repository) (status int) {
	present := repository.Writes != nil
	g.mu.Lock()
	fresh := time.Since(own.keySeen) < keyMemory
	g.mu.Unlock()
	if present && fresh {
		return http.StatusOK
	}
	_, err := repository.Files.Stat(ctx, path.Join(repository.Directory, "keys", repository.OnlyKey))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return http.StatusUnauthorized
	case err != nil:
		fmt.Fprintln(g.log, err)
		return http.StatusBadGateway
	case present:
		g.mu.Lock()
		own.keySeen = time.Now()
		g.mu.Unlock()
	}
	return http.StatusOK
}
