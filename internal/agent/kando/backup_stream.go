package kando

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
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
	if err := producer.Start(); err != nil {
		return t.commandError(err, nothingStored)
	}
	stop := func() {
		_ = producer.Process.Signal(syscall.SIGTERM)
		_ = pipe.Close()
	}
	defer stop()

	// restic would save an empty snapshot, so it starts only once there is something to save.
	output := bufio.NewReaderSize(pipe, 64<<10)
	if _, err := output.Peek(1); err != nil {
		if err := producer.Wait(); err != nil {
			return t.commandError(err, nothingStored)
		}
		return errs.New(errs.NothingStored, "%s printed nothing%s; it has to write the data to standard output", t.command[0], nothingStored)
	}

	part, added, err := streams.Store(ctx, t.job.Restic, t.job.Run, t.name, func(restic io.Writer) (int64, error) {
		// Through TeeReader, so that the copy is in large pieces.
		size, err := io.CopyBuffer(restic, io.TeeReader(output, t.counter()), make([]byte, 64<<10))
		if err != nil {
			return size, err
		}
		if err := producer.Wait(); err != nil {
			return size, t.commandError(err, nothingStored)
		}
		return size, nil
	}, stop)
	if err == nil {
		t.change(func(state *protocol.Transfer) { state.Stored, state.Parts = added, []backup.Part{part} })
	}
	return err
}
