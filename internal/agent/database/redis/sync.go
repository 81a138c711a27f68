package redis

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"syscall"
)

const (
	bufferSize = 256 << 10
	// markSize is the length of the random text that ends a snapshot whose size was not known beforehand.
	markSize = 40
)

var errCutOff = errors.New("the server ended the connection before the snapshot was whole; " +
	"its log says why, such as too little memory to fork, or repl-timeout")

// requestSnapshot asks as a replica would, and returns the snapshot. The connection is of no other use afterwards.
// redis-cli --rdb does the same, but states no version, so Valkey 9 gives it an old format that cannot hold every key.
func (s *server) requestSnapshot() (io.Reader, error) {
	offers := [][]any{{"capa", "eof"}, {"rdb-only", 1}}
	if version := s.about["valkey_version"]; version != "" {
		offers = append(offers, []any{"version", version})
	}
	for _, offer := range offers {
		if err := s.exec("REPLCONF", offer...); unlessRefused(err) != nil {
			return nil, err
		}
	}
	if _, err := io.WriteString(s.socket, "SYNC\r\n"); err != nil {
		return nil, err
	}
	return readSnapshot(bufio.NewReaderSize(s.socket, bufferSize))
}

func readSnapshot(in *bufio.Reader) (io.Reader, error) {
	var line string
	for line == "" { // the server sends empty lines while it prepares
		read, err := in.ReadString('\n')
		if err != nil {
			return nil, cutOff(err)
		}
		line = strings.TrimSpace(read)
	}
	if mark, marked := strings.CutPrefix(line, "$EOF:"); marked && len(mark) == markSize {
		return &markedReader{in: in, mark: []byte(mark)}, nil
	}
	if size, err := strconv.ParseInt(line[1:], 10, 64); err == nil && line[0] == '$' {
		return &sizedReader{io.LimitedReader{R: in, N: size}}, nil
	}
	cure := "allow the user the commands SYNC and REPLCONF"
	if strings.HasPrefix(line, "-NOMASTERLINK") {
		cure = "wait until this replica has reached its primary, or back up the primary"
	}
	return nil, fmt.Errorf("the server gave no snapshot (%s); %s", strings.TrimPrefix(line, "-"), cure)
}

func cutOff(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) {
		return errCutOff
	}
	return err
}

// sizedReader reads a snapshot that the server has first written to its disk.
type sizedReader struct{ rest io.LimitedReader }

func (r *sizedReader) Read(data []byte) (int, error) {
	n, err := r.rest.Read(data)
	if r.rest.N > 0 {
		err = cutOff(err)
	}
	return n, err
}

// markedReader reads a snapshot up to the mark. The server sends nothing after that, and may keep the connection open.
type markedReader struct {
	in   *bufio.Reader
	mark []byte
}

func (r *markedReader) Read(data []byte) (int, error) {
	next, err := r.in.Peek(markSize)
	if bytes.Equal(next, r.mark) {
		return 0, io.EOF
	}
	if err == nil {
		_, err = r.in.Peek(markSize + 1)
	}
	if err != nil {
		return 0, cutOff(err)
	}
	return r.in.Read(data[:min(len(data), r.in.Buffered()-markSize)])
}
