package dashboard_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"belay.dev/belay/internal/kube/scheme"
	"belay.dev/belay/internal/report/dashboard"
	"belay.dev/belay/internal/testkit"
)

func TestKindsThatAreNotServedYetAreAnOutage(t *testing.T) {
	starting := httptest.NewServer(http.NotFoundHandler())
	defer starting.Close()
	api, err := client.NewWithWatch(&rest.Config{Host: starting.URL, QPS: -1}, client.Options{Scheme: scheme.Scheme(), Mapper: scheme.Mapper()})
	testkit.Must(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	go func() {
		_ = dashboard.Serve(t.Context(), listener, dashboard.Options{API: api, Token: "t", Command: func(_, words string) string { return words }})
	}()
	for _, path := range []string{"/", "/modules", "/runs/default/monday"} {
		code, page := testkit.Fetch(t, http.MethodGet, "http://"+listener.Addr().String()+path+"?token=t")
		testkit.Equal(t, code, http.StatusBadGateway)
		testkit.Contains(t, page, `id="trouble"`, "<code>status</code>")
	}
}
