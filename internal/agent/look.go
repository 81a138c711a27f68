package agent

import (
	"context"
	"fmt"
	"io"
	"net"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/inside"
)

// A look inside a backup goes from the CLI, through an exec of RelayLook, to the job. So no data reaches the pod's log or the operator.

const (
	lookSocket = protocol.PodWork + "/look"
	// lookPatience is how long the job and the exec wait for each other.
	lookPatience = time.Minute
)

// answerLook answers the one request that comes to the pod's socket.
func (a *agent) answerLook(ctx context.Context) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "unix", lookSocket)
	if err != nil {
		return err
	}
	waiting, stopWaiting := context.WithTimeout(ctx, lookPatience)
	context.AfterFunc(waiting, func() { _ = listener.Close() })
	connection, err := listener.Accept()
	stopWaiting()
	if err != nil {
		return errs.New(errs.DeadlineExceeded, "nobody has asked the worker anything in %s; start it with `belay ls`, `belay cat` or `belay diff`",
			lookPatience)
	}
	defer connection.Close()
	context.AfterFunc(ctx, func() { _ = connection.Close() })
	return inside.Serve(ctx, connection, a.job.Restic, a.forStatus)
}

// RelayLook connects two streams to the pod's job, until either side hangs up.
func RelayLook(in io.Reader, out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), lookPatience)
	defer cancel()
	connection, err := new(net.Dialer).DialContext(ctx, "unix", lookSocket)
	for err != nil && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond) // the container may have only just started
		connection, err = new(net.Dialer).DialContext(ctx, "unix", lookSocket)
	}
	if err != nil {
		return fmt.Errorf("the pod's job takes no request: %w", err)
	}
	defer connection.Close()
	go func() {
		defer connection.Close()
		_, _ = io.Copy(connection, in)
	}()
	_, _ = io.Copy(out, connection) // the answer shows by itself whether it is whole
	return nil
}
