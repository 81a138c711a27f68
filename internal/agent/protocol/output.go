package protocol

import (
	"bytes"
	"encoding/json"
	"regexp"

	"belay.dev/belay/internal/base/errs"
)

// OutputMarker begins an output, anywhere in a line. It is Kanister's.
const OutputMarker = "###Phase-output###:"

// Limits that keep outputs fit for status.
const (
	mostOutputBytes = 256 << 10
	mostOutputs     = 1000
	// longestOutputLine allows for JSON's longest escapes.
	longestOutputLine = 6*mostOutputBytes + 64
)

var outputKey = regexp.MustCompile(`^[A-Za-z0-9_]+$`)

type output struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// OutputLine is the line that sets an output.
func OutputLine(key, value string) ([]byte, error) {
	if !outputKey.MatchString(key) {
		return nil, errs.New(errs.Invalid, "the output key %q is not valid; use letters, digits and _", key)
	}
	data, err := json.Marshal(output{key, value})
	return []byte(OutputMarker + " " + string(data) + "\n"), err
}

// OutputScanner finds the outputs in all that a phase prints, in bounded memory.
type OutputScanner struct {
	// edge is the end of the last write, where a marker may have begun.
	edge    []byte
	reading bool
	line    []byte

	outputs map[string]string
	size    int
	err     error
}

func (s *OutputScanner) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if !s.reading {
			rest = s.seek(rest)
			continue
		}
		part, after, ended := bytes.Cut(rest, []byte("\n"))
		if len(s.line) <= longestOutputLine {
			s.line = append(s.line, part...)
		}
		rest = after
		if ended {
			s.finishLine()
		}
	}
	return len(data), nil
}

// seek returns what follows the next marker.
func (s *OutputScanner) seek(data []byte) []byte {
	const overlap = len(OutputMarker) - 1
	carried := len(s.edge)
	s.edge = append(s.edge, data[:min(len(data), overlap)]...)
	at := bytes.Index(s.edge, []byte(OutputMarker))
	if at >= 0 {
		at -= carried
	} else if at = bytes.Index(data, []byte(OutputMarker)); at < 0 {
		if len(data) > overlap {
			s.edge = append(s.edge[:0], data[len(data)-overlap:]...)
		}
		s.edge = s.edge[max(len(s.edge)-overlap, 0):]
		return nil
	}
	s.edge = s.edge[:0]
	s.reading = true
	return data[at+len(OutputMarker):]
}

func (s *OutputScanner) finishLine() {
	line := bytes.TrimSpace(s.line)
	s.line = s.line[:0]
	s.reading = false
	if len(line) == 0 || s.err != nil {
		return
	}
	// Only the first value is read: a shell's trace of the line ends in a quote.
	var found output
	if len(line) < longestOutputLine && (json.NewDecoder(bytes.NewReader(line)).Decode(&found) != nil || found.Key == "") {
		s.err = errs.New(errs.Invalid, `the phase printed %s without a {"key":"…","value":"…"} after it; write outputs with `+"`kando output`", OutputMarker)
		return
	}
	if s.outputs == nil {
		s.outputs = map[string]string{}
	}
	if old, replaced := s.outputs[found.Key]; replaced {
		s.size -= len(found.Key) + len(old)
	}
	s.outputs[found.Key] = found.Value
	s.size += len(found.Key) + len(found.Value)
	if found.Key == "" || s.size > mostOutputBytes || len(s.outputs) > mostOutputs {
		s.err = errs.New(errs.Invalid, "the phase's outputs exceed %d KiB or %d keys; store large data with `kando backup-stream`",
			mostOutputBytes>>10, mostOutputs)
	}
}

// Outputs returns the outputs, once the phase has ended. The last value of a key wins.
func (s *OutputScanner) Outputs() (map[string]string, error) {
	s.finishLine()
	if s.err != nil {
		return nil, s.err
	}
	return s.outputs, nil
}
