// Package daemon serves a state directory: the embedded API server, and the operator on it.
package daemon

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/app/operator"
	"belay.dev/belay/internal/app/standalone"
	"belay.dev/belay/internal/app/standalone/apiserver"
	"belay.dev/belay/internal/base/version"
	"belay.dev/belay/internal/kube/catalogue"
	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/storage/backup"
)

const lockTimeout = 30 * time.Second

// Options configures a daemon.
type Options struct {
	// With OnDemand, the daemon exits when it is idle, or when another daemon asks it to. It sets Workers and Host itself.
	operator.Options
	Home standalone.Home
	// Ready is called once the daemon serves.
	Ready func(address string)
	// Leaving is called when the daemon begins to stop.
	Leaving func()
}

// Run serves until ctx ends or, on demand, until there is nothing to do. Workers go on without it.
func Run(ctx context.Context, options Options) error {
	home := options.Home
	lock, err := lockHome(ctx, options)
	if err != nil {
		return err
	}
	defer lock.Close()
	credentials, err := home.EnsureCredentials()
	if err != nil {
		return err
	}
	listener, err := listen(ctx, home.Endpoint().Address)
	if err != nil {
		return err
	}
	defer listener.Close()

	ctx, leave := context.WithCancel(ctx)
	defer leave()
	context.AfterFunc(ctx, options.Leaving)
	front := newFrontend(options.OnDemand, leave)
	endpoint := standalone.Endpoint{Address: listener.Addr().String(), PID: os.Getpid(), Version: version.String(), OnDemand: options.OnDemand}
	if err := home.Publish(endpoint); err != nil {
		return err
	}
	clients := home.Lock(standalone.ClientsLock)
	defer clients.Close()
	server, err := apiserver.Start(ctx, apiserver.Options{Dir: home.Path("etcd"), Listener: listener, Credentials: credentials, Wrap: front.wrap})
	if err != nil {
		return err
	}
	defer server.Close()
	api, err := client.New(server.Config, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	if err != nil {
		return err
	}
	workers := home.Workers()
	workers.StoreListing = func(ctx context.Context, repository metav1.Object, listed backup.Listed) error {
		return catalogue.ShareFrom(ctx, api, repository, listed)
	}
	options.Workers = workers
	if options.Host, err = os.Hostname(); err != nil {
		return err
	}
	controllers, err := operator.New(ctx, server.Config, options.Options)
	if err != nil {
		return err
	}
	front.open()
	options.Ready(endpoint.Address)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return controllers.Run(ctx) })
	group.Go(func() error {
		wait.UntilWithContext(ctx, func(ctx context.Context) { deleteOldEvents(ctx, api) }, time.Hour)
		return nil
	})
	if options.OnDemand {
		group.Go(func() error {
			front.awaitIdle(ctx, clients, controllers.Busy)
			leave()
			return nil
		})
	}
	return group.Wait()
}

// lockHome makes this process the one daemon of the state directory. In the foreground it replaces an on-demand daemon.
func lockHome(ctx context.Context, options Options) (*flock.Flock, error) {
	home := options.Home
	timeout := lockTimeout
	if options.OnDemand {
		timeout = time.Second // just long enough for a command that is looking at the lock
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	taken := func() error {
		return fmt.Errorf("process %d is serving %s already; stop that first, or set %s to another directory",
			home.Endpoint().PID, home, standalone.HomeVariable)
	}
	if !options.OnDemand {
		start := home.Lock(standalone.StartLock)
		defer start.Close()
		if _, err := start.TryLockContext(ctx, standalone.LockPoll); err != nil {
			return nil, taken()
		}
		if running, _ := home.Running(); running && !home.Endpoint().OnDemand {
			return nil, taken()
		}
		_, _ = home.Call(ctx, http.MethodPost, standalone.YieldPath) // there may be none
	}
	lock := home.Lock(standalone.DaemonLock)
	if _, err := lock.TryLockContext(ctx, standalone.LockPoll); err != nil {
		return nil, taken()
	}
	return lock, nil
}

// listen keeps the last port if it is free, so that a saved kubeconfig goes on working.
func listen(ctx context.Context, last string) (net.Listener, error) {
	var config net.ListenConfig
	if _, port, err := net.SplitHostPort(last); err == nil {
		if listener, err := config.Listen(ctx, "tcp", "127.0.0.1:"+port); err == nil {
			return listener, nil
		}
	}
	return config.Listen(ctx, "tcp", "127.0.0.1:0")
}
