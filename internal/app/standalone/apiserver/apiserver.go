// Package apiserver is a Kubernetes API server and its etcd inside this process.
package apiserver

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	extensionsoptions "k8s.io/apiextensions-apiserver/pkg/cmd/server/options"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/authentication/authenticator"
	"k8s.io/apiserver/pkg/authentication/request/bearertoken"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizerfactory"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	serveroptions "k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/storage/storagebackend"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"
	basecompatibility "k8s.io/component-base/compatibility"
)

// ownerName is the user behind the token.
const ownerName = "belay:owner"

// Options configures a server.
type Options struct {
	// Throwaway means that the data need not outlast the machine, so no write waits for a disk that others keep busy.
	Throwaway bool
	// Dir holds the state.
	Dir         string
	Listener    net.Listener
	Credentials Credentials
	// Wrap, if set, surrounds every request that carries the token.
	Wrap func(http.Handler) http.Handler
}

// Server is a running server.
type Server struct {
	// Config is for clients inside this process. Their requests bypass Wrap.
	Config *rest.Config

	store  *store
	cancel context.CancelFunc
	done   chan struct{}
}

// Start returns once the server serves Belay's kinds.
func Start(ctx context.Context, options Options) (*Server, error) {
	store, err := startStore(ctx, options.Dir, options.Throwaway)
	if err != nil {
		return nil, err
	}
	generic, err := build(options, store.endpoint)
	if err != nil {
		store.close()
		return nil, fmt.Errorf("configuring the API server: %w", err)
	}
	runCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	s := &Server{Config: generic.LoopbackClientConfig, store: store, cancel: cancel, done: make(chan struct{})}
	// The server ends the process if it is stopped during its start-up hooks, so ctx does not cut this short.
	startCtx, failed := context.WithCancelCause(runCtx)
	defer failed(nil)
	go func() {
		defer close(s.done)
		failed(errors.Join(errors.New("the API server stopped"), generic.PrepareRun().RunWithContext(runCtx)))
	}()
	if err := prepare(startCtx, s.Config, generic); err != nil {
		err = errors.Join(err, context.Cause(startCtx))
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close stops the server and its etcd.
func (s *Server) Close() {
	s.cancel()
	<-s.done
	s.store.close()
}

func build(options Options, endpoint string) (*server.GenericAPIServer, error) {
	certificate, err := dynamiccertificates.NewStaticCertKeyContent("belay", options.Credentials.Certificate, options.Credentials.Key)
	if err != nil {
		return nil, err
	}
	config := server.NewRecommendedConfig(extensions.Codecs)
	config.EffectiveVersion = namedVersion{compatibility.DefaultBuildEffectiveVersion()}
	config.SecureServing = &server.SecureServingInfo{Listener: options.Listener, Cert: certificate, HTTP2MaxStreamsPerConnection: 1000}
	config.ExternalAddress = options.Listener.Addr().String()
	config.PublicAddress = net.IPv4(127, 0, 0, 1)
	config.LoopbackClientConfig = ClientConfig("https://"+config.ExternalAddress, options.Credentials.Certificate, rand.Text())
	config.MergedResourceConfig = extensions.DefaultAPIResourceConfigSource()
	config.EnableProfiling = false
	config.ShutdownWatchTerminationGracePeriod = time.Second
	config.Authentication.Authenticator = bearertoken.New(acceptOnly(options.Credentials.Token))
	config.Authorization.Authorizer = authorizerfactory.NewAlwaysAllowAuthorizer()
	config.BuildHandlerChainFunc = func(handler http.Handler, c *server.Config) http.Handler {
		return server.DefaultBuildHandlerChain(boundYAML(wrapOwner(handler, options.Wrap), c), c)
	}
	configureOpenAPI(&config.Config)

	etcd := serveroptions.NewEtcdOptions(storagebackend.NewDefaultConfig("/registry", extensions.Codecs.LegacyCodec(apiextensionsv1.SchemeGroupVersion)))
	etcd.StorageConfig.Transport.ServerList = []string{endpoint}
	// etcd is in this process, so a cache before it would cost memory and start-up time for nothing.
	etcd.EnableWatchCache = false
	etcd.SkipHealthEndpoints = true
	etcd.StorageConfig.CountMetricPollPeriod, etcd.StorageConfig.DBMetricPollInterval = 0, 0
	if err := etcd.ApplyTo(&config.Config); err != nil {
		return nil, err
	}
	completed := (&extensions.Config{GenericConfig: config, ExtraConfig: extensions.ExtraConfig{
		CRDRESTOptionsGetter: extensionsoptions.NewCRDRESTOptionsGetter(*etcd, config.ResourceTransformers, config.StorageObjectCountTracker),
		ServiceResolver:      webhook.NewDefaultServiceResolver(),
	}}).Complete()
	completed.GenericConfig.EnableDiscovery = true // Complete expects an aggregator to do this
	built, err := completed.New(server.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}
	built.GenericAPIServer.ShutdownTimeout = 2 * time.Second
	return built.GenericAPIServer, installCoreKinds(built.GenericAPIServer, *etcd)
}

// namedVersion fills in what only Kubernetes' own build stamps, and `kubectl version` needs.
type namedVersion struct {
	basecompatibility.EffectiveVersion
}

func (v namedVersion) Info() *version.Info {
	info := v.EffectiveVersion.Info()
	info.GitVersion = fmt.Sprintf("v%s.%s.0+belay", info.Major, info.Minor)
	return info
}

// ClientConfig trusts only the given certificate, so the token never reaches another program on the port.
func ClientConfig(address string, certificate []byte, token string) *rest.Config {
	return &rest.Config{
		Host: address, BearerToken: token, QPS: -1, DisableCompression: true,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		WarningHandler:  rest.NoWarnings{},
	}
}

func acceptOnly(token string) authenticator.Token {
	return authenticator.TokenFunc(func(_ context.Context, given string) (*authenticator.Response, bool, error) {
		if subtle.ConstantTimeCompare([]byte(given), []byte(token)) != 1 {
			return nil, false, nil
		}
		return &authenticator.Response{User: &user.DefaultInfo{Name: ownerName, Groups: []string{user.AllAuthenticated}}}, true, nil
	})
}

func wrapOwner(handler http.Handler, wrap func(http.Handler) http.Handler) http.Handler {
	if wrap == nil {
		return handler
	}
	wrapped := wrap(handler)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, known := request.UserFrom(r.Context()); known && caller.GetName() == ownerName {
			wrapped.ServeHTTP(w, r)
		} else {
			handler.ServeHTTP(w, r)
		}
	})
}
