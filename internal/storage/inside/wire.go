package inside

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"

	"belay.dev/belay/internal/base/errs"
	"belay.dev/belay/internal/storage/backup"
	"belay.dev/belay/internal/storage/restic"
)

// frame is what a worker sends. An answer is whole only with a last frame, since a connection that was cut may look as if it had ended.
// The encoding is gob, which carries a file's data and a name that is not UTF-8 as they are.
type frame struct {
	Message
	Last    bool
	Failure *errs.Error
}

const wireBuffer = 64 << 10

// Serve answers the one request that Ask sends over a connection, and returns once the caller has hung up.
// The request's own failure goes to the caller, after mask has taken secret values out of it.
func Serve(ctx context.Context, connection io.ReadWriter, client *restic.Client, mask func(string) string) error {
	var request Request
	if err := gob.NewDecoder(connection).Decode(&request); err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	ctx, hangUp := context.WithCancel(ctx)
	go func() {
		defer hangUp()
		_, _ = io.Copy(io.Discard, connection)
	}()
	out := bufio.NewWriterSize(connection, wireBuffer)
	encoder := gob.NewEncoder(out)
	catalogue, err := backup.List(ctx, client)
	if err == nil {
		err = request.Answer(ctx, client, catalogue, func(message Message) error { return encoder.Encode(frame{Message: message}) })
	}
	last := frame{Last: true, Failure: errs.From(err)}
	if last.Failure != nil {
		last.Failure.Message = mask(last.Failure.Message)
	}
	_ = cmp.Or(encoder.Encode(last), out.Flush()) // a caller may hang up early, as when its output goes to head
	<-ctx.Done()
	return nil
}

// Ask sends a request to Serve, and passes the answer on.
func (r Request) Ask(to io.Writer, from io.Reader, receive Receiver) error {
	if err := gob.NewEncoder(to).Encode(r); err != nil {
		return cutOff(err)
	}
	decoder := gob.NewDecoder(bufio.NewReaderSize(from, wireBuffer))
	var spare []byte
	for {
		next := frame{Message: Message{Data: spare[:0]}}
		if err := decoder.Decode(&next); err != nil {
			return cutOff(err)
		}
		switch {
		case next.Failure != nil:
			return next.Failure
		case next.Last:
			return nil
		}
		spare = next.Data
		if err := receive(next.Message); err != nil {
			return err
		}
	}
}

func cutOff(err error) error {
	if errs.IsPermanent(err) {
		return err
	}
	return errs.New(errs.WorkerLost, "the connection to the worker ended before its answer did (%v); run the command again", err)
}
