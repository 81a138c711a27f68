package database

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	readyPause = 20 * time.Millisecond
	// longestSocket is the longest path of a socket that every system takes.
	longestSocket = 103
)

// SocketPath returns a path for a socket in a directory, which has to stay open. If the plain path is too long, it leads through /proc.
func SocketPath(directory *os.File, name string) string {
	if path := filepath.Join(directory.Name(), name); len(path) <= longestSocket {
		return path
	}
	return fmt.Sprintf("/proc/%d/fd/%d/%s", os.Getpid(), directory.Fd(), name)
}

// PrivateServer is a server process that a run has started for itself.
type PrivateServer struct {
	tool  *Tool
	ended chan struct{}
	err   error
}

// StartPrivate starts a server, and waits until ready succeeds. If the server exits first, the error quotes its last lines of output.
func StartPrivate(ctx context.Context, tool *Tool, ready func() error) (*PrivateServer, error) {
	tool.Stdout = tool.Stderr
	if err := tool.Start(); err != nil {
		return nil, err
	}
	server := &PrivateServer{tool: tool, ended: make(chan struct{})}
	go func() {
		defer close(server.ended)
		server.err = tool.Explain(tool.Wait())
	}()
	for ready() != nil {
		select {
		case <-ctx.Done():
			server.Stop(syscall.SIGKILL)
			return nil, context.Cause(ctx)
		case <-server.ended:
			if server.err == nil {
				server.err = errors.New(tool.Messages())
			}
			return nil, fmt.Errorf("the temporary server did not start (%w); see the option serverArgs", server.err)
		case <-time.After(readyPause):
		}
	}
	return server, nil
}

// Stop sends the signal, and waits for the server's end.
func (s *PrivateServer) Stop(signal os.Signal) {
	_ = s.tool.Process.Signal(signal) // it may have ended already
	<-s.ended
}

// Failure returns the error of a server that has been stopped, if it has not exited with 0.
func (s *PrivateServer) Failure() error { return s.err }
