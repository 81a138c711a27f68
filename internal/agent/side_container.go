package agent

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// maxInitLogBytes limits the log of an init container. That log is a file on a volume in memory.
const maxInitLogBytes = 1 << 20

// sideWriter sends a side container's log, progress and result to the agent in the pod's main container.
type sideWriter struct {
	mu      sync.Mutex
	encoder *json.Encoder
	// remaining is how many more bytes of log are sent. The rest is dropped.
	remaining int
}

func (t *sideWriter) send(message sideMessage) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.remaining -= len(message.Log)
	if t.remaining < 0 && message.Log != nil {
		return nil
	}
	return t.encoder.Encode(message)
}

func (t *sideWriter) Write(data []byte) (int, error) {
	return len(data), t.send(sideMessage{Log: data})
}

// RunSide runs the command of one of a worker pod's additional containers, as MultiContainerRun has them. It is the container's
// PID 1, so every other process in the container ends when it returns.
func RunSide(name string) error {
	spec, err := readPodJob()
	if err != nil {
		return err
	}
	side := spec.Sides[slices.IndexFunc(spec.Sides, func(side protocol.Side) bool { return side.Name == name })]
	ctx, cancel := context.WithDeadline(context.Background(), spec.Deadline)
	defer cancel()
	channel, maxLog, err := openChannel(ctx, side, cancel)
	if err != nil {
		return err
	}
	defer channel.Close()
	spec.Command, spec.InheritEnv = side.Command, true
	a := &agent{dir: protocol.Dir(filepath.Join(protocol.PodWork, name)), job: *spec}
	t := &sideWriter{encoder: json.NewEncoder(channel), remaining: maxLog}
	ended := make(chan error, 1)
	go func() { ended <- a.runSide(ctx, t) }()
	for ticks := time.Tick(2 * tick); ; {
		var message sideMessage
		select {
		case <-ticks:
			if side.First {
				continue
			}
		case <-ctx.Done():
			message.Ended, message.Error = true, errExpired
		case err := <-ended:
			message.Ended, message.Error = true, errs.From(err)
		}
		if message.Transfers, err = a.dir.Transfers(); err != nil {
			return err
		}
		if err := t.send(message); err != nil || message.Ended {
			return err
		}
	}
}

func (a *agent) runSide(ctx context.Context, log io.Writer) error {
	if err := os.Mkdir(string(a.dir), 0o700); err != nil {
		return err
	}
	cmd, err := a.command()
	if err != nil {
		return err
	}
	status, err := capture(ctx, cmd, log)
	if err == nil && !exitedWell(status) {
		return a.exitError(status)
	}
	return err
}

// openChannel connects to the job's agent, and calls left when that agent has gone.
func openChannel(ctx context.Context, side protocol.Side, left func()) (_ io.WriteCloser, maxLog int, err error) {
	if side.First {
		file, err := os.OpenFile(sideChannel(side), os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o644)
		return file, maxInitLogBytes, err
	}
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		if conn, err := new(net.Dialer).DialContext(ctx, "unix", sideChannel(side)); err == nil {
			go func() {
				_, _ = io.Copy(io.Discard, conn)
				left()
			}()
			return conn, 1 << 62, nil
		}
	}
	return nil, 0, ctx.Err()
}
