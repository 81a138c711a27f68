package kando

import (
	"context"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
)

const nothingStored = ", so nothing was stored"

// inStreamVariable tells `kando output` that its standard output is being stored as data.
const inStreamVariable = "BELAY_IN_STREAM"

func backupStream(ctx context.Context, t *transfer) error {
	producer := exec.CommandContext(ctx, t.command[0], t.command[1:]...)
	producer.Stdin = os.Stdin
	producer.Stderr = os.Stderr
	producer.Env = append(os.Environ(), inStreamVariable+"=true")
	producer.Cancel = func() error { return producer.Process.Signal(syscall.SIGTERM) }
	pipe, err := producer.StdoutPipe()
	if err != nil {
		return err
	}
	// stop may come at any time, and must not miss a producer that is just starting.
	var starting sync.Mutex
	stopped := false
	start := func() error {
		starting.Lock()
		defer starting.Unlock()
		if stopped {
			return context.Canceled
		}
		return producer.Start()
	}
	stop := func() {
		starting.Lock()
		defer starting.Unlock()
		stopped = true
		if producer.Process != nil {
			_ = producer.Process.Signal(syscall.SIGTERM)
		}
		_ = pipe.Close()
	}
	defer stop()

	part, added, err := streams.Store(ctx, t.job.Restic, t.job.Run, t.name, func(restic io.Writer) (int64, error) {
		if err := start(); err != nil {
			return 0, t.commandError(err, nothingStored)
		}
		// Through TeeReader, so that the copy is in large pieces.
		size, err := io.CopyBuffer(restic, io.TeeReader(pipe, t.counter()), make([]byte, 64<<10))
		if err != nil {
			return size, err
		}
		if err := producer.Wait(); err != nil {
			return size, t.commandError(err, nothingStored)
		}
		if size == 0 {
			return 0, errs.New(errs.NothingStored, "%s printed nothing%s; it has to write the data to standard output", t.command[0], nothingStored)
		}
		return size, nil
	}, stop)
	if err == nil {
		t.change(func(state *protocol.Transfer) { state.Stored, state.Parts = added, []backup.Part{part} })
	}
	return err
}
