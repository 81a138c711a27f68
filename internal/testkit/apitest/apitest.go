// Package apitest connects a package's tests to the real embedded API server, which hack/testapi runs.
package apitest

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"os/exec"
	"runtime/debug"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"belay.dev/belay/internal/kube/scheme"
)

// Variable holds the Endpoint of the shared server, as JSON.
const Variable = "TEST_API_SERVER"

// Endpoint is how to reach the server.
type Endpoint struct {
	Host, Token string
	Certificate []byte
}

// Config is set by Main.
var Config *rest.Config

// Main sets api, and runs the tests. Other packages use the server too, so each test keeps to namespaces of its own.
func Main(m *testing.M, api *client.WithWatch) {
	if os.Getenv(Variable) == "" {
		rerunWithServer()
		return
	}
	debug.SetGCPercent(400) // these tests are bound by the processor
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	var server Endpoint
	err := json.Unmarshal([]byte(os.Getenv(Variable)), &server)
	if err == nil {
		Config = &rest.Config{
			Host: server.Host, BearerToken: server.Token, TLSClientConfig: rest.TLSClientConfig{CAData: server.Certificate},
			QPS: -1, DisableCompression: true, WarningHandler: rest.NoWarnings{},
			WrapTransport: func(next http.RoundTripper) http.RoundTripper { return patient{next} },
		}
		*api, err = client.NewWithWatch(Config, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// patient has client-go repeat a request that failed inside the server. etcd gives up on one after five seconds, which a busy machine can take.
type patient struct{ next http.RoundTripper }

func (p patient) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := p.next.RoundTrip(request)
	if err == nil && response.StatusCode == http.StatusInternalServerError {
		response.Header.Set("Retry-After", "1")
	}
	return response, err
}

// rerunWithServer lets a plain `go test` of one package work.
func rerunWithServer() {
	cmd := exec.Command("go", append([]string{"run", "belay.dev/belay/hack/testapi"}, os.Args...)...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}
