package env

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/cli/cmdline"
	"belay.dev/belay/internal/kube/scheme"
)

// Connection is a client for the API of the cluster or of the standalone daemon. It outlives a restart of the daemon.
type Connection struct {
	client.WithWatch
	Raw    rest.Interface
	Config *rest.Config
}

// OpenHome returns the standalone state directory. It fails if the command works on a cluster.
func (e *Env) OpenHome() (standalone.Home, error) {
	if e.Home != "" {
		return e.Home, nil
	}
	if err := e.ResolveMode(); err != nil {
		return "", err
	}
	if e.InCluster() {
		return "", cmdline.Usagef("this command is about the daemon on this machine; add --local")
	}
	var err error
	e.Home, err = standalone.OpenHome()
	return e.Home, err
}

// ConnectDaemon starts the standalone daemon if need be, and returns the configuration of a client for it.
func (e *Env) ConnectDaemon(ctx context.Context) (*rest.Config, error) {
	home, err := e.OpenHome()
	if err != nil {
		return nil, err
	}
	if e.session == nil {
		e.session = home.NewSession()
	}
	return e.session.Connect(ctx)
}

// Connect sets the API client, and starts the standalone daemon if need be.
func (e *Env) Connect(ctx context.Context) error {
	if e.API != nil {
		return nil
	}
	if err := e.ResolveMode(); err != nil {
		return err
	}
	config := e.Cluster
	options := client.Options{Scheme: scheme.Scheme()}
	if !e.InCluster() {
		local, err := e.ConnectDaemon(ctx)
		if err != nil {
			return err
		}
		config = rest.CopyConfig(local)
		options.Mapper = scheme.Mapper()
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return restartingTransport{e.session, next} })
	}
	typed, err := client.NewWithWatch(config, options)
	if err != nil {
		return err
	}
	untyped, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil && e.InCluster() {
		err = e.checkInstalled(ctx, untyped.RESTClient())
	}
	if err == nil {
		e.API = &Connection{WithWatch: typed, Raw: untyped.RESTClient(), Config: config}
	}
	return err
}

// restartingTransport starts a new daemon when the old one has died under a command.
type restartingTransport struct {
	session *standalone.Session
	next    http.RoundTripper
}

// restartError means that no new daemon would start.
type restartError struct{ error }

func (r restartingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	// A write is repeated only if it cannot have arrived.
	failure, isNetwork := errors.AsType[*net.OpError](err)
	repeatable := request.Method == http.MethodGet || isNetwork && failure.Op == "dial"
	if err == nil || !repeatable || request.Context().Err() != nil {
		return response, err
	}
	config, err := r.session.Connect(request.Context())
	if err != nil {
		return nil, restartError{err}
	}
	again := request.Clone(request.Context())
	again.URL.Host, again.Host = strings.TrimPrefix(config.Host, "https://"), ""
	if request.GetBody != nil {
		if again.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	return r.next.RoundTrip(again)
}
