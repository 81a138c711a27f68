package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
)

// A side container runs its command under an agent too, which keeps the command out of the pod's spec.
// It tells the job's agent all that happens: through a socket or, if it runs first, in a file.

type sideMessage struct {
	Log       []byte              `json:"log,omitempty"`
	Transfers []protocol.Transfer `json:"transfers,omitempty"`
	Ended     bool                `json:"ended,omitempty"`
	Error     *errs.Error         `json:"error,omitempty"`
}

func sideChannel(side protocol.Side) string {
	return filepath.Join(protocol.PodWork, side.Name+".channel")
}

// withSides runs the job's own command after the side container that runs first. If the command succeeds, it waits for the side container
// beside it.
func (a *agent) withSides(ctx context.Context, run func(log io.Writer) (succeeded bool, err error)) error {
	if len(a.job.Sides) == 0 {
		_, err := run(a.log)
		return err
	}
	beside := make(chan error, 1)
	var over atomic.Bool
	defer over.Store(true)
	for _, side := range a.job.Sides {
		if side.First {
			if err := a.readFinishedSide(side); err != nil {
				return err
			}
			continue
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "unix", sideChannel(side))
		if err != nil {
			return err
		}
		defer listener.Close()
		go func() {
			err := a.acceptSide(side, listener)
			// The command may be waiting for the failed container's data, or may not have begun yet.
			beside <- err
			for ; err != nil && !over.Load(); time.Sleep(tick) {
				jobProcesses().Terminate(expiryGrace)
			}
		}()
	}
	lines := protocol.NewLines(a.log)
	succeeded, err := run(lines)
	lines.Finish()
	if !succeeded && len(beside) == 0 {
		return err
	}
	select {
	case failure := <-beside:
		return cmp.Or(failure, err)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// readFinishedSide reads the messages of a side container that has run first.
func (a *agent) readFinishedSide(side protocol.Side) error {
	file, err := os.Open(sideChannel(side))
	if err != nil {
		return err
	}
	defer file.Close()
	return a.readSide(side, file)
}

// acceptSide waits for a side container to connect, and reads its messages until it ends.
func (a *agent) acceptSide(side protocol.Side, listener net.Listener) error {
	if err := os.Chmod(sideChannel(side), 0o666); err != nil { // its user may be another
		return err
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	defer conn.Close()
	return a.readSide(side, conn)
}

func (a *agent) readSide(side protocol.Side, channel io.Reader) error {
	mirror := protocol.Mirror{Dir: a.dir}
	lines := protocol.NewLines(a.log)
	defer lines.Finish()
	for decoder := json.NewDecoder(channel); ; {
		var message sideMessage
		if err := decoder.Decode(&message); err != nil {
			return errs.New(errs.WorkerLost, "the container %s ended without a word; it may have run out of memory", side.Name)
		}
		_, _ = lines.Write(message.Log)
		err := mirror.Update(message.Transfers)
		switch {
		case message.Error != nil:
			return fmt.Errorf("the container %s: %w", side.Name, message.Error)
		case err != nil || message.Ended:
			return err
		}
	}
}
