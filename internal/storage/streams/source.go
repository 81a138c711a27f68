package streams

import (
	"context"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/readahead"
)

// aheadBuffers hold 16 MiB of a large stream, so that its producer goes on while its reader pauses.
const aheadBuffers = 64

// source reads what a Producer writes. It ends with io.EOF only if the producer has succeeded.
type source struct {
	pipe   *io.PipeReader
	cancel context.CancelFunc
	ended  chan struct{}
	count  func(int64)

	mu      sync.Mutex
	stopped bool
	failed  error
}

func start(ctx context.Context, produce Producer, count func(int64)) *source {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	s := &source{pipe: reader, cancel: cancel, ended: make(chan struct{}), count: count}
	go func() {
		defer close(s.ended)
		err := produce(ctx, writer)
		if errors.Is(err, io.EOF) { // such as from a lost connection, which must not pass for the end
			err = errors.New(err.Error())
		}
		_ = writer.CloseWithError(err)
	}()
	return s
}

func (s *source) Read(data []byte) (int, error) {
	n, err := s.pipe.Read(data)
	s.count(int64(n))
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil && !errors.Is(err, io.EOF) && !s.stopped {
		s.failed = err
	}
	return n, err
}

// readAhead returns a reader that keeps ahead of its caller, and the function that stops both it and the producer.
func (s *source) readAhead() (ahead io.Reader, stop func()) {
	buffered, _ := readahead.NewReaderSize(s, aheadBuffers, copyBuffer) // only sizes below 1 are refused
	return buffered, func() {
		s.stop() // first, since closing waits for a read that is under way
		_ = buffered.Close()
	}
}

// failure is the producer's error, if the reader has met it.
func (s *source) failure() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failed
}

// stop ends the producer, and waits for it.
func (s *source) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.cancel()
	_ = s.pipe.Close()
	<-s.ended
}
