package protocol

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"io"

	"belay.dev/belay/internal/base/progress"
)

// A worker pod has no access to the API, so its agent reports through the container's log. The log has the job's redacted output and, in
// between, frames. A frame is one line that begins with a byte which text never has.
const (
	frameStart   = '\x1e'
	stateFrame   = "belay-state "
	resultFrame  = "belay-result "
	longestFrame = 32 << 20
	// largestUnpacked bounds what a pod can make the operator hold.
	largestUnpacked = 64 << 20
)

// State is what an agent says of itself while it runs.
type State struct {
	// Offset is how much text came before, which locates the rest of a log whose start was rotated away.
	Offset      int64           `json:"offset"`
	Progress    progress.Sample `json:"progress,omitzero"`
	Overwriting bool            `json:"overwriting,omitempty"`
}

// Ending is the last frame that an agent writes.
type Ending struct {
	Result      Result `json:"result"`
	Overwriting bool   `json:"overwriting,omitempty"`
}

// Text makes output fit to stand between frames.
func Text(output []byte) []byte { return bytes.ReplaceAll(output, []byte{frameStart}, []byte{'?'}) }

// Frame is the state as a line of the log.
func (s State) Frame() []byte {
	data, _ := json.Marshal(s) // numbers always encode
	return frame(stateFrame, data)
}

// Frame is the ending as a line of the log.
func (e Ending) Frame() []byte {
	return frame(resultFrame, base64.StdEncoding.AppendEncode(nil, Pack(e)))
}

func frame(kind string, payload []byte) []byte {
	return append(append(append([]byte{frameStart}, kind...), payload...), '\n')
}

// Pack is compressed JSON, whose checksum tells a whole value from a cut one.
func Pack[T any](value T) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_ = json.NewEncoder(writer).Encode(value) // plain data, into memory
	_ = writer.Close()
	return packed.Bytes()
}

// Unpack is the reverse of Pack.
func Unpack[T any](packed []byte) (value T, err error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return value, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, largestUnpacked))
	if err != nil {
		return value, err
	}
	err = json.Unmarshal(data, &value)
	return value, err
}

// Transcript reads a worker pod's log from its start, in bounded memory.
type Transcript struct {
	Log   Excerpt
	State State
	// Ending is nil until a whole one has been read.
	Ending *Ending

	inFrame, offsetKnown bool
	frame                []byte
}

func (t *Transcript) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		var part []byte
		if !t.inFrame {
			part, rest, t.inFrame = bytes.Cut(rest, []byte{frameStart})
			t.Log.add(part)
			continue
		}
		var ended bool
		part, rest, ended = bytes.Cut(rest, []byte{'\n'})
		if len(t.frame) < longestFrame {
			t.frame = append(t.frame, part...)
		}
		if ended {
			t.read(t.frame)
			t.frame = nil
			t.inFrame = false
		}
	}
	return len(data), nil
}

func (t *Transcript) read(frame []byte) {
	var state State
	if payload, found := bytes.CutPrefix(frame, []byte(stateFrame)); found && json.Unmarshal(payload, &state) == nil {
		if !t.offsetKnown && state.Offset > t.Log.Size {
			t.Log.moveTo(state.Offset)
		}
		t.State = state
		t.offsetKnown = true
	}
	if payload, found := bytes.CutPrefix(frame, []byte(resultFrame)); found {
		packed, _ := base64.StdEncoding.AppendDecode(nil, payload) // what is wrong with it fails the checksum
		if ending, err := Unpack[Ending](packed); err == nil {
			t.Ending = &ending
		}
	}
}
