package podexec

import (
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// runtimeFault is what a real runtime cannot be made to do; test/e2e has the real one.
type runtimeFault struct {
	// keep is how many bytes of output arrive, if not all. silent leaves the status out.
	keep            int
	silent, noShell bool
}

type channel struct {
	conn *websocket.Conn
	turn *sync.Mutex
	id   byte
	left *int
}

func (c channel) Write(data []byte) (int, error) {
	c.turn.Lock()
	defer c.turn.Unlock()
	sent := data
	if c.left != nil {
		sent = data[:min(len(data), *c.left)]
		*c.left -= len(sent)
	}
	return len(data), c.conn.WriteMessage(websocket.BinaryMessage, append([]byte{c.id}, sent...))
}

// serve runs commands on this machine, and returns what each request showed.
func serve(t *testing.T, fault runtimeFault) (Server, *[]string) {
	var requests []string
	web := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests = append(requests, r.URL.RawQuery)
		conn, err := (&websocket.Upgrader{Subprotocols: []string{subprotocol}}).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close()
		words, turn := r.URL.Query()["command"], &sync.Mutex{}
		if fault.noShell && words[0] == "sh" {
			words[0] = "absent-shell"
		}
		stdout := channel{conn: conn, turn: turn, id: stdoutChannel}
		if fault.keep > 0 {
			stdout.left = &fault.keep
		}
		cmd := exec.Command(words[0], words[1:]...)
		cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = stdout, channel{conn: conn, turn: turn, id: stderrChannel}, &syscall.SysProcAttr{Setsid: true}
		stdin, _ := cmd.StdinPipe()
		go func() {
			for _, message, err := conn.ReadMessage(); err == nil; _, message, err = conn.ReadMessage() {
				_, _ = stdin.Write(message[1:])
			}
		}()
		last := `{"status": "Success"}`
		err = cmd.Run()
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			last = fmt.Sprintf(`{"status": "Failure", "details": {"causes": [{"reason": "ExitCode", "message": "%d"}]}}`, exit.ExitCode())
		} else if err != nil {
			message, _ := json.Marshal(err.Error())
			last = fmt.Sprintf(`{"status": "Failure", "message": %s}`, message)
		}
		if !fault.silent {
			_, _ = channel{conn: conn, turn: turn, id: statusChannel}.Write([]byte(last))
		}
		_ = conn.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
	}))
	t.Cleanup(web.Close)
	roots := x509.NewCertPool()
	roots.AddCert(web.Certificate())
	return Server{Host: web.Listener.Addr().String(), Roots: roots}, &requests
}

func TestOnlyAWholeStreamSucceeds(t *testing.T) {
	const awkward = "it's \"a\" $word\\\n  canary\n"
	for why, c := range map[string]struct {
		fault  runtimeFault
		secret bool
		want   errs.Reason
	}{
		"words arrive as they are":            {secret: true},
		"a clean close is no success":         {fault: runtimeFault{silent: true}, want: errs.Interrupted},
		"nor is one whose output fell short":  {fault: runtimeFault{keep: 40}, want: errs.Interrupted},
		"a container may have no shell":       {fault: runtimeFault{noShell: true}},
		"then a secret is not sent":           {fault: runtimeFault{noShell: true}, secret: true, want: errs.CommandFailed},
		"and a cut stream still does not end": {fault: runtimeFault{noShell: true, silent: true}, want: errs.Interrupted},
	} {
		server, requests := serve(t, c.fault)
		var out, log strings.Builder
		err := server.Run(t.Context(), Command{Words: []string{"printf", "%s", awkward}, Stdout: &out, Stderr: &log, Data: true, Secret: c.secret})
		if c.want == "" && (err != nil || out.String() != awkward) || c.want != "" && !errs.Is(err, c.want) {
			t.Errorf("%s: got %q and %v", why, out.String(), err)
		}
		if c.secret && strings.Contains(strings.Join(*requests, " "), "canary") {
			t.Errorf("%s: the request shows the command", why)
		}
	}
}

func TestPlainProgramSucceedsOnlyIfTheRuntimeSaysSo(t *testing.T) {
	server, _ := serve(t, runtimeFault{noShell: true})
	if err := server.RunPlain(t.Context(), protocol.ExecTarget{}, []string{"true"}); err != nil {
		t.Errorf("true: %v", err)
	}
	for _, program := range []string{"false", "absent-program"} {
		if err := server.RunPlain(t.Context(), protocol.ExecTarget{}, []string{program}); !errs.Is(err, errs.CommandFailed) {
			t.Errorf("%s: got %v", program, err)
		}
	}
	server, _ = serve(t, runtimeFault{silent: true})
	if err := server.RunPlain(t.Context(), protocol.ExecTarget{}, []string{"true"}); !errs.Is(err, errs.Interrupted) {
		t.Errorf("with no status: got %v", err)
	}
}
