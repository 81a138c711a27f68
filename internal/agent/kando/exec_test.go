package kando

import (
	"crypto/x509"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"belay.dev/belay/internal/agent/podexec"
	"belay.dev/belay/internal/testkit"
)

func TestAContainersOwnKandoGivesAWarning(t *testing.T) {
	// Each command in this container fails, and so does the copy of Belay's kando.
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := (&websocket.Upgrader{Subprotocols: websocket.Subprotocols(r)}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close()
		const statusChannel = "\x03"
		_ = conn.WriteMessage(websocket.BinaryMessage, []byte(statusChannel+`{"status": "Failure", "message": "read-only file system"}`))
	}))
	defer web.Close()
	server := podexec.Server{Host: web.Listener.Addr().String(), Roots: x509.NewCertPool()}
	server.Roots.AddCert(web.Certificate())
	r := &reporter{}
	_ = runWithKando(t.Context(), server, r, podexec.Command{Words: []string{"kando"}, Stdout: io.Discard, Stderr: io.Discard})
	testkit.Contains(t, strings.Join(r.state.Warnings, ""), "read-only file system", "does not stage its uploads")
}
