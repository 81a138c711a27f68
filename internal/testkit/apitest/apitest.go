// Package apitest gives a package's tests the real embedded API server.
package apitest

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"runtime/debug"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/scheme"
	"belay.dev/belay/internal/standalone/apiserver"
)

// Config is set by Main.
var Config *rest.Config

// Main sets api, and runs the tests.
func Main(m *testing.M, api *client.WithWatch) {
	debug.SetGCPercent(400) // the API server makes much garbage, and these tests are bound by the processor
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	dir, dirErr := os.MkdirTemp("", "belay-")
	listener, listenErr := net.Listen("tcp", "127.0.0.1:0")
	credentials, err := apiserver.NewCredentials()
	if err := errors.Join(dirErr, listenErr, err); err != nil {
		log.Fatal(err)
	}
	server, err := apiserver.Start(context.Background(), apiserver.Options{Throwaway: true, Dir: dir, Listener: listener, Credentials: credentials})
	if err == nil {
		Config = server.Config
		*api, err = client.NewWithWatch(server.Config, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	server.Close()
	_ = os.RemoveAll(dir)
}
