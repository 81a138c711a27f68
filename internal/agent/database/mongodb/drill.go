package mongodb

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"belay.dev/belay/internal/agent/database"
)

const (
	socketName = "mongod.sock"
	// longestSocket is the longest path of a socket that every system takes.
	longestSocket = 103
)

// StartDrill starts a standalone server, since the members of a replica set need a port.
func (Engine) StartDrill(ctx context.Context, run *database.Run, source database.Manifest) (database.Server, error) {
	mongod, err := database.FindTool("mongod")
	if err != nil {
		return nil, err
	}
	data := filepath.Join(run.Scratch, "data")
	if err := os.Mkdir(data, 0o700); err != nil {
		return nil, err
	}
	directory, err := os.Open(run.Scratch)
	if err != nil {
		return nil, err
	}
	at := endpoint{network: "unix", address: filepath.Join(run.Scratch, socketName)}
	if len(at.address) > longestSocket {
		at.address = fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), directory.Fd(), socketName)
	}
	// Documents that have expired since the backup have to stay, to be counted.
	tool := database.NewTool(ctx, mongod, append([]string{
		"--dbpath", data, "--bind_ip", at.address, "--nounixsocket", "--quiet",
		"--setParameter", "ttlMonitorEnabled=false", "--setParameter", "diagnosticDataCollectionEnabled=false",
	}, run.Options.ServerArgs...)...)
	private, err := database.StartPrivate(ctx, tool, func() error {
		connection, err := (&net.Dialer{}).DialContext(ctx, at.network, at.address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
	if err != nil {
		_ = directory.Close()
		if why := startFailure(tool.Messages()); why != "" && ctx.Err() == nil {
			return nil, fmt.Errorf("the temporary server did not start (%s); see the option serverArgs", why)
		}
		return nil, err
	}
	stop := func() {
		private.Stop(syscall.SIGKILL)
		_ = directory.Close()
	}
	s, err := open(ctx, run, at)
	if err != nil {
		stop()
		return nil, err
	}
	s.stop = stop
	s.imitate(ctx, source)
	return s, nil
}

// imitate gives the server the feature compatibility version of the source, which decides what it accepts.
func (s *server) imitate(ctx context.Context, source database.Manifest) {
	wanted, own := source.Settings[settingCompatibility], s.compatibility(ctx)
	if wanted == "" || wanted == own {
		return
	}
	command := doc("setFeatureCompatibilityVersion", wanted)
	if s.do(ctx, adminDatabase, append(command, doc("confirm", true)...)) != nil && s.do(ctx, adminDatabase, command) != nil { // confirm came with 7.0
		s.run.Warnf("the drill's server is of version %s and cannot act as the source's, %s; "+
			"to drill with that one, put its mongod on PATH, or in a cluster use --option image=IMAGE", own, wanted)
	}
}

// startFailure returns the first error in the server's log. The last lines are only about shutting down.
func startFailure(log string) string {
	for line := range strings.Lines(log) {
		var logged struct {
			Severity string          `json:"s"`
			Message  string          `json:"msg"`
			Details  json.RawMessage `json:"attr"`
		}
		if json.Unmarshal([]byte(line), &logged) == nil && (logged.Severity == "E" || logged.Severity == "F") {
			return strings.TrimSpace(logged.Message + " " + string(logged.Details))
		}
	}
	return ""
}
