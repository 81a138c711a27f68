package kando

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"belay.dev/belay/internal/agent/protocol"
	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/base/progress"
	"belay.dev/belay/internal/base/safepipe"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/streams"
)

func restoreStream(ctx context.Context, t *transfer) error {
	from, err := t.job.FindBackup(ctx)
	if err != nil {
		return err
	}
	part, err := streams.Find(from, t.name)
	if err != nil {
		return err
	}
	if !t.job.Verified {
		if err := backup.Verify(ctx, t.job.Restic, []backup.Part{part}, func(progress.Sample) {}); err != nil {
			return err
		}
	}
	t.change(func(state *protocol.Transfer) { state.Total = from.Bytes })

	consumer := exec.Command(t.command[0], t.command[1:]...) //nolint:noctx // safepipe ends it when the stream breaks.
	consumer.Stdout, consumer.Stderr = os.Stdout, os.Stderr
	if consumer.Err != nil {
		return t.commandError(consumer.Err, "")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var broken error
	err = safepipe.Run(consumer, func(input io.Writer) error {
		broken = t.job.Restic.Dump(ctx, part.Snapshot, part.Path, io.MultiWriter(input, t.counter()))
		if broken == nil && part.Bytes > 0 && !t.job.From.AllowIncomplete && t.state.Bytes != part.Bytes {
			broken = errs.New(errs.Damaged, "it has %d bytes and should have %d; use another backup", t.state.Bytes, part.Bytes)
		}
		return broken
	}, stop)
	_, survived := errors.AsType[*safepipe.SurvivorsError](err)
	switch {
	case err == nil:
		return nil
	case survived:
		return fmt.Errorf("%s has not got all of the stream: %w", t.command[0], err)
	case errors.Is(err, broken):
		return fmt.Errorf("the stream broke, so %s was killed: %w", t.command[0], broken)
	case errors.Is(err, safepipe.ErrNotRead):
		return t.commandError(err, "; if that is meant, follow it with `cat >/dev/null`")
	default:
		return t.commandError(err, "")
	}
}
