// Package podexec runs a command in another pod's container, and succeeds only if the
// container's runtime says that the command did. client-go takes a cut stream for success.
package podexec

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/gorilla/websocket"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// subprotocol is passed through to the runtime. The API server would translate version 5,
// and report success when its own connection to the node is cut.
const subprotocol = "v4.channel.k8s.io"

// The first byte of each message.
const (
	stdinChannel = iota
	stdoutChannel
	stderrChannel
	statusChannel
)

// stopPatience is how long a command has to stop. It is within the agent's grace period at a deadline.
const stopPatience = 700 * time.Millisecond

const dialTries = 5

// longestMessage fits into one frame. A runtime takes each frame for a message, and its first byte for the channel.
const longestMessage = 32 << 10

var errNoConnection = errs.New(errs.Unreachable, "cannot reach the API server from the worker")

// Server is the address of the API server, and the credentials for it.
type Server struct {
	Host, Token string
	Roots       *x509.CertPool
	// User, if set, is impersonated.
	User string
}

// InCluster is the API server as a pod with a ServiceAccount's token reaches it.
func InCluster() (Server, error) {
	const directory = "/var/run/secrets/kubernetes.io/serviceaccount/"
	server := Server{Host: net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")), Roots: x509.NewCertPool()}
	token, err := os.ReadFile(directory + "token")
	roots, _ := os.ReadFile(directory + "ca.crt")
	if err != nil || !server.Roots.AppendCertsFromPEM(roots) {
		return server, errs.New(errs.Forbidden,
			"the worker has no service account token, which exec needs; do not turn automountServiceAccountToken off in podOverride")
	}
	server.Token = string(token)
	return server, nil
}

// status is the runtime's last message.
type status struct {
	Status, Reason, Message string
	Details                 struct {
		Causes []struct{ Reason, Message string }
	}
}

func (s status) exitCode() string {
	for _, cause := range s.Details.Causes {
		if cause.Reason == "ExitCode" {
			return cause.Message
		}
	}
	return ""
}

func describe(target protocol.ExecTarget) string {
	return fmt.Sprintf("the container %s of the pod %s/%s", target.Container, target.Namespace, target.Pod)
}

func (s Server) dial(ctx context.Context, target protocol.ExecTarget, command []string, stdin bool) (*websocket.Conn, error) {
	address := url.URL{Scheme: "wss", Host: s.Host, Path: "/api/v1/namespaces/" + target.Namespace + "/pods/" + target.Pod + "/exec", RawQuery: url.Values{
		"container": {target.Container}, "command": command, "stdin": {strconv.FormatBool(stdin)}, "stdout": {"true"}, "stderr": {"true"},
	}.Encode()}
	dialer := websocket.Dialer{
		Subprotocols: []string{subprotocol}, TLSClientConfig: &tls.Config{RootCAs: s.Roots, MinVersion: tls.VersionTLS12},
		HandshakeTimeout: 30 * time.Second, ReadBufferSize: 64 << 10, WriteBufferSize: 2 * longestMessage,
	}
	header := http.Header{"Authorization": {"Bearer " + s.Token}}
	if s.User != "" {
		header.Set("Impersonate-User", s.User)
	}
	conn, response, err := dialer.DialContext(ctx, address.String(), header)
	if failure, network := errors.AsType[*net.OpError](err); network && failure.Op == "dial" {
		return nil, fmt.Errorf("%w (%w); a NetworkPolicy has to allow that for exec", errNoConnection, err)
	}
	if response == nil {
		return nil, cut(target, err)
	}
	defer response.Body.Close()
	if err == nil {
		return conn, nil
	}
	refusal := status{Message: response.Status}
	_ = json.NewDecoder(response.Body).Decode(&refusal)
	if response.StatusCode == http.StatusForbidden {
		return nil, errs.New(errs.Forbidden, "%s; grant the service account get and create on pods/exec there", refusal.Message)
	}
	return nil, errs.New(errs.CommandFailed, "cannot exec in %s (%s); check that it is running", describe(target), refusal.Message)
}

// stream runs one command. If there is input, its standard input gets that, stays open,
// and gets one more line when ctx ends.
func (s Server) stream(ctx context.Context, target protocol.ExecTarget, command []string, input io.Reader, stdout, stderr io.Writer) (status, error) {
	conn, err := s.dial(ctx, target, command, input != nil)
	// A new pod's network policy or sidecar may not be in place yet.
	for tries := 1; tries < dialTries && errors.Is(err, errNoConnection) && ctx.Err() == nil; tries++ {
		time.Sleep(time.Second)
		conn, err = s.dial(ctx, target, command, input != nil)
	}
	if err != nil {
		return status{}, err
	}
	defer conn.Close()
	send := func(data []byte) error {
		return conn.WriteMessage(websocket.BinaryMessage, append([]byte{stdinChannel}, data...))
	}
	defer context.AfterFunc(ctx, func() { _ = conn.NetConn().SetDeadline(time.Now().Add(stopPatience)) })()
	ended := make(chan struct{})
	defer close(ended)
	go func() {
		for buffer := make([]byte, longestMessage); input != nil && ctx.Err() == nil; {
			if n, _ := input.Read(buffer); n == 0 || send(buffer[:n]) != nil {
				break // the read below sees any failure
			}
		}
		select {
		case <-ended:
		case <-ctx.Done():
			_ = send([]byte("\n"))
		}
	}()
	for {
		_, message, err := conn.ReadMessage()
		if err != nil {
			return status{}, cut(target, err)
		}
		if len(message) < 2 {
			continue
		}
		switch message[0] {
		case stdoutChannel:
			_, err = stdout.Write(message[1:])
		case stderrChannel:
			_, err = stderr.Write(message[1:])
		case statusChannel:
			var last status
			return last, json.Unmarshal(message[1:], &last)
		}
		if err != nil {
			return status{}, err
		}
	}
}

func cut(target protocol.ExecTarget, err error) error {
	return errs.New(errs.Interrupted, "the exec stream from %s was cut before the command ended (%v); run it again, or give the phase retries",
		describe(target), err)
}
