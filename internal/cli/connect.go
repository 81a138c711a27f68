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

// connection is the API of the cluster, or of the daemon, whichever process that is by now.
type connection struct {
	client.WithWatch
	raw    rest.Interface
	config *rest.Config
}

// openHome settles that the command works standalone, and finds the state folder.
func (a *app) openHome() (standalone.Home, error) {
	if a.home != "" {
		return a.home, nil
	}
	if err := a.chooseHome(); err != nil {
		return "", err
	}
	if a.inCluster() {
		return "", usagef("this command is about the daemon on this machine; add --local")
	}
	var err error
	a.home, err = standalone.OpenHome()
	return a.home, err
}

func (a *app) daemon(ctx context.Context) (*rest.Config, error) {
	home, err := a.openHome()
	if err != nil {
		return nil, err
	}
	if a.session == nil {
		a.session = home.NewSession()
	}
	return a.session.Connect(ctx)
}

// connect sets a.api, and starts the daemon if need be.
func (a *app) connect(ctx context.Context) error {
	if a.api != nil {
		return nil
	}
	if err := a.chooseHome(); err != nil {
		return err
	}
	config := a.cluster
	options := client.Options{Scheme: scheme.Scheme()}
	if !a.inCluster() {
		local, err := a.daemon(ctx)
		if err != nil {
			return err
		}
		config = rest.CopyConfig(local)
		options.Mapper = scheme.Mapper()
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return reviver{a.session, next} })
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

// reviver starts a new daemon when the old one has died under a command.
type reviver struct {
	session *standalone.Session
	next    http.RoundTripper
}

// revivalError means that no new daemon would start.
type revivalError struct{ error }

func (r reviver) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	// A write is repeated only if it cannot have arrived.
	failure, isNetwork := errors.AsType[*net.OpError](err)
	repeatable := request.Method == http.MethodGet || isNetwork && failure.Op == "dial"
	if err == nil || !repeatable || request.Context().Err() != nil {
		return response, err
	}
	config, err := r.session.Connect(request.Context())
	if err != nil {
		return nil, revivalError{err}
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
