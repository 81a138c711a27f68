package cli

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
	"belay.dev/belay/internal/kube/scheme"
)

// connection is a client for the API of the cluster or of the standalone daemon. It outlives a restart of the daemon.
type connection struct {
	client.WithWatch
	raw    rest.Interface
	config *rest.Config
}

// openHome returns the standalone state directory. It fails if the command works on a cluster.
func (a *app) openHome() (standalone.Home, error) {
	if a.home != "" {
		return a.home, nil
	}
	if err := a.resolveMode(); err != nil {
		return "", err
	}
	if a.inCluster() {
		return "", usagef("this command is about the daemon on this machine; add --local")
	}
	var err error
	a.home, err = standalone.OpenHome()
	return a.home, err
}

// connectDaemon starts the standalone daemon if need be, and returns the configuration of a client for it.
func (a *app) connectDaemon(ctx context.Context) (*rest.Config, error) {
	home, err := a.openHome()
	if err != nil {
		return nil, err
	}
	if a.session == nil {
		a.session = home.NewSession()
	}
	return a.session.Connect(ctx)
}

// connect sets the API client, and starts the standalone daemon if need be.
func (a *app) connect(ctx context.Context) error {
	if a.api != nil {
		return nil
	}
	if err := a.resolveMode(); err != nil {
		return err
	}
	config := a.cluster
	options := client.Options{Scheme: scheme.Scheme()}
	if !a.inCluster() {
		local, err := a.connectDaemon(ctx)
		if err != nil {
			return err
		}
		config = rest.CopyConfig(local)
		options.Mapper = scheme.Mapper()
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return restartingTransport{a.session, next} })
	}
	typed, err := client.NewWithWatch(config, options)
	if err != nil {
		return err
	}
	untyped, err := discovery.NewDiscoveryClientForConfig(config)
	if err == nil && a.inCluster() {
		err = a.checkInstalled(ctx, untyped.RESTClient())
	}
	if err == nil {
		a.api = &connection{WithWatch: typed, raw: untyped.RESTClient(), config: config}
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
