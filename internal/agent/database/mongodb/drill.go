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

	"go.mongodb.org/mongo-driver/v2/mongo"

	"belay.dev/belay/internal/agent/database"
)

const socketName = "mongod.sock"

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
	at := endpoint{network: "unix", address: database.SocketPath(directory, socketName)}
	tool := database.NewTool(ctx, mongod, append(PrivateArgs(data, at.address), run.Options.ServerArgs...)...)
	private, err := StartPrivate(ctx, tool, at.address)
	if err != nil {
		_ = directory.Close()
		if why := FirstError(tool.Messages()); why != "" && ctx.Err() == nil {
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

// PrivateArgs returns the arguments of a server that listens only on the socket.
// Documents that have expired since the backup have to stay, to be counted.
func PrivateArgs(data, socket string) []string {
	return []string{
		"--dbpath", data, "--bind_ip", socket, "--nounixsocket", "--quiet",
		"--setParameter", "ttlMonitorEnabled=false", "--setParameter", "diagnosticDataCollectionEnabled=false",
	}
}

// StartPrivate starts a server, and waits until it listens on the socket.
func StartPrivate(ctx context.Context, tool *database.Tool, socket string) (*database.PrivateServer, error) {
	return database.StartPrivate(ctx, tool, func() error {
		connection, err := (&net.Dialer{}).DialContext(ctx, "unix", socket)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// ConnectPrivate returns a client of a temporary server.
func ConnectPrivate(ctx context.Context, socket string) (*mongo.Client, error) {
	return endpoint{network: "unix", address: socket}.connect(ctx)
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

// FirstError returns the first error in the server's log. The last lines are only about shutting down.
func FirstError(log string) string {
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
